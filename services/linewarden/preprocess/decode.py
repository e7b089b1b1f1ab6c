"""Frames to pixels. Training and serving both enter here, so that they see the same image.

However a picture was stored, it comes out as 8 bits, upright, and grey unless it shows colour.
"""

import io
import warnings
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import PIL.Image
import simplejpeg
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile

from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.frames import as_frame
from linewarden.contract.geometry import Image
from linewarden.contract.limits import MAX_FRAME_BYTES, MAX_PIXELS, MAX_SIDE
from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels
from linewarden.contract.v1.verdict_pb2 import CAUSE_UNREADABLE_FRAME

# Pillow reads headers only. Whatever it would warn of is either harmless or refused here.
warnings.filterwarnings("ignore", module=r"PIL\.")

_FILE_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_GREY_TOLERANCE = 2  # levels by which a lossy codec can tint a grey picture

# format: (dtype, channels, OpenCV's conversion to RGB)
_RAW_FORMATS: dict[int, tuple[str, int, int | None]] = {
    frame_pb2.PIXEL_FORMAT_MONO8: ("u1", 1, None),
    frame_pb2.PIXEL_FORMAT_MONO16: ("<u2", 1, None),
    frame_pb2.PIXEL_FORMAT_RGB8: ("u1", 3, None),
    frame_pb2.PIXEL_FORMAT_BGR8: ("u1", 3, cv2.COLOR_BGR2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_RG8: ("u1", 1, cv2.COLOR_BayerRGGB2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_GR8: ("u1", 1, cv2.COLOR_BayerGRBG2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_GB8: ("u1", 1, cv2.COLOR_BayerGBRG2RGB),
    frame_pb2.PIXEL_FORMAT_BAYER_BG8: ("u1", 1, cv2.COLOR_BayerBGGR2RGB),
}

# EXIF orientation: (mirror left to right first, then quarter turns counter-clockwise)
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


def decode(frame: Frame, bits: int | None = None) -> Image:
    """The frame's pixels, or `Undecidable`. `bits` says how many bits of 16 the camera fills."""
    if frame.HasField("raw"):
        pixels = _unpack(frame.raw)
        bits = frame.raw.significant_bits or bits
    else:
        pixels = _decode_file(frame.encoded)
    return _drop_idle_channels(_to_8_bits(pixels, bits))


def read_image(path: Path, bits: int | None = None) -> Image:
    """The pixels of a file that a person named."""
    try:
        return decode(as_frame(path), bits)
    except Undecidable as error:
        raise InputError(f"{path}: {error}") from error


def encode_png(image: Image) -> bytes:
    pixels = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".png", pixels)[1].tobytes()


def as_rgb(image: Image) -> Image:
    return image if image.ndim == 3 else cast(Image, cv2.cvtColor(image, cv2.COLOR_GRAY2RGB))


def _unreadable(reason: str) -> Undecidable:
    return Undecidable(CAUSE_UNREADABLE_FRAME, reason)


def _require_size(width: int, height: int, length: int) -> None:
    if min(width, height) < 1:
        raise _unreadable(f"the frame is declared as {width}x{height} pixels")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise _unreadable(
            f"the frame is {width}x{height}, past the limit of {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE} pixels a side"
        )
    if length > MAX_FRAME_BYTES:
        raise _unreadable(f"the frame is past the limit of {MAX_FRAME_BYTES // 2**20} MiB")


def _decode_file(data: bytes) -> NDArray[Any]:
    if not data:
        raise _unreadable("the frame is empty")
    try:
        header = PIL.Image.open(io.BytesIO(data), formats=_FILE_FORMATS)
        _require_size(*header.size, len(data))
        if isinstance(header, JpegImageFile):
            return _decode_jpeg(data, header)
        if getattr(header, "n_frames", 1) > 1:
            raise _unreadable("the file holds several pictures: send each as a frame of its own")
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH  # applies EXIF rotation, drops alpha
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except PIL.UnidentifiedImageError as error:
        raise _unreadable("the frame is not a whole JPEG, PNG, BMP, TIFF or WebP file") from error
    except PIL.Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise _unreadable(f"the frame is past the limit of {limit} megapixels") from error
    except (OSError, ValueError, SyntaxError, TypeError, cv2.error) as error:
        raise _unreadable(f"the file is truncated or corrupt ({error})") from error
    if pixels is None:
        raise _unreadable(f"the {header.format} file is truncated or corrupt")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _decode_jpeg(data: bytes, header: PIL.Image.Image) -> NDArray[Any]:
    # Strict, because other decoders paint the missing part of a damaged JPEG grey.
    grey = header.mode == "L"
    pixels: Image = simplejpeg.decode_jpeg(data, "GRAY" if grey else "RGB", strict=True)
    pixels = pixels[..., 0] if grey else pixels
    mirror, turns = _ORIENTATIONS.get(header.getexif().get(0x0112, 1), (0, 0))
    return np.rot90(pixels[:, ::-1] if mirror else pixels, turns)


def _unpack(raw: RawPixels) -> NDArray[Any]:
    if raw.format not in _RAW_FORMATS:
        raise _unreadable("the raw pixels declare no known format")
    dtype, channels, conversion = _RAW_FORMATS[raw.format]
    data = raw.data
    _require_size(raw.width, raw.height, len(data))
    depth = np.dtype(dtype).itemsize
    row = raw.width * channels * depth
    stride = raw.stride or row
    if stride < row:
        raise _unreadable(f"the stride is {stride} bytes, but a row of pixels takes {row}")
    if len(data) not in (stride * raw.height, stride * (raw.height - 1) + row):
        raise _unreadable(
            f"the buffer's length is {len(data)} bytes, but {raw.height} rows of {stride} take "
            f"{stride * raw.height}"
        )
    shape, strides = (raw.height, raw.width, channels), (stride, channels * depth, depth)
    pixels: NDArray[Any] = np.ndarray(shape, dtype, data, strides=strides)
    if conversion is not None:
        return cv2.cvtColor(pixels, conversion)
    return pixels if channels == 3 else pixels[..., 0]


def _to_8_bits(pixels: NDArray[Any], bits: int | None) -> Image:
    if pixels.dtype == np.uint8:
        return np.ascontiguousarray(pixels)
    if pixels.dtype != np.uint16:
        raise _unreadable(f"the pixels are {pixels.dtype}, not 8 or 16 bits unsigned")
    needed = int(pixels.max()).bit_length()
    if bits is None and 0 < needed <= 14:
        raise _unreadable(
            f"this 16-bit frame uses only {needed} bits, so it is either dark or from a camera "
            "with fewer. Declare them with `train --bits`, `frame.bits` in recipe.yaml, or "
            "`significant_bits` of raw pixels"
        )
    bits = bits or 16
    if not max(needed, 8) <= bits <= 16:
        raise _unreadable(
            f"the frame is declared to have {bits} significant bits, not {max(needed, 8)} to 16"
        )
    return cast(Image, cv2.convertScaleAbs(np.ascontiguousarray(pixels), alpha=255 / (2**bits - 1)))


def _drop_idle_channels(image: Image) -> Image:
    # A coarse look settles nearly every colour frame at no cost.
    if image.ndim == 2 or _shows_colour(image[::16, ::16]) or _shows_colour(image):
        return image
    return np.ascontiguousarray(image[..., 1])


def _shows_colour(image: Image) -> bool:
    red, green, blue = cv2.split(image)
    return max(cv2.norm(green, other, cv2.NORM_INF) for other in (red, blue)) > _GREY_TOLERANCE
