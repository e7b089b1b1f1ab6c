"""How much a gateway holds at once."""

from collections import Counter
from dataclasses import dataclass

from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_PARTS_IN_FLIGHT
from linewarden.gateway.part import Part


@dataclass(frozen=True)
class Capacity:
    """What may be in flight at once. A part past it is turned away as overloaded."""

    parts: int = MAX_PARTS_IN_FLIGHT
    frame_bytes: int = MAX_BYTES_IN_FLIGHT
    line_share: float = 1  # of what the other lines leave. Below 1, no flood takes it all.


class Room:
    def __init__(self, capacity: Capacity) -> None:
        self.capacity = capacity
        self._held: dict[Part, int] = {}  # bytes
        self._bytes = 0
        self._line_parts: Counter[str] = Counter()
        self._line_bytes: Counter[str] = Counter()

    def held(self) -> tuple[int, int]:
        """Parts, and bytes of frames."""
        return len(self._held), self._bytes

    def shortage(self, part: Part, size: int) -> str | None:
        """Why this many more bytes of a part do not fit."""
        capacity, is_new = self.capacity, part not in self._held
        if is_new and len(self._held) >= capacity.parts:
            return f"{capacity.parts} parts are in flight"
        if self._bytes + size > capacity.frame_bytes:
            return f"frames in flight would pass {capacity.frame_bytes / 2**20:g} MiB"
        parts, frame_bytes = self._line_parts[part.name.line], self._line_bytes[part.name.line]
        if is_new and (
            parts >= capacity.line_share * (capacity.parts - len(self._held) + parts)
            or frame_bytes
            > capacity.line_share * (capacity.frame_bytes - self._bytes + frame_bytes)
        ):
            return "this line has its share of what may be in flight"
        return None

    def take(self, part: Part, size: int) -> None:
        self._line_parts[part.name.line] += part not in self._held
        self._line_bytes[part.name.line] += size
        self._held[part] = self._held.get(part, 0) + size
        self._bytes += size

    def vacate(self, part: Part) -> None:
        if (size := self._held.pop(part, None)) is None:
            return
        line = part.name.line
        self._bytes -= size
        self._line_bytes[line] -= size
        self._line_parts[line] -= 1
        if not self._line_parts[line]:
            del self._line_parts[line], self._line_bytes[line]
