"""The overlay that lies beside an archived frame: a small JPEG, drawn from the verdict alone."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from threading import Lock
from typing import cast

import cv2
import numpy as np
import simplejpeg

from linewarden.archive.overlay import Colour, boxed_findings, draw_box
from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.verdicts import outcome_name
from linewarden.preprocess.decode import as_rgb, decode

log = logging.getLogger(__name__)

MIN_SIDE, MAX_SIDE = 512, 1024  # of the picture's longer side, in pixels

_MAX_LABELS, _MAX_CAPTIONS, _MAX_LETTERS = 12, 8, 80
_TEXT_SIZE, _TEXT_ROW = 13, 18  # pixels
_WHITE, _DARK = (255, 255, 255), (32, 32, 32)
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_COLOR_8,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    2: cv2.IMREAD_REDUCED_COLOR_2,
}
_AFTER_DECODING = {
    v.CAUSE_WRONG_FRAME,
    v.CAUSE_BLANK_FRAME,
    v.CAUSE_PART_NOT_FOUND,
    v.CAUSE_SEVERAL_PARTS,
}

_drawing = Lock()  # so that memory holds one decoded frame at a time


def was_decoded(view: v.ViewResult) -> bool:
    """Any other frame may be one that crashes a decoder, so no server opens it again."""
    return bool(view.checks) or view.cause in _AFTER_DECODING


def overlay_files(verdict: v.Verdict, frames: Mapping[str, Frame]) -> Iterator[tuple[str, bytes]]:
    """The file of each kept frame that a worker decoded, with its overlay."""
    for view in verdict.views:
        if view.frame.archive_file and was_decoded(view):
            try:
                with _drawing:
                    jpeg = simplejpeg.encode_jpeg(_draw(frames[view.name], view), 80, "RGB", "420")
            except Exception as error:  # a missing picture must never hold up the frames
                log.warning("%s gets no overlay: %r", verdict.archive_location, error)
            else:
                yield view.frame.archive_file, jpeg


def _draw(frame: Frame, view: v.ViewResult) -> Image:
    picture, zoom = small_picture(frame)
    findings = boxed_findings(view)
    for finding, colour in findings:
        draw_box(picture, finding.box, zoom, colour, 2)
    for finding, colour in findings[-_MAX_LABELS:]:
        x, y = round(finding.box.x * zoom[0]), round(finding.box.y * zoom[1])
        _write(picture, _label(finding), x, y - _TEXT_ROW, colour)

    captions = list(_captions(view))[:_MAX_CAPTIONS]
    right = max(0, MIN_SIDE - picture.shape[1])  # room for the captions under a narrow frame
    below = _TEXT_ROW * len(captions)
    page = cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_CONSTANT, value=_DARK)
    for row, caption in enumerate(captions):
        _write(cast(Image, page), caption, 0, len(picture) + row * _TEXT_ROW, _DARK)
    return cast(Image, page)


def _captions(view: v.ViewResult) -> Iterator[str]:
    yield f"{view.name}: {outcome_name(view.outcome)}"
    if view.outcome == v.OUTCOME_NOT_DECIDABLE:
        yield view.reason
    for check in sorted(view.checks, key=lambda check: check.outcome == v.OUTCOME_OK):
        counts = "".join(f", {count} {label}" for label, count in sorted(check.counts.items()))
        yield f"{check.name}: score {check.score:.3g}, threshold {check.threshold:.3g}{counts}"


def _label(finding: v.Finding) -> str:
    return f"{finding.label} {finding.confidence:.2f}"


def _write(picture: Image, text: str, x: int, y: int, ground: Colour) -> None:
    """A row of text with its top-left corner as near this place as keeps it in the picture."""
    text = "".join(letter if letter.isprintable() else " " for letter in text[:_MAX_LETTERS])
    width = cv2.getTextSize((0, 0), text, (0, 0), _font(), _TEXT_SIZE)[2] + 6
    x, y = max(0, min(x, picture.shape[1] - width)), max(0, min(y, len(picture) - _TEXT_ROW))
    cv2.rectangle(picture, (x, y, width, _TEXT_ROW), ground, cv2.FILLED)
    cv2.putText(picture, text, (x + 3, y + _TEXT_SIZE), _WHITE, _font(), _TEXT_SIZE)


@cache
def _font() -> cv2.FontFace:
    return cv2.FontFace("sans")


def small_picture(frame: Frame) -> tuple[Image, tuple[float, float]]:
    """The frame in RGB at a size to draw on, and its width and height over the frame's."""
    image, reduction = _pixels(frame)
    height, width = image.shape[:2]
    longer = max(height, width)
    scale = min(max(longer, MIN_SIDE), MAX_SIDE) / longer
    size = max(1, round(width * scale)), max(1, round(height * scale))
    method = cv2.INTER_AREA if scale < 0.5 else cv2.INTER_LINEAR
    picture = as_rgb(cast(Image, cv2.resize(image, size, interpolation=method)))
    return picture, (size[0] / width / reduction, size[1] / height / reduction)


def _pixels(frame: Frame) -> tuple[Image, int]:
    """The frame, and by what factor it was reduced: a JPEG decodes far quicker that way."""
    if (data := frame.encoded).startswith(b"\xff\xd8"):
        longer = max(simplejpeg.decode_jpeg_header(data)[:2])
        for reduction, flag in _REDUCTIONS.items():
            if longer >= reduction * MIN_SIDE:
                bgr = cast(Image, cv2.imdecode(np.frombuffer(data, np.uint8), flag))
                return cast(Image, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)), reduction
    for bits in (None, 10, 12):  # a verdict does not say how many of 16 the recipe declares
        with suppress(Undecidable):
            return decode(frame, bits), 1
    return decode(frame, 14), 1
