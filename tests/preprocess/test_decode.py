import io

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.contract.errors import Undecidable
from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import frame_pb2
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels
from linewarden.contract.v1.verdict_pb2 import CAUSE_UNREADABLE_FRAME
from linewarden.preprocess.decode import decode
from support.specimens import exif, saved

COLOUR = np.random.default_rng(0).integers(0, 256, (24, 40, 3), np.uint8)
GREY = np.ascontiguousarray(COLOUR[..., 0])


def refusal(frame, bits=None):
    with pytest.raises(Undecidable) as error:
        decode(as_frame(frame), bits)
    assert error.value.cause == CAUSE_UNREADABLE_FRAME
    return str(error.value)


def raw(pixel_format, pixels, **fields):
    height, width = pixels.shape[:2]
    fields = {"width": width, "height": height, "data": pixels.tobytes()} | fields
    return Frame(raw=RawPixels(format=pixel_format, **fields))


@pytest.mark.parametrize("file_format", ["PNG", "BMP", "TIFF", "WEBP"])
@pytest.mark.parametrize("mode", [None, "RGB", "RGBA"])
@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_the_same_pixels_however_they_are_stored(pixels, mode, file_format):
    data = saved(pixels, file_format, mode, lossless=True)
    np.testing.assert_array_equal(decode(as_frame(data)), pixels)


@pytest.mark.parametrize("mode", ["P", "LA"])
def test_grey_with_a_palette_or_alpha(mode):
    np.testing.assert_array_equal(decode(as_frame(saved(GREY, "PNG", mode))), GREY)


def test_one_coloured_pixel_makes_a_colour_frame():
    pixels = np.dstack([GREY] * 3)
    pixels[5, 7] = (200, 0, 0)
    np.testing.assert_array_equal(decode(as_frame(pixels)), pixels)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_as_viewers_do(orientation, file_format):
    data = saved(GREY, file_format, exif=exif(orientation), lossless=True)
    shown = PIL.ImageOps.exif_transpose(PIL.Image.open(io.BytesIO(data))).convert("L")
    np.testing.assert_allclose(decode(as_frame(data)), np.asarray(shown, float), atol=1)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
@given(share=st.floats(0, 0.9))
def test_a_truncated_file_is_refused(file_format, share):
    data = saved(COLOUR, file_format)
    assert refusal(data[: int(len(data) * share)])


@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)
def test_a_jpeg_that_is_cut_anywhere_and_closed_again_is_refused(options):
    data = saved(COLOUR, "JPEG", **options)
    assert decode(as_frame(data)).shape == COLOUR.shape
    for length in range(data.index(b"\xff\xda"), len(data) - 3):
        assert refusal(data[:length] + b"\xff\xd9")


@pytest.mark.parametrize("options", [{"progressive": True}, {"mode": "CMYK"}], ids=str)
def test_a_jpeg_of_another_kind_has_the_colours_that_a_viewer_shows(options):
    data = saved(COLOUR, "JPEG", **options)
    shown = np.asarray(PIL.Image.open(io.BytesIO(data)).convert("RGB"), float)
    np.testing.assert_allclose(decode(as_frame(data)), shown, atol=1)


@pytest.mark.parametrize("file_format", ["PNG", "BMP", "TIFF", "WEBP"])
def test_alpha_darkens_nothing(file_format):
    data = saved(np.dstack([COLOUR, GREY]), file_format, lossless=True, exact=True)
    np.testing.assert_array_equal(decode(as_frame(data)), COLOUR)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
@given(changes=st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), max_size=3))
def test_a_damaged_header_gives_pixels_or_a_refusal(file_format, changes):
    data = bytearray(saved(COLOUR, file_format))
    for place, value in changes:
        data[place] = value
    try:
        assert decode(as_frame(bytes(data))).dtype == np.uint8
    except Undecidable as error:
        assert error.cause == CAUSE_UNREADABLE_FRAME


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "WEBP"])
def test_a_file_of_several_pages_is_refused(file_format):
    data = saved(GREY, file_format, save_all=True, append_images=[PIL.Image.fromarray(~GREY)])
    assert "several pictures" in refusal(data)


@pytest.mark.parametrize("pixels", [GREY, COLOUR], ids=["grey", "colour"])
def test_a_full_range_16_bit_copy_is_its_original(pixels):
    deep = pixels.astype(np.uint16) * 257
    data = cv2.imencode(".png", deep[..., ::-1] if deep.ndim == 3 else deep)[1].tobytes()
    np.testing.assert_array_equal(decode(as_frame(data)), pixels)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_fewer_bits_must_be_declared(bits):
    deep = np.rint(GREY * ((2**bits - 1) / 255)).astype(np.uint16)
    assert "--bits" in refusal(deep)
    assert "significant bits" in refusal(deep, bits - 1)
    np.testing.assert_array_equal(decode(as_frame(deep), bits), GREY)
    declared = raw(frame_pb2.PIXEL_FORMAT_MONO16, deep, significant_bits=bits)
    np.testing.assert_array_equal(decode(declared, 16), GREY)


@given(padding=st.integers(0, 9), last_row_padded=st.booleans())
def test_row_padding(padding, last_row_padded):
    rows = np.pad(COLOUR[..., ::-1].reshape(24, -1), ((0, 0), (0, padding)), constant_values=7)
    data = rows.tobytes()[: None if last_row_padded else rows.size - padding]
    frame = raw(frame_pb2.PIXEL_FORMAT_BGR8, COLOUR, stride=rows.shape[1], data=data)
    np.testing.assert_array_equal(decode(frame), COLOUR)


@pytest.mark.parametrize("pattern", ["RGGB", "GRBG", "GBRG", "BGGR"])
def test_bayer_patterns_give_the_right_colour(pattern):
    level = {"R": 200, "G": 120, "B": 30}
    mosaic = np.tile(np.array([level[c] for c in pattern], np.uint8).reshape(2, 2), (8, 8))
    pixel_format = frame_pb2.PixelFormat.Value(f"PIXEL_FORMAT_BAYER_{pattern[:2]}8")
    assert (decode(raw(pixel_format, mosaic)) == (200, 120, 30)).all()


@pytest.mark.parametrize(
    ("frame", "named"),
    [
        (Frame(), "empty"),
        (raw(frame_pb2.PIXEL_FORMAT_UNSPECIFIED, GREY), "format"),
        (raw(frame_pb2.PIXEL_FORMAT_RGB8, GREY), "length"),
        (raw(frame_pb2.PIXEL_FORMAT_MONO8, COLOUR), "length"),
        (raw(frame_pb2.PIXEL_FORMAT_MONO8, GREY, stride=39), "stride"),
        (raw(frame_pb2.PIXEL_FORMAT_MONO8, GREY, width=0), "0x24"),
        (raw(frame_pb2.PIXEL_FORMAT_MONO8, GREY, width=10**9), "limit"),
    ],
)
def test_wrongly_declared_pixels_are_refused_by_name(frame, named):
    assert named in refusal(frame)
