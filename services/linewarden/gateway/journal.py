"""Provisional verdicts, from when they are sent until the ledger has them.

Memory holds each, so that it stands even if no disk works. A folder holds it too, as HASH.json
with its frames beside it as HASH.0, HASH.1 and so on, so that it stands after a crash.
"""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.json_format import Parse, ParseError
from google.protobuf.message import DecodeError

from linewarden.archive.layout import name_hash
from linewarden.archive.store import FolderStore, flush, make_folder
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import to_json
from linewarden.gateway.ledger import Name

log = logging.getLogger(__name__)

_MAX_UNWRITTEN_BYTES = 256 * 2**20  # past this the disk is far behind, and frames are not kept


class Journal:
    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder, self._store = folder, FolderStore(folder)
        self._parts: dict[tuple[str, str], dict[int, Verdict]] = {}  # by attempt
        self._unwritten_bytes = 0
        self.fault = ""  # of its folder, until it is next empty
        # A plain write outlives the process and takes no time, so it never queues behind an fsync.
        self._quick, self._slow = (ThreadPoolExecutor(1, "journal") for _ in range(2))
        for path in sorted(folder.glob("*.json"), key=lambda path: path.stat().st_mtime_ns):
            try:
                self._remember(Parse(path.read_bytes(), Verdict()))
            except (ParseError, UnicodeDecodeError):
                log.warning("%s was cut short, and is dropped", path)
                path.unlink()

    def __len__(self) -> int:
        """How many parts have a verdict here."""
        return len(self._parts)

    def get(self, line: str, part_id: str, attempt: int | None) -> Verdict | None:
        attempts = self._parts.get((line, part_id), {})
        return attempts.get(max(attempts, default=0) if attempt is None else attempt)

    def oldest(self, limit: int) -> list[Verdict]:
        verdicts = (verdict for part in self._parts.values() for verdict in part.values())
        return list(islice(verdicts, limit))

    def add(self, verdict: Verdict, frames: Mapping[str, Frame]) -> asyncio.Future[None]:
        """Make a verdict stand at once. The future is done when it has been written, or cannot."""
        self._remember(verdict)
        loop = asyncio.get_running_loop()
        written = self._quick.submit(self._attempt, self._write, verdict)
        kept = dict(frames) if self._unwritten_bytes < _MAX_UNWRITTEN_BYTES else {}
        size = sum(view.frame.size_bytes for view in verdict.views if view.name in kept)
        self._unwritten_bytes += size

        def release(_: object) -> None:
            self._unwritten_bytes -= size

        def keep_durably() -> None:
            written.result()
            self._attempt(self._flush, verdict, kept)

        loop.run_in_executor(self._slow, keep_durably).add_done_callback(release)
        return asyncio.wrap_future(written)

    async def frames(self, verdict: Verdict) -> dict[str, Frame]:
        """Those of a verdict's frames that the disk took and gives back."""
        return await asyncio.wrap_future(self._slow.submit(self._read, verdict))

    async def remove(self, verdict: Verdict) -> None:
        await asyncio.wrap_future(self._slow.submit(self._attempt, self._delete, verdict))
        line, part_id, attempt = Name.of(verdict)
        del self._parts[line, part_id][attempt]
        if not self._parts[line, part_id]:
            del self._parts[line, part_id]
        if not self._parts:
            self.fault = ""

    def close(self) -> None:
        """Writes that are under way finish before the process ends."""
        self._quick.shutdown(wait=False)
        self._slow.shutdown(wait=False)

    def _remember(self, verdict: Verdict) -> None:
        self._parts.setdefault((verdict.line, verdict.part_id), {})[verdict.attempt] = verdict

    def _attempt(self, step: Callable[..., None], *arguments: Any) -> None:
        try:
            step(*arguments)
        except OSError as error:
            if not self.fault:
                log.error("the journal is failing, so a crash would lose verdicts: %s", error)
            self.fault = str(error)

    def _path(self, verdict: Verdict) -> Path:
        return self._folder / f"{name_hash(verdict)}.json"

    def _frame_keys(self, verdict: Verdict) -> dict[str, str]:
        stem = name_hash(verdict)
        return {view.name: f"{stem}.{index}" for index, view in enumerate(verdict.views)}

    def _write(self, verdict: Verdict) -> None:
        self._path(verdict).write_bytes(to_json(verdict).encode())

    def _flush(self, verdict: Verdict, frames: Mapping[str, Frame]) -> None:
        flush(self._path(verdict))
        flush(self._folder)
        keys = self._frame_keys(verdict)
        for view, frame in frames.items():
            self._store.put(keys[view], frame.SerializeToString())

    def _read(self, verdict: Verdict) -> dict[str, Frame]:
        frames = {}
        for view, key in self._frame_keys(verdict).items():
            with suppress(OSError, DecodeError):
                frames[view] = Frame.FromString(self._store.get(key))
        return frames

    def _delete(self, verdict: Verdict) -> None:
        for key in self._frame_keys(verdict).values():
            self._store.delete(key)
        self._path(verdict).unlink(missing_ok=True)
