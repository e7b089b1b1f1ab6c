"""Frames from what a Python program has at hand."""

import os
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.limits import MAX_FRAME_BYTES
from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels

FrameLike: TypeAlias = Frame | bytes | str | os.PathLike[str] | NDArray[Any]
"""A frame, an image file's bytes or path, or a grey or RGB (not BGR) array."""

_ARRAY_FORMATS = {
    ("|u1", ()): frame_pb2.PIXEL_FORMAT_MONO8,
    ("|u1", (1,)): frame_pb2.PIXEL_FORMAT_MONO8,
    ("|u1", (3,)): frame_pb2.PIXEL_FORMAT_RGB8,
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


def _raw_frame(pixels: NDArray[Any]) -> Frame:
    pixel_format = _ARRAY_FORMATS.get((pixels.dtype.str, pixels.shape[2:]))
    if pixel_format is None or pixels.ndim < 2:
        raise ValueError(
            "a frame is a (height, width) array of uint8 or uint16, or a (height, width, 3) RGB "
            f"array of uint8, not {pixels.shape} of {pixels.dtype}"
        )
    height, width = pixels.shape[:2]
    raw = RawPixels(format=pixel_format, width=width, height=height, data=pixels.tobytes())
    return Frame(raw=raw)
