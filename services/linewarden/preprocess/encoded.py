"""An image file as pixels. Its header is judged before any memory is taken for them.

Each format goes to a decoder that fails on damage, since most paint what is missing grey or black.
"""

import io
import re
import struct
import warnings
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageSequence
import simplejpeg
from numpy.typing import NDArray
from PIL.ExifTags import Base
from PIL.JpegImagePlugin import JpegImageFile
from PIL.TiffImagePlugin import TiffImageFile

from linewarden.contract.frames import require_length, require_size, unreadable
from linewarden.contract.limits import MAX_PIXELS

# Whatever these would warn of is either harmless, as a camera's own TIFF tags are, or refused here.
warnings.filterwarnings("ignore", module=r"PIL\.")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_DAMAGE = (OSError, ValueError, SyntaxError, TypeError, LookupError, struct.error, cv2.error)

_LARGE = 2**24  # pixels, past which a file must be long enough to hold them
_JPEG_PIXELS_PER_BYTE = 512  # at most: a bit for each block of 64
_PIXELS_PER_BYTE = 8 * 1032  # of any other format: a bit for each, and deflate at its best
_MAX_THUMBNAILS = 16

_JPEG_END = b"\xff\xd9"
# The start of a JPEG's scan: its components, first and last coefficient, and which of their bits.
_SCAN = re.compile(rb"\xff\xda\0(?:\x08\x01..|\x0a\x02.{4}|\x0c\x03.{6}|\x0e\x04.{8})...", re.S)

# EXIF orientation: (mirror left to right first, then quarter turns counter-clockwise)
_ORIENTATIONS = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}


def decode_file(data: bytes) -> NDArray[Any]:
    """Upright, grey or RGB, in 8 or 16 bits, or else `Undecidable`."""
    if not data:
        raise unreadable("the frame is empty")
    require_length(len(data))
    try:
        header = PIL.Image.open(io.BytesIO(data), formats=_FORMATS)
        _require_plausible(header, len(data))
        if isinstance(header, JpegImageFile):
            return _decode_jpeg(data, header)
        if _has_other_pictures(header):
            raise unreadable("the file holds several pictures: send each as a frame of its own")
        if isinstance(header, TiffImageFile):
            return _decode_tiff(data, header)
        return _decode_with_opencv(data, header)
    except PIL.UnidentifiedImageError as error:
        raise unreadable("the frame is not a whole JPEG, PNG, BMP, TIFF or WebP file") from error
    except PIL.Image.DecompressionBombError as error:
        limit = MAX_PIXELS // 10**6
        raise unreadable(f"the frame is past the limit of {limit} megapixels") from error
    except _DAMAGE as error:
        raise unreadable(f"the file is truncated or corrupt ({error})") from error


def read_orientation(photo: Path) -> int:
    """The EXIF orientation of a file that can be decoded."""
    with PIL.Image.open(photo) as header:
        return int(header.getexif().get(Base.Orientation, 1))


def upright(stored: NDArray[Any], orientation: int) -> NDArray[Any]:
    mirror, turns = _ORIENTATIONS.get(orientation, (0, 0))
    return np.rot90(stored[:, ::-1] if mirror else stored, turns)


def _require_plausible(header: PIL.Image.Image, length: int) -> None:
    sizes = [header.size]
    if isinstance(header, TiffImageFile) and Base.TileWidth in header.tag_v2:
        sizes.append((header.tag_v2[Base.TileWidth], header.tag_v2[Base.TileLength]))
    densest = _JPEG_PIXELS_PER_BYTE if isinstance(header, JpegImageFile) else _PIXELS_PER_BYTE
    for width, height in sizes:
        require_size(width, height)
        if width * height > max(_LARGE, densest * length):
            raise unreadable(
                f"the file declares {width}x{height} pixels in only {length} bytes, so it is "
                "truncated or shows nothing"
            )


def _has_other_pictures(header: PIL.Image.Image) -> bool:
    """The smaller copies that follow a TIFF's picture do not count."""
    if not isinstance(header, TiffImageFile):
        return bool(getattr(header, "is_animated", False))
    pages = islice(PIL.ImageSequence.Iterator(header), 1, _MAX_THUMBNAILS + 2)
    reduced = [page.getexif().get(Base.NewSubfileType, 0) & 1 for page in pages]
    header.seek(0)
    return not all(reduced) or len(reduced) > _MAX_THUMBNAILS


def _decode_jpeg(data: bytes, header: JpegImageFile) -> NDArray[Any]:
    if header.info.get("progressive") and _finished_coefficients(data) < 64 * header.layers:
        raise unreadable("the file is truncated or corrupt (it lacks its finest detail)")
    grey = header.mode == "L"
    read = partial(simplejpeg.decode_jpeg, colorspace="GRAY" if grey else "RGB", strict=True)
    try:
        pixels = read(data)
    except ValueError:
        # A camera's encoder may pad with zeros before the end. The picture must be whole without.
        if not data.endswith(b"\0" + _JPEG_END):
            raise
        body = data.removesuffix(_JPEG_END).rstrip(b"\0")
        pixels = read(body + b"\0" * body.endswith(b"\xff") + _JPEG_END)
    return upright(pixels[..., 0] if grey else pixels, header.getexif().get(Base.Orientation, 1))


def _finished_coefficients(progressive: bytes) -> int:
    """Cut between two scans, such a JPEG is still valid, but too blurred to show a scratch."""
    count = 0
    for scan in _SCAN.findall(progressive):
        components, (first, last, bits) = scan[4], scan[-3:]
        if bits % 16 == 0 and (first, last) != (0, 63):  # the latter is a thumbnail's
            count += components * (last - first + 1)
    return count


def _decode_tiff(data: bytes, header: TiffImageFile) -> NDArray[Any]:
    tags = header.tag_v2
    depth = max(tags.get(Base.BitsPerSample, (1,)))
    if depth > 16 or max(tags.get(Base.SampleFormat, (1,))) != 1:
        raise unreadable("the pixels are signed, floating-point or wider than 16 bits")
    if depth > 8:
        in_planes = tags.get(Base.PlanarConfiguration) == 2 and len(header.getbands()) > 1
        if in_planes or tags.get(Base.PhotometricInterpretation) == 0:  # which OpenCV garbles
            raise unreadable("a 16-bit TIFF must have its colours interleaved, and 0 as black")
    # OpenCV passes over a strip that will not inflate, darkens by alpha, and mirrors tiles wrongly.
    elif tags.get(Base.Compression, 1) != 1 or "A" in header.mode or Base.TileWidth in tags:
        mode = "L" if header.mode in ("1", "L", "LA") else "RGB"
        return np.asarray(header if header.mode == mode else header.convert(mode))
    return _decode_with_opencv(data, header)


def _decode_with_opencv(data: bytes, header: PIL.Image.Image) -> NDArray[Any]:
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH  # applies EXIF rotation, drops alpha
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if pixels is None:
        raise unreadable(f"the {header.format} file is truncated or corrupt")
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels)
