"""Files that commands write, so that a full disk is named and spoils nothing."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linewarden.contract.errors import InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blames this path for an `OSError`, since that of a failed write names no file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror or error}") from error


def write_whole(path: Path, data: bytes) -> None:
    """Write or replace a file. It appears whole, or else stays as it was."""
    with writing(path):
        if _is_device(path):
            path.write_bytes(data)
            return
        with _unfinished(path, data) as file:
            file.replace(os.path.realpath(path))


def require_writable(path: Path) -> None:
    """Fail now, and not after long work, if nothing can be written beside this path."""
    if not _is_device(path):
        with writing(path), _unfinished(path, b"\0"):
            pass


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout, which is written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


@contextmanager
def _unfinished(path: Path, data: bytes) -> Iterator[Path]:
    """A hidden file beside this path, with the data on disk."""
    folder = Path(os.path.realpath(path)).parent
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f".{secrets.token_hex(8)}.unfinished"
    try:
        with file.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        yield file
    finally:
        file.unlink(missing_ok=True)
