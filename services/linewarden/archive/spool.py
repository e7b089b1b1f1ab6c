"""Where parts wait on disk while the object store is down.

A part is one ZIP file, which holds its Verdict as verdict.pb and its Frames as 0.pb, 1.pb and so
on, by the view's place in the verdict. Processes share the folder. A lock on a file says that one
of them is at work on it, and no process ever waits for a lock, so one that hangs holds up no other.
"""

import asyncio
import fcntl
import logging
import math
import os
import random
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

from linewarden.archive.archiver import archive_part
from linewarden.archive.chore import Chore
from linewarden.archive.store import ObjectStore, flush, make_folder
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict

log = logging.getLogger(__name__)

_WHOLE, _PARTIAL, _DAMAGED = ".v1.zip", ".partial", ".damaged"
_VERDICT = "verdict.pb"
_UPLOADS = 4  # at a time
_HELD_BYTES = 64 * 2**20  # by those uploads, unless one alone has more
_IDLE_S = 1.0
_MEASURING_SHARE = 0.1  # of the time may go on adding up a large folder's files


class Spool(Chore):
    """`keep` fills it, and as a chore it empties itself into the store."""

    def __init__(self, store: ObjectStore, folder: Path, limit_bytes: int) -> None:
        super().__init__("the spool cannot be uploaded", "the spool is being uploaded", _IDLE_S)
        self._store, self._folder, self._limit = store, folder, limit_bytes
        self._store_down = False  # so that only the first parts of an outage wait for a timeout
        self._waiting: list[tuple[Path, int]] = []  # each with its size
        self._used, self._measure_at, self._lock = 0, -math.inf, Lock()

    def keep(self, verdict: Verdict, frames: Mapping[str, Frame]) -> None:
        """Make a part durable: in the store, or else here. `OSError` if neither can take it."""
        if not self._store_down:
            try:
                return archive_part(self._store, verdict, frames)
            except OSError as error:
                if not self._store_down:
                    log.error("parts wait in %s: %s", self._folder, error)
                self._store_down = True
        return self._add(verdict, frames)

    async def step(self) -> bool:
        if not self._waiting:
            try:
                self._waiting = await asyncio.to_thread(self._files)
            finally:
                self._store_down &= bool(self._waiting)  # or nothing would ever try the store again
            random.shuffle(self._waiting)  # so that a part which always fails holds up no other
        paths, held = list[Path](), 0
        while self._waiting and len(paths) < _UPLOADS and held < _HELD_BYTES:
            path, size = self._waiting.pop()
            paths.append(path)
            held += size
        uploads = (asyncio.to_thread(self._upload, path) for path in paths)
        for error in filter(None, await asyncio.gather(*uploads, return_exceptions=True)):
            raise error
        return bool(self._waiting)

    def _add(self, verdict: Verdict, frames: Mapping[str, Frame]) -> None:
        members = {
            f"{index}.pb": frames[view.name].SerializeToString()
            for index, view in enumerate(verdict.views)
            if view.frame.archive_file
        }
        members[_VERDICT] = verdict.SerializeToString()
        name = uuid.uuid4().hex
        partial = self._folder / f"{name}{_PARTIAL}"
        make_folder(self._folder)
        try:
            with partial.open("xb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with self._room_for(sum(map(len, members.values()))), ZipFile(file, "w") as part:
                    for member, data in members.items():
                        part.writestr(member, data)
                file.flush()
                os.fsync(file.fileno())
                partial.rename(self._folder / f"{name}{_WHOLE}")
        finally:
            partial.unlink(missing_ok=True)
        flush(self._folder)

    @contextmanager
    def _room_for(self, size: int) -> Iterator[None]:
        """What other processes add or remove counts from the next time that it is measured."""
        with self._lock:
            if (start := time.monotonic()) >= self._measure_at:
                self._used = sum(size for _, size in self._files())
                self._measure_at = start + (time.monotonic() - start) / _MEASURING_SHARE
            if self._used + size > self._limit:
                raise OSError(
                    f"storage is down and the spool {self._folder} is full, "
                    f"with {self._used / 2**20:.0f} of its {self._limit / 2**20:.0f} MiB"
                )
            self._used += size
            yield

    def _files(self) -> list[tuple[Path, int]]:
        files = []
        for path in self._folder.glob("*"):
            if path.name.endswith((_WHOLE, _PARTIAL)):
                with suppress(FileNotFoundError):
                    files.append((path, path.stat().st_size))
        return files

    def _upload(self, path: Path) -> None:
        if not (file := _claim(path)):
            return
        with file:
            try:
                if path.name.endswith(_WHOLE):  # a partial one's writer died, and marked nothing
                    archive_part(self._store, *_read(file))
                    self._store_down = False
            except (BadZipFile, EOFError, KeyError) as error:
                log.error("%s is damaged, and is set aside: %s", path, error)
                path.rename(f"{path}{_DAMAGED}")
            path.unlink(missing_ok=True)


def _claim(path: Path) -> BinaryIO | None:
    """The file, open and locked, unless another process has it or has removed it."""
    try:
        file = path.open("r+b")
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _read(file: BinaryIO) -> tuple[Verdict, dict[str, Frame]]:
    with ZipFile(file) as part:
        verdict = Verdict.FromString(part.read(_VERDICT))
        return verdict, {
            view.name: Frame.FromString(part.read(f"{index}.pb"))
            for index, view in enumerate(verdict.views)
            if view.frame.archive_file
        }
