import io

import cv2
import numpy as np
import PIL.Image
import pytest
import simplejpeg

from linewarden.archive.archiver import archive_part
from linewarden.archive.layout import read_part
from linewarden.archive.pictures import MAX_SIDE, overlay_files
from linewarden.archive.store import FolderStore
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.frame_pb2 import PIXEL_FORMAT_MONO16, Frame, RawPixels
from support.parts import rejected


def scene(width, height):
    """A grey frame with a white patch, and the box that lies close around the patch."""
    image = np.full((height, width), 60, np.uint8)
    x, y, w, h = width // 2, height // 4, width // 4, height // 2
    image[y : y + h, x : x + w] = 255
    return image, v.Box(x=x, y=y, width=w, height=h)


def file(image, extension):
    return Frame(encoded=cv2.imencode(extension, image)[1].tobytes())


def turned_jpeg(image):
    exif, data = PIL.Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(image)).save(data, "JPEG", exif=exif)
    return Frame(encoded=data.getvalue())


def raw_10_bits(image):
    height, width = image.shape
    data = (image.astype("<u2") * 4).tobytes()
    return Frame(raw=RawPixels(format=PIXEL_FORMAT_MONO16, width=width, height=height, data=data))


def overlay(verdict, frames):
    ((_, jpeg),) = overlay_files(verdict, frames)
    return simplejpeg.decode_jpeg(jpeg).astype(int)


@pytest.mark.parametrize(
    ("size", "encode"),
    [
        ((128, 96), lambda image: file(image, ".png")),
        ((300, 3000), lambda image: file(image, ".bmp")),
        ((1280, 1024), lambda image: file(image, ".jpg")),
        ((4400, 1203), turned_jpeg),
        ((640, 480), raw_10_bits),
    ],
)
def test_the_box_lies_on_what_was_found_in_a_picture_of_bounded_size(size, encode):
    image, box = scene(*size)
    verdict, frames = rejected(frame=encode(image))
    verdict.views[0].checks[0].findings[0].box.CopyFrom(box)

    picture = overlay(verdict, frames)

    assert max(picture.shape) < MAX_SIDE + 50
    white, red = picture.min(axis=2) > 200, picture[..., 0] > picture[..., 1] + 60
    patch = cv2.morphologyEx(white.astype(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9)))  # no text
    x, y, width, height = cv2.boundingRect(patch)
    sides = np.flatnonzero(red[y + height // 2])[[0, -1]]
    bottom = np.flatnonzero(red[:, x + width // 2])[-1]
    assert [*sides, bottom] == pytest.approx([x, x + width, y + height], abs=6)


@pytest.mark.parametrize(("label", "red"), [("screw", False), ("anomaly", True)])
def test_a_finding_that_fails_nothing_is_not_red(label, red):
    verdict, frames = rejected()
    finding = verdict.views[0].checks[0].findings[0]
    finding.label, finding.disposition = label, ""

    picture = overlay(verdict, frames)

    assert (picture[..., 0] > picture[..., 1] + 60).any() == red


@pytest.mark.parametrize("label", ["划痕", "a\0b\nc", "x" * 100_000])
def test_any_label_is_written(label):
    verdict, frames = rejected()
    before = overlay(verdict, frames)
    verdict.views[0].checks[0].findings[0].label = label

    assert (overlay(verdict, frames) != before).any()


@pytest.mark.parametrize(
    ("cause", "drawn"),
    [
        (v.CAUSE_PART_NOT_FOUND, True),
        (v.CAUSE_CHECK_FAILED, False),
        (v.CAUSE_DEADLINE_MISSED, False),
        (v.CAUSE_UNREADABLE_FRAME, False),
    ],
)
def test_only_a_frame_that_a_worker_decoded_is_opened(cause, drawn):
    verdict, frames = rejected()
    view = verdict.views[0]
    view.ClearField("checks")
    view.outcome, view.cause = v.OUTCOME_NOT_DECIDABLE, cause

    assert bool(list(overlay_files(verdict, frames))) == drawn


@pytest.mark.parametrize(
    ("frame", "files"),
    [(None, ["0-top.overlay.jpg", "0-top.png"]), (Frame(encoded=b"\xff\xd8?"), ["0-top.jpg"])],
)
def test_a_part_is_archived_whole_whether_or_not_it_can_be_drawn(tmp_path, frame, files):
    store, (verdict, frames) = FolderStore(tmp_path), rejected(frame=frame)

    archive_part(store, verdict, frames)

    folder = verdict.archive_location
    assert store.keys(folder) == [f"{folder}/{name}" for name in (*files, "verdict.json")]
    assert read_part(store, folder) == (verdict, frames)
