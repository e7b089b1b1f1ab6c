"""Look for a model's edge points in an image.

Points are (n, 5) rows of x, y, normal x, normal y and weight, in template pixels from the model's
pivot. A normal points from dark to light. Poses are in the frame's pixels, and `factor` is the
image's size as a share of the frame's. `floor` is the gradient, in grey levels per pixel,
below which the image counts as flat.

Each inner loop does one thing to all points, and without a branch, so that the CPU takes
a whole vector of them at a time.
"""

import math
from typing import Any

import numpy as np
from numpy import uint32 as u32
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.preprocess.locate.jit import helper, kernel
from linewarden.preprocess.locate.poses import Floats

MAX_POINTS = 400  # in a work space
VECTOR = 16  # points are padded to a multiple of this, with ones that match nothing
REACH = 2  # pixels searched on each side of a point, along its normal
PROFILE = 2 * REACH + 5  # samples that this takes
ALIGNED, ASKEW = math.cos(math.radians(18)), math.cos(math.radians(40))  # full credit, none
NEAR, FAR = 0.7, 1.75  # pixels from the edge: full credit, none


def work_space(real: type) -> np.dtype[Any]:
    """What a kernel knows of each point. In one record, the compiler sees that nothing overlaps."""
    each = (MAX_POINTS,)
    fields = [
        ("points", real, (5, *each)),
        *((name, real, each) for name in ("x", "y", "nx", "ny")),  # as posed, in the image
        *((name, u32, each) for name in ("pixel", "corners")),  # around a sample
        *((name, real, each) for name in ("right", "down")),  # and its place between them
        ("grey", real, (PROFILE, *each)),
        *((name, real, each) for name in ("rise", "offset", "likeness", "credit", "weight")),
        ("rows", real, (5, *each)),  # a step's equation for each point
        ("system", np.float64, (4, 5)),  # and their normal equations
    ]
    return np.dtype(fields, align=True)


# `probe` chooses a template's points, and one point more or less changes the whole sample of them.
_EXACT = work_space(np.float64)


def probe(
    image: Image, factor: float, floor: float, points: Floats, pose: Floats
) -> tuple[Floats, Floats]:
    """Each point's offset to its edge, in the image's pixels, and its credit from 0 to 1."""
    offset, credit = np.empty((2, len(points)))
    _probe(image, factor, floor, points, pose, offset, credit, np.empty(1, _EXACT))
    return offset, credit


@kernel
def _probe(
    image: Image,
    factor: float,
    floor: float,
    points: Floats,
    pose: Floats,
    offset: Floats,
    credit: Floats,
    space: NDArray[Any],
) -> None:
    work = space[0]
    for first in range(0, len(points), MAX_POINTS):
        count = take(points, first, work)
        seek_edges(image, factor, pose, work, count)
        give_credit(image, floor, work, count)
        for i in range(min(count, len(points) - first)):
            offset[first + i], credit[first + i] = work.offset[i], work.credit[i]


@helper
def take(points: Floats, first: int, work: Any) -> int:
    """Copy in as many points as fit, from the first. Gives their count with its padding."""
    left = min(len(points) - first, MAX_POINTS)
    count = (left + VECTOR - 1) // VECTOR * VECTOR
    for i in range(count):
        for k in range(5):
            work.points[k, i] = points[first + i, k] if i < left else 0.0
    return count


@helper
def seek_edges(image: Image, factor: float, pose: Floats, work: Any, count: int) -> None:
    """Move each point along its normal to the best edge. Its `rise` is 0 if there is none."""
    real = work.x.dtype.type
    cos, sin, zoom = real(math.cos(pose[2])), real(math.sin(pose[2])), real(pose[3] * factor)
    left, top, points, grey = real(pose[0] * factor), real(pose[1] * factor), work.points, work.grey
    for i in range(count):
        work.x[i] = left + zoom * (cos * points[0, i] + sin * points[1, i])
        work.y[i] = top + zoom * (cos * points[1, i] - sin * points[0, i])
        work.nx[i] = cos * points[2, i] + sin * points[3, i]
        work.ny[i] = cos * points[3, i] - sin * points[2, i]
    for k in range(PROFILE):
        _sample(image, k - REACH - 2, 0, work, count, grey[k])

    height, width = real(image.shape[0]), real(image.shape[1])
    for i in range(count):
        best = rise = before = after = peak = real(0)
        for k in range(2, PROFILE - 2):
            here, off = grey[k + 1, i] - grey[k - 1, i], k - REACH - 2
            last, following = grey[k, i] - grey[k - 2, i], grey[k + 2, i] - grey[k, i]
            merit = here * real(1 / (1 + 0.3 * off * off))
            if (here >= last) & (here > following) & (merit > best):
                best, rise, before, after, peak = merit, here, last, following, real(off)
        x, y = work.x[i], work.y[i]
        inside = real((x > real(-1)) & (x < width) & (y > real(-1)) & (y < height))
        offset = peak + real(0.5) * (after - before) / max(rise + rise - before - after, real(1e-6))
        work.rise[i], work.offset[i] = inside * rise, inside * offset
        work.x[i], work.y[i] = x + offset * work.nx[i], y + offset * work.ny[i]


@helper
def give_credit(image: Image, floor: float, work: Any, count: int) -> Any:
    """Judge each point's edge by its direction, strength and offset. Gives the total."""
    real = work.x.dtype.type
    for k in range(2):
        _sample(image, 0, 1 - 2 * k, work, count, work.grey[k])
    total = real(0)
    for i in range(count):
        rise, across = work.rise[i], work.grey[0, i] - work.grey[1, i]
        cos = rise / np.sqrt(rise * rise + across * across + real(1e-12))
        work.likeness[i] = ramp(cos, ASKEW, ALIGNED, real) * ramp(rise, 2 * floor, 4 * floor, real)
        work.credit[i] = work.likeness[i] * ramp(abs(work.offset[i]), FAR, NEAR, real)
        total += work.credit[i]
    return total


@helper
def _sample(image: Image, along: int, across: int, work: Any, count: int, grey: Any) -> None:
    """The grey at each point, this many pixels along its normal and across it."""
    real = work.x.dtype.type
    height, width = image.shape
    for i in range(count):
        x = work.x[i] + real(along) * work.nx[i] - real(across) * work.ny[i]
        y = work.y[i] + real(along) * work.ny[i] + real(across) * work.nx[i]
        x, y = clip(x, real(0), real(width - 1)), clip(y, real(0), real(height - 1))
        column, row = min(u32(np.int32(x)), u32(width - 2)), min(u32(np.int32(y)), u32(height - 2))
        work.right[i], work.down[i] = x - real(np.int32(column)), y - real(np.int32(row))
        work.pixel[i] = row * u32(width) + column
    upper, lower, one = image[0], image[1], u32(1)  # indexed past their ends, into later rows
    for i in range(count):  # only this loop takes a point at a time
        at = work.pixel[i]
        top, bottom = upper[at] | upper[at + one] << 8, lower[at] | lower[at + one] << 8
        work.corners[i] = top | bottom << 16
    for i in range(count):
        corners = work.corners[i]
        a, b = real(np.uint8(corners)), real(np.uint8(corners >> 8))
        c, d = real(np.uint8(corners >> 16)), real(np.uint8(corners >> 24))
        a, c = a + work.right[i] * (b - a), c + work.right[i] * (d - c)
        grey[i] = a + work.down[i] * (c - a)


@helper
def clip(value: Any, low: Any, high: Any) -> Any:
    return min(max(value, low), high)


@helper
def ramp(value: Any, none: float, full: float, real: Any) -> Any:
    return clip((value - real(none)) * real(1 / (full - none)), real(0), real(1))
