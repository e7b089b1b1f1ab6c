"""Moves parts from the ledger's outbox to the object store, at its own pace."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Protocol

from linewarden.archive.chore import Chore
from linewarden.archive.layout import PARTS, VERDICT_FILE, write_part
from linewarden.archive.pictures import overlay_files
from linewarden.archive.receipts import leave_receipt
from linewarden.archive.store import ObjectStore
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.observe.traces import following

log = logging.getLogger(__name__)

_BATCH = 16
_HELD_BYTES = 64 * 2**20  # of frames at a time, unless one part alone has more
_IDLE_S = 0.2

Entry = tuple[str, Verdict]
Keep = Callable[[Verdict, Mapping[str, Frame]], None]


class Outbox(Protocol):
    """Parts that are on record but not yet archived. Failure raises `OSError`."""

    async def unarchived(self, limit: int) -> list[tuple[str, Verdict]]:
        """The oldest, each after its cursor."""

    async def frames(self, cursor: str) -> dict[str, Frame]:
        """The frames that were recorded with one, by view. It has none once it has left."""

    async def mark_archived(self, cursors: Sequence[str]) -> None:
        """Take these out of the outbox, and drop their frames."""


def archive_part(store: ObjectStore, verdict: Verdict, frames: Mapping[str, Frame]) -> None:
    write_part(store, verdict, frames, overlay_files(verdict, frames))
    if (location := verdict.archive_location).startswith(PARTS):
        # It is read back, since an earlier try or an overruling verdict may have written it.
        leave_receipt(store, location, store.get(f"{location}/{VERDICT_FILE}"))


class Archiver(Chore):
    def __init__(
        self,
        outbox: Outbox,
        store: ObjectStore,
        *,
        threads: int = 2,
        keep: Keep | None = None,
        working: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`keep` makes a part durable in place of `archive_part`. `working` wraps each batch."""
        super().__init__(
            "rejects cannot be archived, and wait in the ledger",
            "rejects are being archived again",
            _IDLE_S,
        )
        self._outbox, self._keep = outbox, keep or partial(archive_part, store)
        self._working = working
        # A location always takes the same lane, so its entries are written in order.
        self._lanes = [ThreadPoolExecutor(1, "archiver") for _ in range(threads)]

    async def step(self) -> bool:
        batch = await self._outbox.unarchived(_BATCH)
        with self._working():
            for wave in _waves(batch):
                await self._archive(wave)
        return bool(batch)

    def close(self) -> None:
        for lane in self._lanes:
            lane.shutdown(wait=False)

    async def _archive(self, wave: list[Entry]) -> None:
        """Whatever succeeds leaves the outbox, so that a part that fails holds up no other."""
        writes: dict[str, Future[None]] = {}
        try:
            for cursor, verdict in wave:
                lane = self._lanes[hash(verdict.archive_location) % len(self._lanes)]
                frames = await self._outbox.frames(cursor)
                writes[cursor] = lane.submit(self._write, verdict, frames)
        except BaseException:
            for write in writes.values():
                write.cancel()
            raise
        waits = map(asyncio.wrap_future, writes.values())
        errors = await asyncio.gather(*waits, return_exceptions=True)
        if done := [cursor for cursor, error in zip(writes, errors, strict=True) if not error]:
            await self._outbox.mark_archived(done)
        for error in filter(None, errors):
            raise error

    def _write(self, verdict: Verdict, frames: Mapping[str, Frame]) -> None:
        name = verdict.line, verdict.part_id, verdict.attempt
        with following("archive", name, verdict.traceparent):
            if all(view.name in frames for view in verdict.views if view.frame.archive_file):
                self._keep(verdict, frames)
            else:
                log.info("the part was overruled, or another replica archived it")


def _waves(batch: list[Entry]) -> Iterator[list[Entry]]:
    wave: list[Entry] = []
    held = 0
    for cursor, verdict in batch:
        size = sum(view.frame.size_bytes for view in verdict.views if view.frame.archive_file)
        if wave and held + size > _HELD_BYTES:
            yield wave
            wave, held = [], 0
        wave.append((cursor, verdict))
        held += size
    if wave:
        yield wave
