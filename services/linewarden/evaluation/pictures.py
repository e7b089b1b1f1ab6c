"""The two pictures on a card of the report."""

from typing import Any, TypeAlias, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.archive.overlay import BOX_COLOUR, MASK_COLOUR, draw_overlay, relative_heat
from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import ViewResult
from linewarden.evaluation.measure import Case
from linewarden.inspector import Examination
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.schema import View

_Colour: TypeAlias = tuple[int, int, int]

_SIDE = 640


def draw_case(case: Case, seen: Examination, view: View) -> dict[str, Image]:
    """By caption: the frame under its findings and the truth, and a close-up."""
    if seen.image is None:
        return {}
    name, shape = seen.result.name, seen.image.shape
    # A classifier's finding would only frame the picture.
    boxed = [each for each in seen.result.checks if view.checks[each.name].kind != "classify"]
    # A frame that was not checked may be of the wrong size, and need not fit its mask.
    masked = seen.heat or (seen.result.checks and case.sample.has_mask(name))
    mask = case.sample.mask(name, shape) if masked else None
    result = ViewResult(checks=boxed)
    frame = draw_overlay(seen.image, result, seen.heat, mask=mask, longer_side=_SIDE)
    if (truth := case.sample.photos[name].boxes) is not None:
        for box in truth:
            _outline(frame, box * _SIDE / max(shape[:2]), MASK_COLOUR)

    if telling := _telling_box(case, name):
        return {"frame": frame, "close-up": _close_up(seen.image, *telling)}
    if mask is None or not seen.heat:
        return {"frame": frame}
    heat = relative_heat(result, seen.heat, shape)
    hottest = (np.where(mask, heat, -1) if mask.any() else heat).argmax()
    spot = np.tile(np.unravel_index(hottest, mask.shape)[::-1], 2)
    return {"frame": frame, "close-up": _close_up(seen.image, spot)}


def _telling_box(case: Case, view: str) -> tuple[NDArray[Any], _Colour] | None:
    """That of a detector's first mistake, or else of the first thing in the frame."""
    for each in (each for each in case.boxes if each.view == view):
        for thing, finding in each.mistakes or each.pairs:
            if thing is None:
                return each.found.boxes[finding], BOX_COLOUR
            return each.truth.boxes[thing], MASK_COLOUR
    return None


def _close_up(image: Image, box: NDArray[Any], colour: _Colour | None = None) -> Image:
    """The square around a box, which is drawn if it has a colour, or around a point."""
    size, extent = np.array(image.shape[1::-1]), (box[2:] - box[:2]).max()
    side = int(min(*size, max(1.5 * extent, size.max() / (12 if colour else 4) + 1)))
    left, top = np.clip((box[:2] + box[2:] - side) // 2, 0, size - side).astype(int)
    shown = _SIDE if colour else min(side, _SIDE)
    method = cv2.INTER_AREA if side > shown else cv2.INTER_CUBIC
    spot = cv2.resize(
        image[top : top + side, left : left + side], (shown, shown), None, 0, 0, method
    )
    picture = as_rgb(cast(Image, spot))
    if colour:
        _outline(picture, (box - (left, top, left, top)) * shown / side, colour)
    return picture


def _outline(picture: Image, box: NDArray[Any], colour: _Colour) -> None:
    left, top, right, bottom = np.rint(box).astype(int).tolist()
    cv2.rectangle(picture, (left, top), (right - 1, bottom - 1), colour, 2)
