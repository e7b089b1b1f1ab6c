"""The scale at which a detector looks, from the labelled boxes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError
from linewarden.training.job import Sample

# In input pixels. A box is small or large if nine in ten are larger or smaller.
_PLAIN_BOX = 20  # across: a small box is plain to see
_TINY_BOX = 8  # across: a small box is about to be lost
_LONG_BOX = 320  # long: a large box still fits a training tile
_LEAST_SIDE = 224  # a smaller input saves next to nothing, and loses texture


def choose_scale(samples: Sequence[Sample]) -> float:
    """Input pixels per pixel of the frame: as few as keep the small boxes plain to see."""
    sides = box_sides(samples)
    small = float(np.quantile(np.sqrt(sides.prod(axis=1)), 0.1))
    large = float(np.quantile(sides.max(axis=1), 0.9))
    for_boxes = max(min(1, _PLAIN_BOX / small, _LONG_BOX / large), min(2, _TINY_BOX / small))
    for_frames = _LEAST_SIDE / math.sqrt(np.median([sample.photo.area for sample in samples]))
    return max(for_boxes, min(for_frames, 4))


def box_sides(samples: Sequence[Sample]) -> NDArray[np.float32]:
    """(k, 2): the width and height of every box, in the frame."""
    boxes = np.concatenate([sample.boxes for sample in samples])
    if not len(boxes):
        raise InputError("no photo that is left to train on has a box in the region")
    return np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
