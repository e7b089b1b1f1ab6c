"""The archiver stage: every replica moves parts to the bucket, and one also keeps the index."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime

from linewarden.archive.archiver import Archiver, Entry
from linewarden.archive.chore import Chore
from linewarden.archive.spool import Spool
from linewarden.archive.store import ObjectStore
from linewarden.archive.upkeep import Job, index_verdicts, upkeep_jobs
from linewarden.gateway.ledger import UnknownCursor
from linewarden.plant.ledger import RedisLedger
from linewarden.plant.load import Gauge, Load, Stopwatch
from linewarden.plant.member import open_ledger
from linewarden.plant.settings import Settings, open_bucket

_THREADS = 8  # a PUT mostly waits
_MAY_WAIT_S = 30.0  # in the outbox, for the autoscaler's purposes
_FINISH_S = 15.0  # at shutdown. What is left stays in the ledger or the spool.

_LEASE, _LEASE_S = "index", 10.0
_PAGE = 512
_BATCH_VERDICTS, _BATCH_BYTES = 8192, 16 * 2**20  # either is indexed without waiting longer
_JOBS_S = 1.0  # between two renewals of the lease
_UPKEEP_EVERY_S = 6 * 3600


@asynccontextmanager
async def working(settings: Settings) -> AsyncIterator[Gauge]:
    store = open_bucket(settings)
    async with open_ledger(settings) as ledger, AsyncExitStack() as stack:
        chores: list[Chore] = [Indexer(ledger, store, settings)]
        watch, keep = Stopwatch(), None
        if settings.spool:
            spool = Spool(store, settings.spool, int(settings.spool_mib * 2**20))
            chores.append(spool)
            keep = spool.keep
        archiver = Archiver(ledger, store, threads=_THREADS, keep=keep, working=watch.working)
        stack.callback(archiver.close)
        chores.append(archiver)
        tasks = [asyncio.create_task(chore.run()) for chore in chores]
        stack.push_async_callback(_finish, chores, tasks)

        async def gauge() -> Load:
            for task in tasks:
                if task.done():
                    raise RuntimeError("the archiver has died") from task.exception()
            count, age_s = await ledger.backlog()
            # Waiting on storage that is down is no work that more replicas would share.
            busy = watch.busy() * (not archiver.failing)
            return Load(busy, count, age_s / _MAY_WAIT_S)

        yield gauge


async def _finish(chores: list[Chore], tasks: list[asyncio.Task[None]]) -> None:
    for chore in chores:
        chore.stop()
    try:
        await asyncio.wait(tasks, timeout=_FINISH_S)
    finally:
        for task in tasks:
            task.cancel()


class Indexer(Chore):
    """Follows the ledger into the index, and applies retention to both.

    The lease only saves work: the index stays right if two replicas believe that they hold it.
    """

    def __init__(self, ledger: RedisLedger, store: ObjectStore, settings: Settings) -> None:
        super().__init__(
            "the index cannot be kept up, so no later verdict leaves the ledger",
            "the index is being kept up again",
            min(1.0, settings.index_seconds),
        )
        self._ledger, self._store, self._settings = ledger, store, settings
        self._batch: list[Entry] = []  # the verdicts that follow `_start`
        self._start, self._batch_bytes, self._due_at = "", 0, math.inf
        self._jobs = deque[Job]()
        self._upkeep: Iterator[Job] = iter(())
        self._upkeep_at = -math.inf

    async def run(self) -> None:
        """Once stopped, it indexes what it can in one batch, and hands the lease on at once."""
        await super().run()
        with suppress(OSError):
            if await self._ledger.lease(_LEASE, _LEASE_S):
                while not self._is_full() and await self._read():
                    pass
                await self._write()
                await self._ledger.lease(_LEASE, 0)

    async def step(self) -> bool:
        if not await self._ledger.lease(_LEASE, _LEASE_S):
            self._clear()
            return False
        await self._ledger.expire(self._settings.ledger_hours * 3600)
        more = self._is_full() or await self._read()
        if self._is_full() or time.monotonic() >= self._due_at:
            await self._write()
        return await asyncio.to_thread(self._do_jobs) or more

    async def _read(self) -> bool:
        """Add a page to the batch, and say whether more may wait."""
        if not self._batch:
            self._start = await self._ledger.indexed()
        cursor = self._batch[-1][0] if self._batch else self._start
        try:
            page = await self._ledger.after(cursor, "", _PAGE)
        except UnknownCursor as error:
            self._clear()
            raise OSError(f"the ledger no longer knows the cursor {cursor}") from error
        if await self._ledger.indexed() != self._start:  # another replica has held the lease
            self._clear()
            return True
        if page and not self._batch:
            self._due_at = time.monotonic() + self._settings.index_seconds
        self._batch += page
        self._batch_bytes += sum(verdict.ByteSize() for _, verdict in page)
        return len(page) == _PAGE

    async def _write(self) -> None:
        if self._batch:
            self._jobs += await asyncio.to_thread(index_verdicts, self._store, self._batch)
            await self._ledger.mark_indexed(self._batch[-1][0])
            self._clear()

    def _is_full(self) -> bool:
        return len(self._batch) >= _BATCH_VERDICTS or self._batch_bytes >= _BATCH_BYTES

    def _clear(self) -> None:
        self._batch, self._batch_bytes, self._due_at = [], 0, math.inf

    def _do_jobs(self) -> bool:
        """For a moment, and say whether any are left. One that fails waits for the next upkeep."""
        if (start := time.monotonic()) >= self._upkeep_at:
            today = datetime.now(UTC).date()
            self._upkeep = upkeep_jobs(self._store, today, self._settings.archive_days)
            self._upkeep_at = start + _UPKEEP_EVERY_S
        while job := self._jobs.popleft() if self._jobs else self._next_upkeep():
            if job():
                self._jobs.append(job)
            if time.monotonic() > start + _JOBS_S:
                return True
        return False

    def _next_upkeep(self) -> Job | None:
        try:
            return next(self._upkeep, None)
        except OSError:
            self._upkeep_at = -math.inf  # a listing failed, which ends the round: begin it again
            raise
