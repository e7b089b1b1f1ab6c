"""The scale at which a detector looks, and the tiles that it looks at, from the labelled boxes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linewarden.training.job import Sample

_SMALL_BOX = 16  # input pixels across; nine boxes in ten are to be at least this
_TINY_BOX = 8  # only for boxes below this is a frame worth enlarging
_LEAST_SIDE = 224  # a smaller input saves next to nothing, and loses texture


def choose_scale(samples: Sequence[Sample]) -> float:
    """Input pixels per pixel of the frame: as few as keep the small boxes plain to see."""
    small = float(np.quantile(np.sqrt(box_sides(samples).prod(axis=1)), 0.1))
    for_boxes = min(_SMALL_BOX / small, max(1, min(2, _TINY_BOX / small)))
    for_frames = _LEAST_SIDE / math.sqrt(np.median([sample.photo.area for sample in samples]))
    return round(max(for_boxes, min(for_frames, 4)), 3)


def box_sides(samples: Sequence[Sample]) -> NDArray[np.float32]:
    """(k, 2): the width and height of every box, in the frame."""
    boxes = np.concatenate([sample.boxes for sample in samples])
    return np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
