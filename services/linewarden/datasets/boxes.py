"""A label's boxes, laid on the upright frame that `decode` gives."""

import numpy as np
from numpy.typing import NDArray

from linewarden.datasets import names
from linewarden.datasets.examples import Labelled, Problem
from linewarden.datasets.formats import YOLO
from linewarden.datasets.names import Naming
from linewarden.datasets.pairing import Pair
from linewarden.preprocess.encoded import read_orientation

NO_BOXES = "good"  # the class of a photo with an empty label

_ROUNDING = 1.5  # pixels by which tools overshoot the frame


def lay_boxes(
    pair: Pair, size: tuple[int, int], naming: Naming, problems: list[Problem]
) -> Labelled | None:
    """None if the label does not fit a frame of this width and height."""
    label = pair.label

    def report(text: str) -> None:
        whose = "" if label.file.stem == pair.photo.stem else f"{pair.photo.name}: "
        problems.append(Problem(label.file, whose + text))

    frame = np.tile(size, 2)
    boxes = np.array([box for _, box in label.shapes], np.float64).reshape(-1, 4)
    if label.format == YOLO:
        boxes *= frame
    if label.size and label.size != size and len(boxes):
        orientation = read_orientation(pair.photo) if label.size == size[::-1] else 1
        if orientation not in (5, 6, 7, 8):
            stated, real = ("{}x{}".format(*sides) for sides in (label.size, size))
            report(f"the label is for a size of {stated}, but the photo is {real}: left out")
            return None
        boxes = _upright(boxes, orientation, size)

    kept: dict[tuple[str, bytes], tuple[str, NDArray[np.float64]]] = {}
    for (name, _), box in zip(label.shapes, boxes, strict=True):
        inside = box.clip(0, frame).round(2)
        outside, key = np.abs(inside - box).max() > _ROUNDING, (names.fold(name), inside.tobytes())
        which = "the box of {} at {:.0f},{:.0f} to {:.0f},{:.0f}".format(name, *box)
        if (inside[2:] - inside[:2]).min() <= (_ROUNDING if outside else 0):
            report(f"{which} {'is outside the frame' if outside else 'has no area'}: dropped")
        elif key in kept:
            report(f"{which} is doubled: counted once")
        else:
            kept[key] = name, inside
            if outside:
                report(f"{which} reaches outside the frame: clipped")
    if label.shapes and not kept:
        report("no box is left, and it is not a good part: left out")
        return None
    classes = tuple(name for name, _ in kept.values())
    laid = np.array([box for _, box in kept.values()], np.float32).reshape(-1, 4)
    good = all(map(naming.is_good, classes))
    return Labelled(pair.photo, _main_class(classes, laid, naming), good, None, laid, classes)


def _main_class(classes: tuple[str, ...], boxes: NDArray[np.float32], naming: Naming) -> str:
    """The defect with the most boxed area."""
    areas: dict[str, float] = {}
    for name, area in zip(classes, (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), strict=True):
        areas[name] = areas.get(name, 0) + area
    return max(areas, key=lambda name: (not naming.is_good(name), areas[name]), default=NO_BOXES)


def _upright(
    boxes: NDArray[np.float64], orientation: int, size: tuple[int, int]
) -> NDArray[np.float64]:
    """Boxes that a tool drew on the stored pixels, heedless of a quarter turn in their EXIF."""
    corners = boxes.reshape(-1, 2, 2)[..., ::-1]
    mirrored = [orientation in (6, 7), orientation in (7, 8)]
    return np.sort(np.where(mirrored, size - corners, corners), axis=1).reshape(-1, 4)
