"""Where the archive's objects live."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol


class ObjectStore(Protocol):
    """Bytes by key. A key is names joined by "/", none empty or starting with a dot.

    Calls block. Storage that fails raises `OSError`.
    """

    def put(self, key: str, data: bytes) -> None:
        """Write or replace an object. It appears whole or not at all, and is durable on return."""

    def create(self, key: str, data: bytes) -> None:
        """The same, but an object that is already there stays as it is."""

    def get(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        """An object's bytes, or a range within them, or `FileNotFoundError`."""

    def sizes(self, folder: str) -> dict[str, int]:
        """Every key that starts with this one and a "/", in order, with its object's length."""

    def keys(self, folder: str) -> list[str]:
        """Those keys alone."""

    def folders(self, folder: str) -> list[str]:
        """The folders directly in this one, as whole keys, in order."""

    def delete(self, key: str) -> None:
        """Remove an object, if it is there."""

    def trim(self, folder: str) -> bool:
        """Remove some of a folder's objects, and say whether more may be left."""


class FolderStore:
    """Objects as files. Only one writer at a time may put a given key."""

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root)

    def put(self, key: str, data: bytes) -> None:
        path = self._path(key)
        make_folder(path.parent)
        partial = _partial(path)
        partial.write_bytes(data)
        flush(partial)
        partial.replace(path)
        flush(path.parent)

    def create(self, key: str, data: bytes) -> None:
        if self._path(key).exists():
            flush(self._path(key).parent)  # its writer may have died just short of this
        else:
            self.put(key, data)

    def get(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        with self._path(key).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def sizes(self, folder: str) -> dict[str, int]:
        return dict(sorted((key, file.stat().st_size) for key, file in self._files(folder)))

    def keys(self, folder: str) -> list[str]:
        return sorted(key for key, _ in self._files(folder))

    def folders(self, folder: str) -> list[str]:
        return sorted(f"{folder}/{each.name}" for each in self._entries(folder) if each.is_dir())

    def delete(self, key: str) -> None:
        path = self._path(key)
        _partial(path).unlink(missing_ok=True)
        path.unlink(missing_ok=True)

    def trim(self, folder: str) -> bool:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._path(folder))
        return False

    def _files(self, folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
        for entry in self._entries(folder):
            if entry.is_dir(follow_symlinks=False):
                yield from self._files(f"{folder}/{entry.name}")
            elif entry.is_file():
                yield f"{folder}/{entry.name}", entry

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._path(folder)) as entries:
                return [entry for entry in entries if not entry.name.startswith(".")]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _path(self, key: str) -> Path:
        return self.root / checked(key)


def checked(key: str) -> str:
    if any(not name or name.startswith(".") for name in key.split("/")):
        raise ValueError(f"{key!r} is not a key: a name in it is empty or starts with a dot")
    return key


def make_folder(path: Path) -> None:
    """Make a folder and its parents, so that they survive a power cut."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        flush(path.parent)


def flush(path: Path) -> None:
    """Force a file's bytes, or a folder's entries, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _partial(path: Path) -> Path:
    """A fixed name, so that the retry after a crash takes up whatever was left."""
    return path.with_name(f".{path.name}.partial")
