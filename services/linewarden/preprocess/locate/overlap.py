"""How much ground two matches share."""

import numpy as np
from numpy.typing import NDArray

from linewarden.preprocess.locate.poses import Floats, place, relative

SIDES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
OUTWARDS = np.array([np.cos(SIDES), np.sin(SIDES)])


class Footprint:
    """The 16-sided hull of a model's (n, 2) points."""

    def __init__(self, places: Floats) -> None:
        self.radius = float(np.hypot(*places.T).max())
        self._limits = (places @ OUTWARDS).max(axis=0) + 0.05 * self.radius
        steps = np.linspace(-self.radius, self.radius, 21)
        grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        self._samples = grid[self._holds(grid)]

    def _holds(self, places: Floats) -> NDArray[np.bool_]:
        return np.asarray((places @ OUTWARDS <= self._limits).all(axis=1))

    def overlap(self, pose: Floats, other: Floats) -> float:
        """The share of the smaller of two posed footprints that lies within the larger."""
        larger, smaller = (pose, other) if pose[3] >= other[3] else (other, pose)
        return float(self._holds(place(relative(smaller, larger), self._samples)).mean())
