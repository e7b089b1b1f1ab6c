"""What a stage tells the autoscaler."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import TypeAlias

from linewarden.plant.settings import Settings


@dataclass(frozen=True)
class Load:
    busy: float  # the share of this replica's time that went on work, since it was last asked
    backlog: int  # entries that wait for any replica of the stage
    age: float  # how long the most overdue has waited, as a share of the time that it may wait


Gauge: TypeAlias = Callable[[], Awaitable[Load]]
"""Raises `OSError` while Redis is out of reach, and `RuntimeError` if the stage has died."""

Stage: TypeAlias = Callable[[Settings], AbstractAsyncContextManager[Gauge]]
"""Entered, a replica is warm and at work. Leaving finishes what it has taken, and takes no more."""


def cpu_meter() -> Callable[[], float]:
    """Gives the share of a core that this thread has used since the last call."""
    last = time.thread_time(), time.monotonic()

    def busy() -> float:
        nonlocal last
        (cpu, wall), last = last, (time.thread_time(), time.monotonic())
        return min(1, (last[0] - cpu) / max(last[1] - wall, 1e-6))

    return busy


class Stopwatch:
    """How busy a number of hands are. Any thread may use it."""

    def __init__(self, hands: int = 1) -> None:
        self._hands, self._lock = hands, Lock()
        self._working, self._worked = 0, 0.0
        self._changed = self._asked = time.monotonic()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._count(1)
        try:
            yield
        finally:
            self._count(-1)

    def idle(self) -> bool:
        return self._working == 0

    def busy(self) -> float:
        """From 0 to 1, since the last call."""
        self._count(0)
        with self._lock:
            worked, span = self._worked, self._changed - self._asked
            self._worked, self._asked = 0.0, self._changed
        return worked / (self._hands * span) if span else 0.0

    def _count(self, change: int) -> None:
        with self._lock:
            now = time.monotonic()
            self._worked += min(self._working, self._hands) * (now - self._changed)
            self._working, self._changed = self._working + change, now
