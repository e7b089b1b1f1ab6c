"""How much ground two matches share."""

import math

import numpy as np

from linewarden.preprocess.locate.jit import kernel
from linewarden.preprocess.locate.poses import Floats

SIDES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
OUTWARDS = np.array([np.cos(SIDES), np.sin(SIDES)])


class Footprint:
    """The 16-sided hull of a model's (n, 2) points."""

    def __init__(self, places: Floats) -> None:
        self.radius = float(np.hypot(*places.T).max())
        limits = (places @ OUTWARDS).max(axis=0) + 0.05 * self.radius
        self._sides = np.vstack([OUTWARDS, limits])
        steps = np.linspace(-self.radius, self.radius, 21)
        grid = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
        self._samples = grid[(grid @ OUTWARDS <= limits).all(axis=1)]

    def overlaps(self, pose: Floats, others: Floats) -> Floats:
        """For each of the others, the share of the smaller footprint that lies in the larger.

        It is -1 for one that is too far off to touch at any angle.
        """
        shares = np.full(len(others), -1.0)
        _overlap(self._sides, self._samples, self.radius, pose, others, shares)
        return shares


@kernel
def _overlap(
    sides: Floats, samples: Floats, radius: float, pose: Floats, others: Floats, shares: Floats
) -> None:
    for k in range(len(others)):
        large, small = (others[k], pose) if others[k, 3] >= pose[3] else (pose, others[k])
        dx, dy = (small[0] - large[0]) / large[3], (small[1] - large[1]) / large[3]
        ratio, turn = small[3] / large[3], small[2] - large[2]
        if math.sqrt(dx * dx + dy * dy) >= radius * (1 + ratio):
            continue
        cos, sin = math.cos(large[2]), math.sin(large[2])
        left, top = cos * dx - sin * dy, sin * dx + cos * dy
        cos, sin = ratio * math.cos(turn), ratio * math.sin(turn)
        shares[k] = 0
        for i in range(len(samples)):
            x = left + cos * samples[i, 0] + sin * samples[i, 1]
            y = top + cos * samples[i, 1] - sin * samples[i, 0]
            inside = True
            for side in range(len(SIDES)):
                inside &= x * sides[0, side] + y * sides[1, side] <= sides[2, side]
            shares[k] += inside / len(samples)
