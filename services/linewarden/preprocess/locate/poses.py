"""Poses as the search holds them: rows of x, y, angle in radians, and scale.

x and y are those of the model's pivot, the centre of its edges, about which it turns.
"""

import math
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Angles = TypeVar("Angles", float, Floats)

REST = np.array([0.0, 0.0, 0.0, 1.0])


def place(pose: Floats, points: Floats) -> Floats:
    """Where a model's points lie when it has this pose, as (n, 2)."""
    x, y, angle, scale = pose.tolist()
    cos, sin = scale * math.cos(angle), scale * math.sin(angle)
    return np.asarray(points[:, :2] @ np.array([[cos, -sin], [sin, cos]]) + (x, y))


def compose(pose: Floats, inner: Floats) -> Floats:
    """Where (k, 4) poses relative to a model lie, when the model has `pose`."""
    return np.column_stack([place(pose, inner), wrap(pose[2] + inner[:, 2]), pose[3] * inner[:, 3]])


def nudged(poses: Floats, step: float) -> Floats:
    """Each pose moved both ways along both of its own axes."""
    moved = []
    for x, y, angle, scale in poses.tolist():
        cos, sin = step * scale * math.cos(angle), step * scale * math.sin(angle)
        steps = (cos, -sin), (-cos, sin), (sin, cos), (-sin, -cos)
        moved += [(x + right, y + down, angle, scale) for right, down in steps]
    return np.array(moved).reshape(-1, 4)


def relative(pose: Floats, base: Floats) -> Floats:
    """`pose` as seen from a model that lies at `base`."""
    x, y, angle, _ = (pose - base).tolist()
    cos, sin = math.cos(base[2]) / base[3], math.sin(base[2]) / base[3]
    return np.array([cos * x - sin * y, sin * x + cos * y, angle, pose[3] / base[3]])


def wrap(angles: Angles) -> Angles:
    return math.pi - (math.pi - angles) % math.tau


def distinct(poses: Floats, scores: Floats, least: float, pixel: float) -> NDArray[np.intp]:
    """The indices of poses that score `least` and have not run into a better one, best first."""
    order = (-scores).argsort(kind="stable")[: np.count_nonzero(scores >= least)]
    if len(order) < 2:
        return order
    cells = np.rint(poses[order, :3] / (2 * pixel, 2 * pixel, math.radians(3))).tolist()
    firsts: dict[tuple[float, ...], int] = {}
    for cell, index in zip(cells, order.tolist(), strict=True):
        firsts.setdefault(tuple(cell), index)
    return np.array(list(firsts.values()))
