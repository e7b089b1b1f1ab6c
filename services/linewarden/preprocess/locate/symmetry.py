"""The ways in which a part can be moved and still look much the same.

A search may settle on any of these look-alikes. Only a few points, the marks, tell them apart:
a keyway, a notch, a print inside a round outline.
"""

import math
from dataclasses import dataclass

import numpy as np

from linewarden.preprocess.locate.edges import MIN_POINTS, Edges, spread
from linewarden.preprocess.locate.fit import fit
from linewarden.preprocess.locate.poses import REST, Floats, distinct, wrap
from linewarden.preprocess.locate.stages import TRACK, Stage, make_bounds

ALIKE = 0.6  # the score from which a moved part is a look-alike
SAME = 0.9  # and from which the coarse search need not try both
MARKS = 64
GOLDEN = np.arange(1.0, 12.0, dtype=np.float64) * 2.39996  # turns that share no period


@dataclass(frozen=True)
class Symmetry:
    poses: Floats  # (k, 4), relative to the part, starting with the part at rest
    marks: Floats  # no points if nothing tells the poses apart
    period: float  # radians after which the part repeats; 0 if it is round

    @property
    def is_round(self) -> bool:
        return self.period == 0


def find_symmetry(stages: list[Stage]) -> Symmetry:
    return _round(stages[-1].edges) or _folded(stages)


def _round(edges: Edges) -> Symmetry | None:
    """The symmetry of a part whose edges are mostly circles about one centre."""
    centre = _centre(edges.points)
    trials = _turns(centre, GOLDEN)
    credit = np.mean([edges.credit(edges.points, pose) for pose in trials], axis=0)
    score = np.average(credit, weights=edges.trust)
    if np.average(credit > 0.75, weights=edges.trust) < 0.4:
        return None
    marks = _marks(edges, credit)
    if score >= SAME and not len(marks):
        return Symmetry(REST[None], marks, 0.0)
    radius = np.hypot(*(marks[:, :2] - centre).T).max(initial=0) * edges.factor
    angles = np.linspace(0, math.tau, max(60, round(math.tau * radius)), endpoint=False)
    return Symmetry(_turns(centre, angles), marks, 0.0 if score >= SAME else math.tau)


def _folded(stages: list[Stage]) -> Symmetry:
    """The symmetry of any other part, found by fitting it to its own template from all angles."""
    home = stages[0].edges.home
    poses = home + np.outer(np.radians(np.arange(-180, 180, 4.0)), (0, 0, 1, 0))
    bounds, cutoffs = make_bounds(math.pi, (1, 1)), np.repeat(TRACK, 4)
    for stage in stages:
        edges = stage.edges
        image, factor = edges.image, edges.factor
        scores = fit(image, factor, edges.floor, stage.points, poses, bounds, cutoffs, ALIKE / 2)
        keep = distinct(poses, scores, 0.75 * ALIKE, 1 / factor)
        poses, scores = poses[keep], scores[keep]
    poses += REST - home
    poses[:, 2] = wrap(poses[:, 2])

    # A slight turn of an oval is no repeat: before the first, the part must have looked different.
    halfway = np.array([edges.credit(stage.points, (pose + REST) / 2).mean() for pose in poses])
    turns = np.abs(poses[:, 2])
    first = turns[halfway < scores - 0.05].min(initial=math.tau)
    alike = (turns > 0.9 * first) & (scores >= ALIKE)
    poses, scores, turns = poses[alike], scores[alike], turns[alike]
    if not len(poses):
        return Symmetry(REST[None], edges.points[:0], math.tau)

    # The closest look-alikes are the hardest to tell apart, so they choose the marks.
    closest = poses[scores >= scores.max() - 0.05]
    marks = _marks(edges, np.mean([edges.credit(edges.points, pose) for pose in closest], axis=0))
    period = turns[scores >= SAME].min(initial=math.tau)
    return Symmetry(np.vstack([REST, poses]), marks, float(period))


def _marks(edges: Edges, credit: Floats) -> Floats:
    missed = credit < 0.4
    if edges.trust[missed].sum() < MIN_POINTS / 2:
        return edges.points[:0]
    return spread(edges.points[missed], edges.trust[missed], MARKS)


def _centre(points: Floats) -> Floats:
    """The place that most normals pass through."""
    tangents = np.column_stack([-points[:, 3], points[:, 2]])
    targets = np.sum(tangents * points[:, :2], axis=1)
    weights = np.ones(len(points))
    for _ in range(12):
        weighted = tangents.T * weights
        centre: Floats = np.linalg.solve(weighted @ tangents + 1e-9 * np.eye(2), weighted @ targets)
        miss = np.abs(tangents @ centre - targets)
        weights = 1 / (1 + (miss / (2 * np.quantile(miss, 0.35) + 1e-6)) ** 2) ** 2
    return centre


def _turns(centre: Floats, angles: Floats) -> Floats:
    shift = complex(*centre) * (1 - np.exp(-1j * angles))
    return np.column_stack([shift.real, shift.imag, angles, np.ones(len(angles))])
