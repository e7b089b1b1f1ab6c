"""Move a pose until a model's points lie on an image's edges. probe.py explains the arguments."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.preprocess.locate.jit import aligned, helper, kernel
from linewarden.preprocess.locate.poses import Floats
from linewarden.preprocess.locate.probe import (
    ASKEW,
    REACH,
    clip,
    give_credit,
    ramp,
    seek_edges,
    take,
    work_space,
)

SETTLED = 0.02  # pixels; a smaller step ends a fit

_QUICK = work_space(np.float32)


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
    """Refine (k, 4) poses in place on up to `MAX_POINTS` points, and give their scores.

    `bounds` holds the largest angle and the least and greatest scale. There is at most one step for
    each of `cutoffs`, which ignores edges further off than that many pixels. A pose is given up
    when a step leaves its score below `hopeless`.
    """
    scores, work = np.empty(len(poses)), aligned((1,), _QUICK)
    _fit(image, factor, floor, points, poses, bounds, cutoffs, hopeless, scores, work)
    return scores


@kernel
def _fit(
    image: Image,
    factor: float,
    floor: float,
    points: Floats,
    poses: Floats,
    bounds: Floats,
    cutoffs: Floats,
    hopeless: float,
    scores: Floats,
    space: NDArray[Any],
) -> None:
    work, radius = space[0], 1.0
    count = take(points, 0, work)
    for i in range(len(points)):
        radius = max(radius, abs(points[i, 0]), abs(points[i, 1]))
    for i in range(len(poses)):
        pose = poses[i]
        for steps in range(len(cutoffs) + 1):
            seek_edges(image, factor, pose, work, count)
            scores[i] = give_credit(image, floor, work, count) / len(points)
            if steps == len(cutoffs) or (steps > 0 and scores[i] < hopeless):
                break
            x, y, turn, growth = _step(work, count, cutoffs[steps], radius, bounds)
            cos, sin = math.cos(pose[2]), math.sin(pose[2])
            pose[0] += (cos * x + sin * y) / factor
            pose[1] += (cos * y - sin * x) / factor
            pose[2] = clip(pose[2] + turn / (radius * pose[3] * factor), -bounds[0], bounds[0])
            pose[3] = clip(pose[3] + growth / (radius * factor), bounds[1], bounds[2])
            if abs(x) + abs(y) + abs(turn) + abs(growth) < SETTLED:
                break


@helper
def _step(work: Any, count: int, cutoff: float, radius: float, bounds: Floats) -> Any:
    """The motion that best cancels the offsets: x, y, turn and growth, as pixels at `radius`."""
    real = work.x.dtype.type
    points, rows, system = work.points, work.rows, work.system
    turns, grows = real((bounds[0] > 0) / radius), real((bounds[2] > bounds[1]) / radius)
    for i in range(count):
        x, y, nx, ny, offset = (
            points[0, i],
            points[1, i],
            points[2, i],
            points[3, i],
            work.offset[i],
        )
        tukey = max(real(1) - offset * offset * real(1 / (cutoff * cutoff)), real(0))
        work.weight[i] = points[4, i] * work.likeness[i] * tukey * tukey
        rows[0, i], rows[1, i], rows[4, i] = nx, ny, offset
        rows[2, i], rows[3, i] = turns * (nx * y - ny * x), grows * (nx * x + ny * y)
    for j in range(4):
        for k in range(j, 5):
            total = real(0)
            for i in range(count):
                total += work.weight[i] * rows[j, i] * rows[k, i]
            system[j, k] = total
        for k in range(j):
            system[j, k] = system[k, j]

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
        system[j, 4] = clip(system[j, 4] / system[j, j], -1.0 * REACH, 1.0 * REACH)
    return system[0, 4], system[1, 4], system[2, 4], system[3, 4]


def glance(image: Image, factor: float, floor: float, points: Floats, poses: Floats) -> Floats:
    """Rough scores for many poses, from the gradient at the pixel under each point."""
    scores = np.zeros(len(poses))
    _glance(image, factor, floor, points, poses, scores)
    return scores


@kernel
def _glance(
    image: Image, factor: float, floor: float, points: Floats, poses: Floats, scores: Floats
) -> None:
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
                scores[k] += ramp(along / length, ASKEW, 1.0, np.float64) / len(points)
