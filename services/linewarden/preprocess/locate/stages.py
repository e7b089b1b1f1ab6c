"""The resolutions at which a model is fitted, from coarse to fine."""

import math
from dataclasses import dataclass

import numpy as np

from linewarden.preprocess.locate import coarse
from linewarden.preprocess.locate.edges import Edges, Template, find_edges, spread
from linewarden.preprocess.locate.fit import fit
from linewarden.preprocess.locate.poses import Floats
from linewarden.preprocess.locate.probe import MAX_POINTS
from linewarden.preprocess.locate.pyramid import Pyramid

COARSE_SIZE = 22, 40  # pixels across a small part and a large one, in the first stage
MAX_SIDE = 2048  # pixels along a template; finer stages would add cost and little accuracy
POINTS = 96, MAX_POINTS  # the fewest and the most in later stages

# The cutoffs of a fit's steps, in pixels.
TRACK = np.array([4.0, 2.5])
POLISH = np.array([2.0, 1.2, 0.8, 0.8])


@dataclass(frozen=True)
class Stage:
    factor: float  # by which the scene is reduced
    edges: Edges
    points: Floats  # a sample of them

    def fit(
        self, scene: Pyramid, poses: Floats, bounds: Floats, cutoffs: Floats, hopeless: float = 0.0
    ) -> Floats:
        image, floor = scene.at(self.factor), self.edges.floor
        return fit(image, self.factor, floor, self.points, poses, bounds, cutoffs, hopeless)


def make_bounds(max_angle: float, scale: tuple[float, float]) -> Floats:
    """The limits of a fit. One that may take any angle can also cross half a turn."""
    return np.array([max_angle if max_angle < math.pi else 2 * math.tau, *scale], np.float64)


def make_stages(template: Template, pivot: Floats, size: float, scale: float) -> list[Stage]:
    """At least two stages, or none if the template has no edges at this scale."""
    across = size * scale
    top = min(1.0, float(np.clip(across / 7, *COARSE_SIZE)) / across)
    levels = max(0, math.floor(-math.log2(1.3 * top)))
    factors = [top] + [0.5**level for level in range(levels, -1, -1)]
    stages: list[Stage] = []
    for factor in factors:
        if factor * scale * max(template.mask.shape) > MAX_SIDE and stages:
            break
        if edges := find_edges(template, factor * scale, pivot):
            count = int(np.clip(2.5 * across * factor, *POINTS)) if stages else coarse.POINTS
            stages.append(Stage(factor, edges, spread(edges.points, edges.trust, count)))
    return stages * 2 if len(stages) == 1 else stages
