"""A camera's buffer as pixels."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.frames import require_length, require_size, unreadable
from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1.frame_pb2 import RawPixels

# format: (dtype, channels, OpenCV's conversion to RGB)
_FORMATS: dict[int, tuple[str, int, int | None]] = {
    frame_pb2.PIXEL_FORMAT_MONO8: ("u1", 1, None),
    frame_pb2.PIXEL_FORMAT_MONO16: ("<u2", 1, None),
    frame_pb2.PIXEL_FORMAT_RGB8: ("u1", 3, None),
    frame_pb2.PIXEL_FORMAT_BGR8: ("u1", 3, cv2.COLOR_BGR2RGB),
    frame_pb2.PIXEL_FORMAT_RGBA8: ("u1", 4, cv2.COLOR_RGBA2RGB),
    frame_pb2.PIXEL_FORMAT_BGRA8: ("u1", 4, cv2.COLOR_BGRA2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_RG8: ("u1", 1, cv2.COLOR_BayerRGGB2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_GR8: ("u1", 1, cv2.COLOR_BayerGRBG2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_GB8: ("u1", 1, cv2.COLOR_BayerGBRG2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_BG8: ("u1", 1, cv2.COLOR_BayerBGGR2RGB),
}


def unpack(raw: RawPixels) -> NDArray[Any]:
    """Grey or RGB, in 8 or 16 bits, or else `Undecidable`."""
    if raw.format not in _FORMATS:
        raise unreadable("the raw pixels declare no known format")
    dtype, channels, conversion = _FORMATS[raw.format]
    require_size(raw.width, raw.height)
    data = raw.data
    require_length(len(data))
    depth = np.dtype(dtype).itemsize
    row = raw.width * channels * depth
    stride = raw.stride or row
    if stride < row:
        raise unreadable(f"the stride is {stride} bytes, but a row of pixels takes {row}")
    if len(data) not in (stride * raw.height, stride * (raw.height - 1) + row):
        raise unreadable(
            f"the buffer's length is {len(data)} bytes, but {raw.height} rows of {stride} take "
            f"{stride * raw.height}"
        )
    shape, strides = (raw.height, raw.width, channels), (stride, channels * depth, depth)
    pixels: NDArray[Any] = np.ndarray(shape, dtype, data, strides=strides)
    if conversion is not None:
        return cv2.cvtColor(pixels, conversion)
    return pixels if channels == 3 else pixels[..., 0]
