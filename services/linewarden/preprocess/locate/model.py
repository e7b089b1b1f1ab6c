"""A template prepared for one band of scales, and the search for it from coarse to fine."""

import math
from dataclasses import dataclass

import numpy as np

from linewarden.preprocess.locate import coarse
from linewarden.preprocess.locate.edges import Edges, Template, find_edges, spread
from linewarden.preprocess.locate.fit import fit, glance, probe
from linewarden.preprocess.locate.poses import REST, Floats, compose, distinct, relative, wrap
from linewarden.preprocess.locate.pyramid import Pyramid
from linewarden.preprocess.locate.symmetry import ALIKE, folded_symmetry, round_symmetry

COARSE_SIZE = 22, 40  # pixels across a small part and a large one, in the coarse search
SCORE_SIZE = 200  # at most, where a match is scored; so the tolerance is about 1% of the part
SLACK = 0.75  # of the least score, asked of a candidate before it is scored in earnest
BEHIND = 0.25  # a candidate that trails the wanted ones by this much is dropped
UNLIKE = 0.6  # a stage that scores less than this share of the coarser ones may not move the pose
TRACK = np.array([4.0, 2.5])
POLISH = np.array([2.0, 1.2, 0.8, 0.8])


@dataclass(frozen=True)
class Stage:
    factor: float  # by which the scene is reduced
    edges: Edges
    points: Floats

    def fit(
        self, scene: Pyramid, poses: Floats, bounds: Floats, cutoffs: Floats, hopeless: float = 0.0
    ) -> Floats:
        image, floor = scene.at(self.factor), self.edges.floor
        return fit(image, self.factor, floor, self.points, poses, bounds, cutoffs, hopeless)


def coarse_factor(size: float) -> float:
    return min(1.0, float(np.clip(size / 7, *COARSE_SIZE)) / size)


def make_stages(template: Template, pivot: Floats, size: float, scale: float) -> list[Stage]:
    """Stages from coarse to fine, leaving out any at which the template has no edges."""
    top = coarse_factor(size * scale)
    factors = [top] + [0.5**level for level in range(30, -1, -1) if 0.5**level > 1.3 * top]
    stages: list[Stage] = []
    for factor in factors if factors[-1] == 1 else [*factors, 1.0]:
        if edges := find_edges(template, factor * scale, pivot):
            count = int(np.clip(2.5 * size * scale * factor, 96, 400)) if stages else coarse.POINTS
            stages.append(Stage(factor, edges, spread(edges.points, edges.trust, count)))
    if len(stages) == 1:
        edges = stages[0].edges
        stages.append(Stage(stages[0].factor, edges, spread(edges.points, edges.trust, 200)))
    return stages


class Model:
    def __init__(
        self, stages: list[Stage], size: float, max_angle: float, scale: tuple[float, float]
    ) -> None:
        count = max(2, sum(stage.factor * size * scale[0] <= SCORE_SIZE for stage in stages))
        self._tracking, self._polishing = stages[:count], stages[count:] or stages[-1:]
        self.judge = self._tracking[-1]
        edges = self.judge.edges
        self._symmetry = round_symmetry(edges) or folded_symmetry(edges, *self._look_alikes())
        if not self._symmetry.has_angle:
            max_angle = 0.0
        self._bounds = np.array([max_angle if max_angle < math.pi else 99.0, *scale])
        span = min(max_angle, self._symmetry.period / 2)
        self._stencils = coarse.make_stencils(stages[0].points, stages[0].factor, span, scale)

    def _look_alikes(self) -> tuple[Floats, Floats]:
        """Poses, relative to the part, at which it fits its own template; and their scores."""
        top = self._tracking[0].edges
        angles = np.radians(np.arange(-180, 180, 4.0))
        poses = np.tile(top.home, (len(angles), 1))
        poses[:, 2] = angles
        bounds = np.array([99.0, 1.0, 1.0])
        for stage in self._tracking:
            edges = stage.edges
            image, factor, cutoffs = edges.image, edges.factor, np.repeat(TRACK, 2)
            scores = fit(image, factor, edges.floor, stage.points, poses, bounds, cutoffs, 0.3)
            keep = distinct(poses, scores, SLACK * ALIKE, 1 / factor)
            poses, scores = poses[keep], scores[keep]
        poses[:, 2] = wrap(poses[:, 2])
        return poses - top.home + REST, scores

    def find(self, scene: Pyramid, min_score: float, limit: int | None) -> tuple[Floats, Floats]:
        """Poses and their scores. One part may be among them several times."""
        top, least = self._tracking[0], SLACK * min_score
        image = scene.at(top.factor)
        if min(image.shape) < 4:
            return np.empty((0, 4)), np.empty(0)
        beam = 128 + (image.size // 50 if limit is None else 32 * limit)
        poses = coarse.search(image, top.factor, top.edges.floor, self._stencils, least, beam)
        scores = np.zeros(len(poses))
        for count, stage in enumerate(self._tracking, 1):
            moved = poses.copy()
            latest = stage.fit(scene, moved, self._bounds, TRACK, least / count)
            poses = np.where((latest >= UNLIKE * scores)[:, None], moved, poses)
            scores += (latest - scores) / count
            beam = max(beam // 4, 12 + 4 * (limit or beam))
            keep = distinct(poses, scores, least, 1 / stage.factor)[:beam]
            if limit == 1 and keep:
                keep = [i for i in keep if scores[i] >= scores[keep[0]] - BEHIND]
            poses, scores, latest = poses[keep], scores[keep], latest[keep]
        if len(self._symmetry.poses) > 1 and self._bounds[0] > 0:
            for i in range(len(poses)):
                poses[i], turned = self._orient(scene, poses[i], latest[i])
                scores[i] += (turned - latest[i]) / len(self._tracking)
        return poses[scores >= min_score], scores[scores >= min_score]

    def _orient(self, scene: Pyramid, pose: Floats, score: float) -> tuple[Floats, float]:
        """The look-alike that the marks favour; without marks, the one that is turned least."""
        judge, marks = self.judge, self._symmetry.marks
        options = compose(pose, self._symmetry.poses)
        options = options[np.abs(options[:, 2]) <= self._bounds[0] + 1e-9]
        merit = -np.abs(options[:, 2])
        if len(marks):
            merit = glance(scene.at(judge.factor), judge.factor, judge.edges.floor, marks, options)
        if not (best := merit.argmax()):
            return pose, score
        turned = options[best : best + 1]
        turned_score = judge.fit(scene, turned, self._bounds, TRACK)[0]
        return (turned[0], turned_score) if turned_score > score - 0.05 else (pose, score)

    def polish(self, scene: Pyramid, pose: Floats) -> Floats:
        poses = pose[None].copy()
        for stage in self._polishing:
            last = stage is self._polishing[-1]
            stage.fit(scene, poses, self._bounds, POLISH if last else POLISH[:1])
        return np.asarray(poses[0])

    def credit(self, scene: Pyramid, pose: Floats) -> Floats:
        """How well the scene bears out each of the points that make a score."""
        judge = self.judge
        return probe(scene.at(judge.factor), judge.factor, judge.edges.floor, judge.points, pose)[1]

    def explains(self, pose: Floats, points: Floats, their_pose: Floats) -> Floats:
        """How well a part at `pose` accounts for each of another match's points."""
        return self.judge.edges.credit(points, relative(their_pose, pose))
