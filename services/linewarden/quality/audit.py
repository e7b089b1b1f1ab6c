"""What the checks of `verify` share: its scope, its tally, and what a record says of a part."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from typing import Protocol, Self

from google.protobuf.json_format import MessageToDict

from linewarden.archive.layout import Day, checksum
from linewarden.archive.retention import kept_from
from linewarden.archive.store import ObjectStore
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.quality.selection import Selection


@dataclass
class Tally:
    faults: int = 0
    verdicts: int = 0  # in the ledger or the index
    unchecked: int = 0  # of those, with no checksum
    parts: int = 0
    frames: int = 0
    reviews: int = 0
    pending: int = 0  # parts that are on their way, so that something of them cannot be compared
    removed: set[date] = field(default_factory=set)  # the oldest days, taken to have expired


@dataclass
class Audit:
    store: ObjectStore
    selection: Selection
    today: date
    report: Callable[[str], None]
    tally: Tally = field(default_factory=Tally)

    def fault(self, text: str, day: Day | None = None) -> None:
        """Unless retention has come to that day meanwhile."""
        if day is None or day.date >= kept_from(self.store):
            self.tally.faults += 1
            self.report(text)

    def is_overdue(self, day: Day) -> bool:
        """Whether nothing of this day should still be on its way: it is before yesterday."""
        return (self.today - day.date).days > 1


@dataclass(frozen=True, slots=True)
class Recorded:
    digest: str
    provisional: bool
    due: bool  # its folder must be whole by now

    @classmethod
    def of(cls, verdict: Verdict, *, due: bool) -> Self:
        return cls(_digest(verdict), verdict.provisional, due)

    def matches(self, verdict: Verdict) -> bool:
        return self.digest == _digest(verdict)


class Record(Protocol):
    """The ledger or the index. Each checks itself as it is read."""

    def survey(self) -> set[Day]:
        """The days that it knows of. This is called first."""

    def parts_of(self, day: Day) -> dict[str, Recorded]:
        """By location, the last verdict that was sent there."""

    def may_lack(self, verdict: Verdict) -> bool:
        """Whether this part may well have a folder, and not be on record."""


def _digest(verdict: Verdict) -> str:
    """The same from protobuf and from JSON, whichever release wrote them.

    An archiver drops the fields that it does not know, so those that an earlier release lacks are
    left to the checksums.
    """
    fields = MessageToDict(verdict)
    fields.pop("traceparent", None)
    for view in fields.get("views", ()):
        view.pop("brightness", None)
        view.pop("sharpness", None)
    return checksum(json.dumps(fields, sort_keys=True).encode())
