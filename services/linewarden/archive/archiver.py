"""Moves rejects from the ledger's outbox to the object store, at its own pace."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from linewarden.archive.layout import write_part
from linewarden.archive.store import ObjectStore
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict

log = logging.getLogger(__name__)

_BATCH = 8
_IDLE_S = 0.2
_RETRY_S = 1.0


class Outbox(Protocol):
    """Rejects that are on record but not yet archived. Failure raises `OSError`."""

    async def unarchived(self, limit: int) -> list[tuple[str, Verdict]]:
        """The oldest, each after its cursor."""

    async def frames(self, cursor: str) -> dict[str, Frame]:
        """The frames that were recorded with one, by view."""

    async def mark_archived(self, cursors: Sequence[str]) -> None:
        """Take these out of the outbox, and drop their frames."""


class Archiver:
    def __init__(self, outbox: Outbox, store: ObjectStore) -> None:
        self._outbox, self._store = outbox, store
        self._thread = ThreadPoolExecutor(1, "archiver")
        self._failing = False

    async def run(self) -> None:
        """Keep the outbox empty until cancelled."""
        while True:
            await self.drain()
            await asyncio.sleep(_RETRY_S if self._failing else _IDLE_S)

    async def drain(self) -> None:
        """Archive until the outbox is empty or something fails. The rest stays in the outbox."""
        try:
            while batch := await self._outbox.unarchived(_BATCH):
                await self._archive(batch)
        except OSError as error:
            if not self._failing:
                log.error("rejects cannot be archived, and wait in the ledger: %s", error)
            self._failing = True

    def close(self) -> None:
        self._thread.shutdown(wait=False)

    async def _archive(self, batch: list[tuple[str, Verdict]]) -> None:
        loop = asyncio.get_running_loop()
        for cursor, verdict in batch:
            frames = await self._outbox.frames(cursor)
            await loop.run_in_executor(self._thread, write_part, self._store, verdict, frames)
        await self._outbox.mark_archived([cursor for cursor, _ in batch])
        if self._failing:
            log.warning("rejects are being archived again")
        self._failing = False
