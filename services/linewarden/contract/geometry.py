"""Pixels, poses and the affine maps between them.

x runs right and y down. There are two conventions, and each has its place:

- Points (poses, affine maps) put the centre of the top-left pixel at (0, 0), as OpenCV does.
- Boxes (regions, findings) count whole pixels: `x` is the first column and `width` how many.

Angles are degrees counter-clockwise as seen on a screen.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[np.uint8]
"""(height, width) grey or (height, width, 3) RGB. Never BGR."""

Affine: TypeAlias = NDArray[np.float64]
"""A 3x3 matrix that maps the point (x, y, 1). Compose with `@`."""


@dataclass(frozen=True)
class Pose:
    """Where a template lies in a frame: its centre, and how it is turned and scaled about it."""

    x: float
    y: float
    angle: float = 0.0
    scale: float = 1.0

    def affine(self, template_shape: tuple[int, ...]) -> Affine:
        """The map from the pixels of a template of this (height, width) to the frame's."""
        cos = self.scale * math.cos(math.radians(self.angle))
        sin = self.scale * math.sin(math.radians(self.angle))
        turn = np.array([[cos, sin, self.x], [-sin, cos, self.y], [0.0, 0.0, 1.0]])
        to_centre = translation((1 - template_shape[1]) / 2, (1 - template_shape[0]) / 2)
        return np.asarray(turn @ to_centre, np.float64)


def translation(x: float, y: float) -> Affine:
    return np.array([[1.0, 0.0, x], [0.0, 1.0, y], [0.0, 0.0, 1.0]])


def scaling(x: float, y: float) -> Affine:
    """The map from an image to its copy resized by these factors, outer edges kept together."""
    return np.array([[x, 0.0, (x - 1) / 2], [0.0, y, (y - 1) / 2], [0.0, 0.0, 1.0]])


def invert(affine: Affine) -> Affine:
    return np.asarray(np.linalg.inv(affine), np.float64)


def transform(affine: Affine, points: NDArray[np.floating]) -> NDArray[np.float64]:
    """Map (n, 2) points."""
    return np.asarray(points @ affine[:2, :2].T + affine[:2, 2], np.float64)


def share_outside(points: NDArray[np.float64], frame_shape: tuple[int, ...]) -> float:
    """The share of (n, 2) points that lie beyond a frame's edge."""
    x, y = points.T
    outside = (np.minimum(x, y) < -1) | (x > frame_shape[1]) | (y > frame_shape[0])
    return int(np.count_nonzero(outside)) / len(points)
