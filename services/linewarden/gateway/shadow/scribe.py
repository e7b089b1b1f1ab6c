"""One candidate's results, gathered into batches for the store."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime

from linewarden.archive.store import ObjectStore
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.contract.verdicts import is_challenge
from linewarden.gateway.shadow.backlog import Room, Sort, Waiting, size_of
from linewarden.quality.shadow_results import Batch, Comparison, Tally, keep_frames

log = logging.getLogger(__name__)

MAX_KEPT = Room(2000, 2**30)  # so that a candidate that rejects everything fills no disk

_BATCH = 512  # comparisons. Twice as many may wait while the store is down.
_PAUSE_SHARE = 0.05  # of the time so far: the first results show at once, and later ones are few
_PAUSE_S = 0.5, 60.0


class Scribe:
    def __init__(self, store: ObjectStore, candidate: str) -> None:
        self._store, self._candidate = store, candidate
        self._tallies: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._comparisons: list[Comparison] = []
        self._sealed: tuple[str, bytes] | None = None  # a write that failed may yet have landed
        self._room = MAX_KEPT
        self._is_new = True  # then even an empty batch is news: it makes this the latest candidate
        self._began = self._wrote = time.monotonic()

    @property
    def is_full(self) -> bool:
        return len(self._comparisons) >= 2 * _BATCH

    @property
    def is_empty(self) -> bool:
        return not (self._tallies or self._is_new or self._sealed)

    @property
    def is_due(self) -> bool:
        now, (least, most) = time.monotonic(), _PAUSE_S
        pause = min(max(least, _PAUSE_SHARE * (now - self._began)), most)
        if any(each.challenge for each in self._comparisons):  # its sender asks for a report next
            pause = least
        return now >= self._wrote + pause or len(self._comparisons) >= _BATCH

    def saw(self, sort: Sort, parts: int) -> None:
        self._count(sort, seen=parts, rejects_seen=parts * sort.is_reject)

    def failed(self, part: Waiting) -> None:
        self._count(Sort.of(self._candidate, part.verdict), failed=1)

    async def compared(self, part: Waiting, candidates: Verdict) -> None:
        verdict, sort = part.verdict, Sort.of(self._candidate, part.verdict)
        both_pass = verdict.outcome == candidates.outcome == OUTCOME_OK
        if not both_pass or verdict.archive_location or is_challenge(verdict):
            location = verdict.archive_location or await self._keep(part)
            self._comparisons.append(Comparison.of(verdict, candidates, location))
        cpu_us = round(1000 * candidates.elapsed_ms)
        self._count(sort, compared=1, rejects_compared=sort.is_reject, cpu_us=cpu_us)

    async def write(self) -> None:
        """All that it holds. After an `OSError`, the next call writes the very same object."""
        if self._sealed:
            await self._put(*self._sealed)
        if self._tallies or self._is_new:
            tallies = (
                Tally(line=line, active_version=version, **counts)
                for (line, version), counts in self._tallies.items()
            )
            batch = Batch(
                candidate=self._candidate,
                time=datetime.now(UTC),
                tallies=tuple(tallies),
                comparisons=tuple(self._comparisons),
            )
            self._tallies, self._comparisons, self._is_new = defaultdict(Counter), [], False
            await self._put(batch.new_key(), f"{batch.model_dump_json()}\n".encode())

    async def _put(self, key: str, data: bytes) -> None:
        self._sealed = key, data
        await asyncio.to_thread(self._store.put, key, data)
        self._sealed, self._wrote = None, time.monotonic()

    async def _keep(self, part: Waiting) -> str:
        """Where its frames now are, or "" if they could not be kept."""
        size = size_of(part.verdict)
        if part.verdict.outcome != OUTCOME_OK or not self._room.parts or size > self._room.bytes:
            return ""
        try:
            location = await asyncio.to_thread(keep_frames, self._store, part.verdict, part.frames)
        except OSError as error:
            log.debug("a disagreement's frames are not kept: %s", error)
            return ""
        self._room = Room(self._room.parts - 1, self._room.bytes - size)
        return location

    def _count(self, sort: Sort, **counts: int) -> None:
        tally = self._tallies[sort.line, sort.active_version]
        for name, count in counts.items():
            tally[name] += count
