"""Frames to pixels. Training and serving both enter here, so that they see the same image.

However a picture was stored, it comes out as 8 bits, upright, and grey unless it shows colour.
"""

from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.frames import blaming, read_frame, unreadable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.preprocess.encoded import decode_file
from linewarden.preprocess.raw import unpack

_GREY_TOLERANCE = 2  # levels by which a lossy codec can tint a grey picture
_ROWS_BYTES = 2**16  # looked at together, within the cache
_DOUBTFUL_BITS = 14  # a 16-bit frame that needs no more is either dark, or of a camera with so few
_MAX_STRAYS = 64  # pixels that are stuck, or in which a camera stamps its time and frame count
_DECLARE = "`train --bits`, `frame.bits` in recipe.yaml, or `significant_bits` of raw pixels"


def decode(frame: Frame, bits: int | None = None) -> Image:
    """The frame's pixels, or `Undecidable`. `bits` says how many bits of 16 the camera fills."""
    if frame.HasField("raw"):
        pixels = unpack(frame.raw)
        bits = frame.raw.significant_bits or bits
    else:
        pixels = decode_file(frame.encoded)
    pixels = np.ascontiguousarray(pixels)
    return _drop_idle_channels(pixels if pixels.dtype == np.uint8 else _to_8_bits(pixels, bits))


def read_image(path: Path, bits: int | None = None) -> Image:
    """The pixels of a file that a person named."""
    with blaming(path):
        return decode(read_frame(path), bits)


def encode_png(image: Image) -> bytes:
    pixels = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", pixels)[1].tobytes()


def as_rgb(image: Image) -> Image:
    return image if image.ndim == 3 else cast(Image, cv2.cvtColor(image, cv2.COLOR_GRAY2RGB))


def _to_8_bits(pixels: NDArray[Any], declared: int | None) -> Image:
    """The top 8 significant bits, which undoes every usual way of widening a picture."""
    step = 2 ** (_significant_bits(pixels, declared) - 8)
    down = (1 - step) / (2 * step)  # which makes a floor of OpenCV's rounding
    return cast(Image, cv2.convertScaleAbs(pixels, alpha=1 / step, beta=down))


def _significant_bits(pixels: NDArray[Any], declared: int | None) -> int:
    if declared and not 8 <= declared <= 16:
        raise unreadable(f"the frame is declared to have {declared} significant bits, not 8 to 16")
    if declared and _fits(pixels, declared):
        return declared
    if not (declared or _fits(pixels, _DOUBTFUL_BITS)) or _is_widened(pixels):
        return 16
    needed = next(bits for bits in range(1, 17) if _fits(pixels, bits))
    if declared:
        raise unreadable(
            f"the frame is declared to have {declared} significant bits, but it uses {needed}. "
            f"Declare the camera's with {_DECLARE}"
        )
    raise unreadable(
        f"this 16-bit frame uses only {needed} bits, so it is either dark or from a camera with "
        f"fewer. Declare them with {_DECLARE}"
    )


def _fits(pixels: NDArray[Any], bits: int) -> bool:
    return int(np.count_nonzero(pixels > 2**bits - 1)) <= min(_MAX_STRAYS, pixels.size // 1000)


def _is_widened(pixels: NDArray[Any]) -> bool:
    """Whether these are 8 bits times 256 or 257, as no sensor's noise leaves them."""
    low, high = pixels.view(np.uint8).reshape(-1, 2).T
    return not low.any() or np.array_equal(low, high)


def _drop_idle_channels(image: Image) -> Image:
    if image.ndim == 2:
        return image
    # A few rows from all over the frame at a time, of which the first settle nearly any in colour.
    count = min(len(image), 1 + image.size // _ROWS_BYTES)
    if any(_shows_colour(image[first::count]) for first in range(count)):
        return image
    return cast(Image, cv2.extractChannel(image, 1))


def _shows_colour(image: Image) -> bool:
    grey = cv2.cvtColor(cv2.extractChannel(image, 1), cv2.COLOR_GRAY2RGB)
    return cv2.norm(image, grey, cv2.NORM_INF) > _GREY_TOLERANCE
