"""Look for a model's edge points in an image, and move a pose until they lie on its edges.

Points are (n, 5) rows of x, y, normal x, normal y and weight, in template pixels from the model's
pivot. A normal points from dark to light. Poses are in the frame's pixels, and `factor` is the
image's size as a share of the frame's. `floor` is the gradient, in grey levels per pixel,
below which the image counts as flat.
"""

import math

import numpy as np

from linewarden.contract.geometry import Image
from linewarden.preprocess.locate.jit import kernel
from linewarden.preprocess.locate.poses import Floats

REACH = 2  # pixels searched on each side of a point, along its normal
PROFILE = 2 * REACH + 5  # samples that this takes
ALIGNED, ASKEW = math.cos(math.radians(18)), math.cos(math.radians(40))  # full credit, none
NEAR, FAR = 0.7, 1.75  # pixels from the edge: full credit, none
SETTLED = 0.02  # pixels; a smaller step ends a fit


@kernel
def _sample(image: Image, x: float, y: float) -> float:
    x = min(max(x, 0.0), image.shape[1] - 1.001)
    y = min(max(y, 0.0), image.shape[0] - 1.001)
    column, row, one = np.uint32(x), np.uint32(y), np.uint32(1)
    right, down = x - float(column), y - float(row)
    a, b = float(image[row, column]), float(image[row, column + one])
    c, d = float(image[row + one, column]), float(image[row + one, column + one])
    top, bottom = a + right * (b - a), c + right * (d - c)
    return top + down * (bottom - top)


@kernel
def _ramp(value: float, none: float, full: float) -> float:
    return min(max((value - none) / (full - none), 0.0), 1.0)


@kernel
def _probe(
    image: Image, factor: float, floor: float, points: Floats, pose: Floats, found: Floats
) -> float:
    """Fill `found` with each point's (offset to its edge, likeness, credit); give the score."""
    cos, sin, zoom = math.cos(pose[2]), math.sin(pose[2]), pose[3] * factor
    grey = np.empty(PROFILE)
    total = 0.0
    for i in range(len(points)):
        found[i, 0] = found[i, 1] = found[i, 2] = 0.0
        x = pose[0] * factor + zoom * (cos * points[i, 0] + sin * points[i, 1])
        y = pose[1] * factor + zoom * (cos * points[i, 1] - sin * points[i, 0])
        if not (-1 < x < image.shape[1] and -1 < y < image.shape[0]):
            continue
        nx, ny = cos * points[i, 2] + sin * points[i, 3], cos * points[i, 3] - sin * points[i, 2]
        for k in range(PROFILE):
            grey[k] = _sample(image, x + (k - REACH - 2) * nx, y + (k - REACH - 2) * ny)

        best, peak = 0.0, 0
        for k in range(2, PROFILE - 2):
            rise = grey[k + 1] - grey[k - 1]
            is_peak = (rise >= grey[k] - grey[k - 2]) & (rise > grey[k + 2] - grey[k])
            merit = is_peak * rise / (1 + 0.3 * (k - REACH - 2) ** 2)
            if merit > best:
                best, peak = merit, k
        if peak == 0:
            continue

        rise = grey[peak + 1] - grey[peak - 1]
        before, after = grey[peak] - grey[peak - 2], grey[peak + 2] - grey[peak]
        offset = peak - REACH - 2 + 0.5 * (after - before) / max(2 * rise - before - after, 1e-6)
        x, y = x + offset * nx, y + offset * ny
        across = _sample(image, x - ny, y + nx) - _sample(image, x + ny, y - nx)
        likeness = _ramp(rise / math.sqrt(rise * rise + across * across), ASKEW, ALIGNED)
        likeness *= _ramp(rise / 2, floor, 2 * floor)
        found[i, 0], found[i, 1] = offset, likeness
        found[i, 2] = likeness * _ramp(abs(offset), FAR, NEAR)
        total += found[i, 2]
    return total / len(points)


def probe(
    image: Image, factor: float, floor: float, points: Floats, pose: Floats
) -> tuple[Floats, Floats]:
    """Each point's offset to its edge, in the image's pixels, and its credit from 0 to 1."""
    found = np.empty((len(points), 3))
    _probe(image, factor, floor, points, pose, found)
    return found[:, 0], found[:, 2]


@kernel
def _step(points: Floats, found: Floats, cutoff: float, radius: float, free: Floats) -> Floats:
    """The motion that best cancels the offsets: x, y, turn and growth, as pixels at `radius`."""
    system, row = np.zeros((4, 5)), np.empty(5)
    for i in range(len(points)):
        x, y, nx, ny = points[i, 0] / radius, points[i, 1] / radius, points[i, 2], points[i, 3]
        tukey = max(1 - (found[i, 0] / cutoff) ** 2, 0.0) ** 2
        weight = points[i, 4] * found[i, 1] * tukey
        row[0], row[1], row[4] = nx, ny, found[i, 0]
        row[2], row[3] = free[0] * (nx * y - ny * x), free[1] * (nx * x + ny * y)
        for j in range(4):
            for k in range(5):
                system[j, k] += weight * row[j] * row[k]

    # Damping holds still whatever the edges leave open, such as the angle of a ring.
    damping = 2e-4 * (system[0, 0] + system[1, 1]) + 1e-6
    for j in range(4):
        system[j, j] += damping
    for j in range(4):  # Gauss-Jordan; a positive definite system needs no pivoting
        for other in range(4):
            ratio = (other != j) * system[other, j] / system[j, j]
            for k in range(5):
                system[other, k] -= ratio * system[j, k]
    for j in range(4):
        row[j] = min(max(system[j, 4] / system[j, j], -REACH), REACH)
    return row


@kernel
def fit(
    image: Image,
    factor: float,
    floor: float,
    points: Floats,
    poses: Floats,
    bounds: Floats,
    cutoffs: Floats,
    hopeless: float,
) -> Floats:
    """Refine (k, 4) poses in place, and give their scores.

    `bounds` holds the largest angle and the least and greatest scale. There is at most one step for
    each of `cutoffs`, which ignores edges further off than that many pixels. A pose is given up
    when a step leaves its score below `hopeless`.
    """
    radius = 1.0
    for i in range(len(points)):
        radius = max(radius, abs(points[i, 0]), abs(points[i, 1]))
    free, found, scores = np.empty(2), np.empty((len(points), 3)), np.empty(len(poses))
    free[0], free[1] = bounds[0] > 0, bounds[2] > bounds[1]
    for i in range(len(poses)):
        pose = poses[i]
        scores[i] = _probe(image, factor, floor, points, pose, found)
        for cutoff in cutoffs:
            step = _step(points, found, cutoff, radius, free)
            cos, sin = math.cos(pose[2]), math.sin(pose[2])
            pose[0] += (cos * step[0] + sin * step[1]) / factor
            pose[1] += (cos * step[1] - sin * step[0]) / factor
            pose[2] = min(
                max(pose[2] + step[2] / (radius * pose[3] * factor), -bounds[0]), bounds[0]
            )
            pose[3] = min(max(pose[3] + step[3] / (radius * factor), bounds[1]), bounds[2])
            if abs(step[0]) + abs(step[1]) + abs(step[2]) + abs(step[3]) < SETTLED:
                break
            scores[i] = _probe(image, factor, floor, points, pose, found)
            if scores[i] < hopeless:
                break
    return scores


@kernel
def glance(image: Image, factor: float, floor: float, points: Floats, poses: Floats) -> Floats:
    """Rough scores for many poses, from the gradient at the pixel under each point."""
    scores = np.zeros(len(poses))
    for k in range(len(poses)):
        cos, sin, zoom = math.cos(poses[k, 2]), math.sin(poses[k, 2]), poses[k, 3] * factor
        for i in range(len(points)):
            x = int(poses[k, 0] * factor + zoom * (cos * points[i, 0] + sin * points[i, 1]) + 0.5)
            y = int(poses[k, 1] * factor + zoom * (cos * points[i, 1] - sin * points[i, 0]) + 0.5)
            if 0 < x < image.shape[1] - 1 and 0 < y < image.shape[0] - 1:
                gx = float(image[y, x + 1]) - float(image[y, x - 1])
                gy = float(image[y + 1, x]) - float(image[y - 1, x])
                along = (gx * cos - gy * sin) * points[i, 2] + (gx * sin + gy * cos) * points[i, 3]
                length = math.sqrt(gx * gx + gy * gy + 2 * floor * floor)
                scores[k] += _ramp(along / length, ASKEW, 1.0) / len(points)
    return scores
