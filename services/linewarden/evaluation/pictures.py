"""The two pictures on a card of the report."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.archive.overlay import MASK_COLOUR, draw_overlay, relative_heat
from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import ViewResult
from linewarden.evaluation.measure import Case
from linewarden.inspector import Examination
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.schema import View

_SIDE = 640


def draw_case(case: Case, seen: Examination, view: View) -> dict[str, Image]:
    """By caption: the frame under its findings and the truth, and a bare close-up."""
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
    truth = case.sample.photos[name].boxes
    for box in np.rint(truth * _SIDE / max(shape[:2])).astype(int) if truth is not None else []:
        cv2.rectangle(frame, box[:2].tolist(), (box[2:] - 1).tolist(), MASK_COLOUR, 2)

    spot = _boxed_spot(case, name)
    if spot is None and mask is not None and seen.heat:
        heat = relative_heat(result, seen.heat, shape)
        hottest = (np.where(mask, heat, -1) if mask.any() else heat).argmax()
        spot = np.tile(np.unravel_index(hottest, mask.shape)[::-1], 2)
    if spot is None:
        return {"frame": frame}
    return {"frame": frame, "close-up": _close_up(seen.image, spot)}


def _boxed_spot(case: Case, view: str) -> NDArray[np.float64] | None:
    """The box of a detector's first mistake, or else of the first thing in the frame."""
    for each in case.boxes:
        if each.view == view:
            for thing, finding in each.mistakes or each.pairs:
                boxes = each.found.boxes[finding] if thing is None else each.truth.boxes[thing]
                return np.asarray(boxes, np.float64)
    return None


def _close_up(image: Image, box: NDArray[np.float64]) -> Image:
    size, extent = np.array(image.shape[1::-1]), (box[2:] - box[:2]).max()
    side = int(min(*size, max(1.5 * extent, size.max() / (12 if extent else 4) + 1)))
    left, top = np.clip((box[:2] + box[2:] - side) // 2, 0, size - side).astype(int)
    spot = image[top : top + side, left : left + side]
    small = cv2.resize(spot, (min(side, _SIDE),) * 2, interpolation=cv2.INTER_AREA)
    return as_rgb(cast(Image, small))
