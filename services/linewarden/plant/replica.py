"""One stage at work, whether in a process of its own or under Ray Serve."""

import asyncio
import importlib
import logging
import secrets
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from linewarden.gateway.chores import chores, repeat
from linewarden.observe.traces import flush_traces
from linewarden.observe.troubles import troubles
from linewarden.plant.heartbeats import Heartbeat, beat, whereabouts
from linewarden.plant.load import Load, Stage
from linewarden.plant.queues import Queues
from linewarden.plant.settings import Settings

log = logging.getLogger(__name__)

STAGES = "preprocess", "aggregator", "archiver"  # in the order that a part passes them
GAUGE_S = 1.0
DRAIN_S = 30  # after which a replica is killed, and others claim what it had taken

_WEIGH_SPOOL_S = 5.0


class Replica:
    """Starts at once. Its `task` ends when it has drained, or with the error that it died of."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.load: Load | None = None  # None while Redis is out of reach
        self._name, self._settings, self._id = name, settings, secrets.token_hex(8)
        self._spool_fill: float | None = None
        self._ready, self._draining = asyncio.Event(), asyncio.Event()
        # By name, so that a process loads the libraries of its own stage only.
        stage: Stage = importlib.import_module(f"linewarden.plant.{name}").working
        self.task = asyncio.create_task(self._run(stage))
        self.task.add_done_callback(lambda _: self._ready.set())

    async def ready(self) -> None:
        await self._ready.wait()
        self.check()

    def check(self) -> None:
        """Raises if the stage has died. An outage of a server is no fault of the replica's."""
        if self.task.done():
            self.task.result()

    def drain(self) -> None:
        self._draining.set()

    async def _run(self, stage: Stage) -> None:
        """Its heart beats from the first, so that one which cannot start says why."""
        async with AsyncExitStack() as stack:
            stack.push_async_callback(asyncio.to_thread, flush_traces)  # Ray kills a drained one
            queues = Queues(self._settings)
            stack.push_async_callback(queues.close)
            stack.push_async_callback(beat, queues, self._id, None)
            work = [repeat(lambda: beat(queues, self._id, self._heartbeat()), GAUGE_S, "beating")]
            if self._name == "archiver" and (spool := self._settings.spool):
                weigh = partial(asyncio.to_thread, self._weigh, spool)
                work.append(repeat(weigh, _WEIGH_SPOOL_S, "measuring the spool"))
            await stack.enter_async_context(chores(*work))
            await self._work(stage, queues)
        log.info("%s has drained", self._name)

    async def _work(self, stage: Stage, queues: Queues) -> None:
        async with stage(self._settings) as gauge:
            self._ready.set()
            await beat(queues, self._id, self._heartbeat())  # at once, or `status` would lag Ray
            while not self._draining.is_set():
                try:
                    self.load = await asyncio.wait_for(gauge(), 5 * GAUGE_S)
                except OSError:
                    self.load = None
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._draining.wait(), GAUGE_S)

    def _heartbeat(self) -> Heartbeat:
        return Heartbeat(
            id=self._id,
            stage=self._name,
            where=whereabouts(),
            ready=self._ready.is_set(),
            busy=self.load.busy if self.load else 0,
            troubles=troubles().now(),
            spool_fill=self._spool_fill,
        )

    def _weigh(self, spool: Path) -> None:
        total = 0
        for path in spool.glob("*"):
            with suppress(FileNotFoundError):  # uploaded meanwhile
                total += path.stat().st_size
        self._spool_fill = total / (self._settings.spool_mib * 2**20)
