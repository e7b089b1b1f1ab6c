"""Lines as labels of metrics. Their names are callers' text, so there could be any number."""

import time
from collections import OrderedDict
from collections.abc import Callable

MAX_LINES = 128
OTHER_LINES = "(other)"
IDLE_S = 3600.0


class LineLabels:
    """Past `MAX_LINES`, a new line takes the place of one that is idle, or shares one label."""

    def __init__(self, forget: Callable[[str], object] = lambda line: None) -> None:
        """`forget` is to drop the series of a line that has lost its place."""
        self._forget = forget
        self._seen: OrderedDict[str, float] = OrderedDict()  # when, the latest last

    def of(self, line: str) -> str:
        now = time.monotonic()
        if line not in self._seen and len(self._seen) >= MAX_LINES:
            stalest, seen = next(iter(self._seen.items()))
            if now - seen < IDLE_S:
                return OTHER_LINES
            del self._seen[stalest]
            self._forget(stalest)
        self._seen[line] = now
        self._seen.move_to_end(line)
        return line
