"""Where the archive's objects live."""

import os
from pathlib import Path
from typing import Protocol


class ObjectStore(Protocol):
    """Bytes by key. A key is names joined by "/", none empty or starting with a dot.

    Calls block. Storage that fails raises `OSError`.
    """

    def put(self, key: str, data: bytes) -> None:
        """Write or replace an object. It appears whole or not at all, and is durable on return."""

    def get(self, key: str) -> bytes:
        """An object's bytes, or `FileNotFoundError`."""

    def keys(self, folder: str) -> list[str]:
        """Every key that starts with this one and a "/", in order."""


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

    def get(self, key: str) -> bytes:
        return self._path(key).read_bytes()

    def delete(self, key: str) -> None:
        path = self._path(key)
        _partial(path).unlink(missing_ok=True)
        path.unlink(missing_ok=True)

    def keys(self, folder: str) -> list[str]:
        files = (path for path in self._path(folder).rglob("[!.]*") if path.is_file())
        return sorted(path.relative_to(self.root).as_posix() for path in files)

    def _path(self, key: str) -> Path:
        names = key.split("/")
        if any(not name or name.startswith(".") for name in names):
            raise ValueError(f"{key!r} is not a key: a name in it is empty or starts with a dot")
        return self.root.joinpath(*names)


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
