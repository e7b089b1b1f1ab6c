"""The ledger and the journal as one record, which shows what callers were told.

A commit that was given up on can still land, so the ledger may briefly hold a verdict that nobody
was told. Callers, watchers and the archiver are kept from it until the journal's provisional
reject has overruled it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import takewhile
from typing import TypeVar

from linewarden.archive.layout import assign_location
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import CAUSE_LEDGER_UNAVAILABLE, OUTCOME_OK, Verdict
from linewarden.gateway.deadline import Deadline
from linewarden.gateway.journal import Journal
from linewarden.gateway.ledger import Ledger, Name
from linewarden.gateway.recording import put_on_record, undecided

log = logging.getLogger(__name__)
T = TypeVar("T")

_RETRY_S = 0.02
_LOOK_AGAIN_S = 0.5
_MERGE_EVERY_S = 0.2
_MERGE_BATCH = 8
_WATCH_PAGE = 128
_WATCH_PAUSE_S = 0.01  # so that a busy ledger costs each watcher one read for many verdicts


class Records:
    def __init__(
        self, ledger: Ledger, journal: Journal, sample: Callable[[Verdict], bool] | None = None
    ) -> None:
        """`sample` picks the OK parts whose frames are archived too."""
        self.ledger, self.journal, self._sample = ledger, journal, sample
        self._committing: set[Name] = set()
        self._changed = asyncio.Event()  # replaced each time that it is set
        self._merges = 0
        self._fault = ""  # of the ledger's last write

    async def settle(
        self, verdict: Verdict, frames: Mapping[str, Frame], deadline: Deadline, disposition: str
    ) -> Verdict:
        """What to tell the caller: the verdict on record, or else a provisional reject.

        `disposition` is the recipe's for a part that is NOT_DECIDABLE.
        """
        if verdict.outcome == OUTCOME_OK and self._sample and self._sample(verdict):
            assign_location(verdict, frames)
        self._committing.add(Name.of(verdict))
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline.ledger):
                    return await self._record(verdict, frames, disposition)
            if time.monotonic() > deadline.end and (recorded := await self._look_again(verdict)):
                return recorded
            if not self.journal:
                log.error("verdicts are provisional: %s", self._fault or "the ledger is too slow")
            reason = "the verdict could not be put on record in time"
            provisional = undecided(verdict, CAUSE_LEDGER_UNAVAILABLE, reason, disposition)
            provisional.provisional = True
            assign_location(provisional, frames)
            written = self.journal.add(provisional, frames)
            await asyncio.wait([written], timeout=deadline.journal - time.monotonic())
            return provisional
        finally:
            self._committing.remove(Name.of(verdict))
            self.announce()

    async def get(self, line: str, part_id: str, attempt: int | None) -> Verdict | None:
        """The verdict that stands. Without an attempt, that of the part's highest."""
        if attempt is not None and (provisional := self.journal.get(line, part_id, attempt)):
            return provisional
        while True:
            changed = self._changed
            recorded = await self._read(partial(self.ledger.get, line, part_id, attempt))
            if recorded is None or Name.of(recorded) not in self._committing:
                found = filter(None, (self.journal.get(line, part_id, attempt), recorded))
                return max(found, key=lambda verdict: verdict.attempt, default=None)
            await changed.wait()

    async def after(self, cursor: str, line: str, limit: int) -> list[tuple[str, Verdict]]:
        """The ledger's next verdicts, up to the first that may yet be overruled."""
        page = await self._read(partial(self.ledger.after, cursor, line, limit))
        return list(takewhile(lambda entry: self._is_settled(Name.of(entry[1])), page))

    async def watch(self, cursor: str, line: str) -> AsyncIterator[tuple[str, Verdict]]:
        """Verdicts after their cursors, for ever. A watcher holds one page, however slow it is."""
        while True:
            changed = self._changed
            told = await self.after(cursor, line, _WATCH_PAGE)
            for entry in told:
                cursor = entry[0]
                yield entry
            if len(told) < _WATCH_PAGE:
                await asyncio.sleep(_WATCH_PAUSE_S)
                await changed.wait()

    async def unarchived(self, limit: int) -> list[tuple[str, Verdict]]:
        """The ledger's outbox, without any reject that may yet be overruled."""
        batch = await self._read(partial(self.ledger.unarchived, limit))
        return [entry for entry in batch if self._is_settled(Name.of(entry[1]))]

    async def frames(self, cursor: str) -> dict[str, Frame]:
        return await self.ledger.frames(cursor)

    async def mark_archived(self, cursors: Sequence[str]) -> None:
        await self.ledger.mark_archived(cursors)

    def announce(self) -> None:
        """Wake watchers, because the ledger may have changed."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def keep_merging(self) -> None:
        while True:
            await self.merge()
            await asyncio.sleep(_MERGE_EVERY_S)

    async def merge(self) -> None:
        """Move the journal into the ledger, until it is empty or the ledger fails."""
        while batch := self.journal.oldest(_MERGE_BATCH):
            async with asyncio.TaskGroup() as group:
                merged = [group.create_task(self._merge(verdict)) for verdict in batch]
            if not all(task.result() for task in merged):
                return
            if not self.journal:
                log.warning("every provisional verdict is now in the ledger")

    async def _look_again(self, verdict: Verdict) -> Verdict | None:
        """For a process that slept through a deadline, and is late whatever it says.

        The ledger may be well, and hold what another gateway has told a retry meanwhile.
        """
        with suppress(OSError):
            async with asyncio.timeout(_LOOK_AGAIN_S):
                return await self.ledger.get(*Name.of(verdict))
        return None

    async def _merge(self, provisional: Verdict) -> bool:
        verdict = copy(provisional)
        try:
            frames = await self.journal.frames(verdict)
            await put_on_record(self.ledger, verdict, frames, verdict.disposition)
        except OSError:
            return False
        self._merges += 1
        await self.journal.remove(verdict)
        self.announce()
        return True

    async def _record(
        self, verdict: Verdict, frames: Mapping[str, Frame], disposition: str
    ) -> Verdict:
        while True:
            try:
                standing = await put_on_record(self.ledger, verdict, frames, disposition)
            except OSError as error:
                self._fault = str(error)
                await asyncio.sleep(_RETRY_S)
            else:
                self._fault = ""
                return standing

    async def _read(self, read: Callable[[], Awaitable[T]]) -> T:
        """Read again if a merge ended meanwhile: it may have overruled what was read."""
        while True:
            merges = self._merges
            result = await read()
            if merges == self._merges:
                return result

    def _is_settled(self, name: Name) -> bool:
        return name not in self._committing and self.journal.get(*name) is None
