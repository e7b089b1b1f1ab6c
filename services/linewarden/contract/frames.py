"""Frames from what a Python program has at hand, and the limits that every frame is held to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.limits import MAX_FRAME_BYTES, MAX_PIXELS, MAX_SIDE
from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels
from linewarden.contract.v1.verdict_pb2 import CAUSE_UNREADABLE_FRAME

FrameLike: TypeAlias = Frame | bytes | str | os.PathLike[str] | NDArray[Any]
"""A frame, an image file's bytes or path, or a grey, RGB or RGBA (not BGR) array."""

_ARRAY_FORMATS = {
    ("|u1", ()): frame_pb2.PIXEL_FORMAT_MONO8,
    ("|u1", (1,)): frame_pb2.PIXEL_FORMAT_MONO8,
    ("|u1", (3,)): frame_pb2.PIXEL_FORMAT_RGB8,
    ("|u1", (4,)): frame_pb2.PIXEL_FORMAT_RGBA8,
    ("<u2", ()): frame_pb2.PIXEL_FORMAT_MONO16,
    ("<u2", (1,)): frame_pb2.PIXEL_FORMAT_MONO16,
}


def as_frame(source: FrameLike) -> Frame:
    if isinstance(source, Frame):
        return source
    if isinstance(source, bytes):
        return Frame(encoded=source)
    if isinstance(source, np.ndarray):
        return _raw_frame(source)
    with Path(source).open("rb") as file:
        # One byte past the limit is enough for the decoder to refuse the rest unread.
        return Frame(encoded=file.read(min(os.fstat(file.fileno()).st_size, MAX_FRAME_BYTES + 1)))


def read_frame(file: Path) -> Frame:
    """`Undecidable` for a file that cannot be opened, or is past the limit and stays unread."""
    try:
        require_length(file.stat().st_size)
        return as_frame(file)
    except OSError as error:
        raise unreadable(f"the file cannot be opened ({error.strerror})") from error


@contextmanager
def blaming(file: Path) -> Iterator[None]:
    """For a file without which a command cannot go on."""
    try:
        yield
    except Undecidable as error:
        raise InputError(f"{file}: {error}") from error


def unreadable(reason: str) -> Undecidable:
    return Undecidable(CAUSE_UNREADABLE_FRAME, reason)


def require_length(length: int) -> None:
    if length > MAX_FRAME_BYTES:
        raise unreadable(f"the frame is past the limit of {MAX_FRAME_BYTES // 2**20} MiB")


def require_size(width: int, height: int) -> None:
    if min(width, height) < 1:
        raise unreadable(f"the frame is declared as {width}x{height} pixels")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise unreadable(
            f"the frame is {width}x{height}, past the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side"
        )


def _raw_frame(pixels: NDArray[Any]) -> Frame:
    pixel_format = _ARRAY_FORMATS.get((pixels.dtype.str, pixels.shape[2:]))
    if pixel_format is None or pixels.ndim < 2:
        raise ValueError(
            "a frame is a (height, width) array of uint8 or uint16, or an RGB or RGBA array of "
            f"uint8, not {pixels.shape} of {pixels.dtype}"
        )
    height, width = pixels.shape[:2]
    frame = Frame(raw=RawPixels(format=pixel_format, width=width, height=height))
    frame.raw.data = pixels.tobytes()  # in place, as a message is copied into its parent
    return frame
