"""Runs the rollout's candidates on the backlog, one part at a time. Nothing waits for it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from linewarden.contract.errors import InputError
from linewarden.gateway.chores import chores, finish, repeat
from linewarden.gateway.recipes.depot import Depot
from linewarden.gateway.recipes.rollout import Rollout
from linewarden.gateway.recipes.shelf import FOLLOW_EVERY_S
from linewarden.gateway.shadow.backlog import Backlog
from linewarden.gateway.shadow.candidate import Candidate, running
from linewarden.gateway.shadow.scribe import Scribe

log = logging.getLogger(__name__)

RESTART_S = 60.0

_POLL_S = 0.02


@asynccontextmanager
async def shadowing(
    rollout: Callable[[], Rollout], depot: Depot, backlog: Backlog, tried: dict[str, str]
) -> AsyncIterator[None]:
    """`tried` is kept up with each candidate's fault, or "" for one that runs."""
    lane = _Lane(rollout, depot, backlog, tried)
    try:
        async with chores(
            _contained(lane.follow, FOLLOW_EVERY_S, "following the candidates"),
            _contained(lane.compare, 0, "taking parts for a candidate"),
            _contained(lane.write, FOLLOW_EVERY_S, "writing the shadow's results"),
        ):
            yield
    finally:
        await finish(lane.close, "writing the shadow's results")


async def _contained(step: Callable[[], Awaitable[None]], pause_s: float, doing: str) -> None:
    """A chore that died would have its server restarted, and no candidate is worth that."""
    while True:
        try:
            await repeat(step, pause_s, doing)
        except Exception:
            log.exception("%s failed, and stops for %g s", doing, RESTART_S)
            await asyncio.sleep(RESTART_S)


class _Lane:
    def __init__(
        self, rollout: Callable[[], Rollout], depot: Depot, backlog: Backlog, tried: dict[str, str]
    ) -> None:
        self._rollout, self._depot, self._backlog, self._tried = rollout, depot, backlog, tried
        # Each by version.
        self._keepers: dict[str, asyncio.Task[None]] = {}
        self._ready: dict[str, Candidate] = {}
        self._scribes: dict[str, Scribe] = {}

    async def follow(self) -> None:
        await self._settle_on(self._rollout().candidates())

    async def close(self) -> None:
        with suppress(OSError):
            await self._settle_on(set())
        with suppress(OSError):
            await self.write()

    async def compare(self) -> None:
        """A part whose candidate is not ready is dropped, and so counts as skipped."""
        if not (self._ready and (part := await self._backlog.take())):
            await asyncio.sleep(_POLL_S if self._ready else FOLLOW_EVERY_S)
            return
        candidate = self._ready.get(part.candidate)
        if candidate and not self._scribe(part.candidate).is_full:
            try:
                verdict = await candidate.judge(part.frames)
            except ChildProcessError:
                if self._ready.pop(part.candidate, None):  # or else it was stopped
                    self._scribe(part.candidate).failed(part)
            else:
                await self._scribe(part.candidate).compared(part, verdict)

    async def write(self) -> None:
        for version, scribe in list(self._scribes.items()):
            if scribe.is_due or version not in self._keepers:
                await scribe.write()
            if scribe.is_empty and version not in self._keepers:
                del self._scribes[version]

    async def _settle_on(self, wanted: set[str]) -> None:
        for version in wanted - self._keepers.keys():
            self._keepers[version] = asyncio.create_task(self._keep_running(version))
        if ending := [self._keepers.pop(version) for version in self._keepers.keys() - wanted]:
            for keeper in ending:
                keeper.cancel()
            await asyncio.wait(ending)
        if wanted or ending:
            for sort, parts in (await self._backlog.sweep(wanted)).items():
                self._scribe(sort.candidate).saw(sort, parts)

    async def _keep_running(self, version: str) -> None:
        try:
            while True:
                try:
                    await self._run(version)
                    fault = "its process crashed, hung or was killed"
                except (InputError, OSError) as error:
                    fault = str(error)
                log.error("candidate %s is out for %g s: %s", version, RESTART_S, fault)
                self._tried[version] = fault
                await asyncio.sleep(RESTART_S)
        finally:
            self._tried.pop(version, None)

    async def _run(self, version: str) -> None:
        """Until its process ends."""
        recipe = await asyncio.to_thread(self._depot.fetch, version)
        async with running(recipe.folder) as candidate:
            self._ready[version], self._tried[version] = candidate, ""
            self._scribe(version)
            try:
                await candidate.ended.wait()
            finally:
                self._ready.pop(version, None)

    def _scribe(self, version: str) -> Scribe:
        if version not in self._scribes:
            self._scribes[version] = Scribe(self._depot.store, version)
        return self._scribes[version]
