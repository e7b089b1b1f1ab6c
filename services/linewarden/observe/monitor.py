"""One server's metrics, its probes, and the status of the components that it can see.

Components are looked at only when somebody asks, so a server that nobody watches pays nothing.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeAlias

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.exposition import generate_latest
from prometheus_client.metrics import disable_created_metrics

from linewarden.contract.v1.status_pb2 import (
    HEALTH_UNKNOWN,
    HEALTH_UNWELL,
    HEALTH_WELL,
    GetStatusResponse,
)
from linewarden.observe.readings import Figure, Reading, as_gauges, with_causes_first
from linewarden.observe.troubles import Troubles, troubles

Look: TypeAlias = Callable[[], Coroutine[Any, Any, Reading]]

STALLED_S = 5.0
PATIENCE_S = 3.0  # for each component, all at once
FRESH_S = 0.5  # for so long, whoever asks gets the last answer
_BEAT_S = 0.25

_RELEASE = Figure("release_info", "The release of linewarden that runs.")
_READY = Figure("ready", "1 while /readyz says so.")
_UP = Figure("component_up", "1 if `linewarden status` finds the component well, 0 if unwell.")


@dataclass
class _Component:
    look: Look
    seen_through: str
    looking: asyncio.Task[Reading] | None = None  # one at a time, so none pile up behind a hang


class Monitor:
    """Once it is watching a loop, any thread may ask it."""

    def __init__(self, role: str = "gateway") -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]  # they would double the series
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._lag = Histogram(
            "linewarden_loop_lag_seconds",
            "How late the event loop, which keeps the deadlines, came to a timer.",
            buckets=(0.001, 0.005, 0.02, 0.05, 0.1, 0.25, 1, STALLED_S),
            registry=self.registry,
        )
        self._role, self._version = role, version("linewarden")
        self._components: dict[str, _Component] = {}
        self._readings: dict[str, Reading] = {}
        self._round: asyncio.Task[dict[str, Reading]] | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._troubles = Troubles()
        self._beat = self._read_at = -math.inf
        self.serving = False
        self.registry.register(self)

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        """The running loop is the one that must not stall, and the one that looks at components."""
        self._loop, self._troubles = asyncio.get_running_loop(), troubles()
        self._beat = time.monotonic()
        beating = asyncio.create_task(self._keep_beating())
        try:
            yield
        finally:
            self._loop = None
            looks = (component.looking for component in self._components.values())
            tasks = [task for task in (beating, self._round, *looks) if task]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    @contextmanager
    def in_service(self) -> Iterator[None]:
        self.serving = True
        try:
            yield
        finally:
            self.serving = False

    def alive(self) -> bool:
        """False only if a restart would help. A server that it depends on is no reason."""
        return time.monotonic() - self._beat < STALLED_S and not self._troubles.fatal

    def ready(self) -> bool:
        """A gateway without Redis is still ready: its rejects on time are better than silence."""
        return self.serving and self.alive()

    def check(self, name: str, look: Look, *, seen_through: str = "") -> None:
        """An error or silence makes it unwell, or unknown if it is `seen_through` another."""
        self._components[name] = _Component(look, seen_through)

    async def status(self) -> GetStatusResponse:
        readings = await self._refresh()
        well = all(reading.health == HEALTH_WELL for reading in readings.values())
        status = GetStatusResponse(well=well, version=self._version)
        for name, reading in readings.items():
            reason = reading.reason.encode(errors="backslashreplace").decode()  # as of a path
            status.components.add(name=name, health=reading.health, reason=reason)
        return status

    async def metrics(self) -> bytes:
        """In Prometheus's text format. Writing it takes milliseconds: keep it off the loop."""
        await self._refresh()
        return generate_latest(self.registry)

    def collect(self) -> Iterable[Metric]:
        """The registry calls this."""
        values = [_RELEASE.of(1, version=self._version), _READY.of(self.ready(), role=self._role)]
        for name, reading in self._readings.items():
            values += reading.values
            if reading.health in (HEALTH_WELL, HEALTH_UNWELL):
                values.append(_UP.of(reading.health == HEALTH_WELL, component=name))
        return as_gauges(values)

    async def _keep_beating(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_S)
            last, self._beat = self._beat, time.monotonic()
            self._lag.observe(max(0, self._beat - last - _BEAT_S))

    async def _refresh(self) -> dict[str, Reading]:
        readings = {self._role: Reading(HEALTH_UNWELL, "its event loop does not answer")}
        if (loop := self._loop) and time.monotonic() - self._beat < STALLED_S:
            with suppress(TimeoutError):
                looked = asyncio.run_coroutine_threadsafe(self._share_round(), loop)
                readings = await asyncio.wait_for(
                    asyncio.wrap_future(looked), PATIENCE_S + STALLED_S
                )
        self._readings = readings
        return readings

    async def _share_round(self) -> dict[str, Reading]:
        if not self._round or (self._round.done() and time.monotonic() - self._read_at > FRESH_S):
            self._round = asyncio.create_task(self._look_at_all())
        return await asyncio.shield(self._round)

    async def _look_at_all(self) -> dict[str, Reading]:
        components = self._components.copy()
        readings = await asyncio.gather(*map(_within_patience, components.values()))
        self._read_at = time.monotonic()
        return with_causes_first(dict(zip(components, readings, strict=True)))


async def _within_patience(component: _Component) -> Reading:
    if not component.looking or component.looking.done():
        component.looking = asyncio.create_task(_look_at(component))
    done, _ = await asyncio.wait([component.looking], timeout=PATIENCE_S)
    if done:
        return component.looking.result()
    return _silent(component, f"it gave no answer in {PATIENCE_S:g} s")


async def _look_at(component: _Component) -> Reading:
    try:
        return await component.look()
    except OSError as error:
        return _silent(component, str(error) or type(error).__name__)
    except Exception as error:  # one component must not hide the others
        return Reading(HEALTH_UNWELL, str(error) or type(error).__name__)


def _silent(component: _Component, reason: str) -> Reading:
    if other := component.seen_through:
        return Reading(HEALTH_UNKNOWN, f"it is seen through the {other}, which gives no answer")
    return Reading(HEALTH_UNWELL, reason)
