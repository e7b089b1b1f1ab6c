"""A template prepared for one band of scales, and the search for it from coarse to fine."""

import math

import numpy as np

from linewarden.preprocess.locate import coarse
from linewarden.preprocess.locate.fit import glance
from linewarden.preprocess.locate.poses import Floats, compose, distinct, nudged, relative
from linewarden.preprocess.locate.probe import probe
from linewarden.preprocess.locate.pyramid import Pyramid
from linewarden.preprocess.locate.stages import POLISH, TRACK, Stage, make_bounds
from linewarden.preprocess.locate.symmetry import find_symmetry

SCORE_SIZE = 200  # pixels across a part, at most, in the finest stage that counts for its score
SLACK = 0.75  # of the least score, asked of a candidate on the way there
BEHIND = 0.25  # when only the best is wanted, a candidate that trails by this much is dropped
UNLIKE = 0.6  # a stage that scores less than this share of the coarser ones may not move the pose
MARKED = 0.3  # the score that the marks need to turn a part
LUCKIEST = math.log(1e8)  # the surprise that one of the poses in a frame gives by chance
NOISE, CERTAIN = 0.25, 0.8  # the mean score on pure noise, and a score that is never put to luck
PIECE = 5  # pixels of edge that agree or disagree together
ROAM = 32  # pixels that a polish may look beyond the part
NUDGE = 2.5  # pixels
ELSEWHERE = np.array([[0, 0, 0.7 * turn, 1.3] for turn in range(1, 9)])


class Model:
    """`size` is the part's, in template pixels, and `max_angle` is in radians."""

    def __init__(
        self, stages: list[Stage], size: float, max_angle: float, scale: tuple[float, float]
    ) -> None:
        count = max(2, sum(stage.factor * size * scale[0] <= SCORE_SIZE for stage in stages))
        self._scoring, self._polishing = stages[:count], stages[count:] or stages[-1:]
        self._judge = self._scoring[-1]
        self.points = self._judge.points
        self._radius = float(np.hypot(*stages[-1].points[:, :2].T).max())
        self._symmetry = find_symmetry(self._scoring)
        self._free, self._upright = make_bounds(max_angle, scale), make_bounds(0, scale)
        span = min(max_angle, self._symmetry.period / 2)
        self._stencils = coarse.make_stencils(stages[0].points, stages[0].factor, span, scale)

    def find(self, scene: Pyramid, min_score: float, limit: int | None) -> tuple[Floats, Floats]:
        """Poses and their scores. One part may be among them several times."""
        top, least = self._scoring[0], SLACK * min_score
        image = scene.at(top.factor)
        if min(image.shape) < 4:
            return np.empty((0, 4)), np.empty(0)
        beam = 128 + (image.size // 50 if limit is None else 32 * limit)
        poses = coarse.search(image, top.factor, top.edges.floor, self._stencils, least, beam)
        # A long part scores much the same some way along itself, so the best get further starts.
        poses = np.concatenate([poses, nudged(poses[: beam // 64], NUDGE / top.factor)])
        bounds = self._upright if self._symmetry.is_round else self._free

        scores = np.zeros(len(poses))  # the mean over the stages so far
        for count, stage in enumerate(self._scoring, 1):
            moved = poses.copy()
            latest = stage.fit(scene, moved, bounds, TRACK, least / count)
            poses = np.where((latest >= UNLIKE * scores)[:, None], moved, poses)
            scores += (latest - scores) / count
            if limit is not None:
                beam = max(beam // 4, 12 + 4 * limit)
            enough = max(least, scores.max(initial=0) - BEHIND) if limit == 1 else least
            keep = distinct(poses, scores, enough, 1 / stage.factor)[:beam]
            poses, scores, latest = poses[keep], scores[keep], latest[keep]

        if len(self._symmetry.poses) > 1:
            for i in range(len(poses)):
                poses[i], turned = self._orient(scene, poses[i], latest[i])
                scores[i] += (turned - latest[i]) / len(self._scoring)
        good = (scores >= min_score) & (scores > 0)
        return poses[good], scores[good]

    def _orient(self, scene: Pyramid, pose: Floats, score: float) -> tuple[Floats, float]:
        """The look-alike that the marks favour; without marks, the one that is turned least."""
        judge, marks = self._judge, self._symmetry.marks
        options = compose(pose, self._symmetry.poses)
        options = options[np.abs(options[:, 2]) <= self._free[0] + 1e-9]
        merit = glance(scene.at(judge.factor), judge.factor, judge.edges.floor, marks, options)
        if merit.max() >= MARKED:
            best = merit.argmax()
        elif self._symmetry.is_round:
            return pose, score
        else:
            best = np.abs(options[:, 2]).argmin()
        turned = options[best : best + 1]
        turned_score = judge.fit(scene, turned, self._free, TRACK)[0]
        return (turned[0], turned_score) if turned_score > score - 0.03 else (pose, score)

    def polish(self, scene: Pyramid, pose: Floats, score: float) -> Floats:
        """The pose to a fraction of a pixel."""
        bounds = self._upright if self._symmetry.is_round and pose[2] == 0 else self._free
        for stage in self._polishing:
            near, left, top = scene, 0, 0
            if stage.factor == 1 and stage is not self._judge:  # no need to smooth the whole frame
                near, left, top = scene.around(pose[0], pose[1], pose[3] * self._radius + ROAM)
            corner = np.array([left, top, 0, 0])
            moved = (pose - corner)[None]
            if stage.fit(near, moved, bounds, POLISH)[0] >= UNLIKE * score:
                pose = moved[0] + corner
        return pose

    def credit(self, scene: Pyramid, pose: Floats) -> Floats:
        """How well the scene bears out each of `points`."""
        judge = self._judge
        return probe(scene.at(judge.factor), judge.factor, judge.edges.floor, self.points, pose)[1]

    def explains(self, pose: Floats, points: Floats, their_pose: Floats) -> Floats:
        """How well a part at `pose` accounts for each of another match's points."""
        return self._judge.edges.credit(points, relative(their_pose, pose))

    def could_be_luck(self, scene: Pyramid, pose: Floats, score: float) -> bool:
        """Whether a model with so few edges may score this well by chance, on ground this busy."""
        pieces = len(self._judge.edges.points) / PIECE
        if score >= CERTAIN or pieces * _surprise(score, NOISE) > LUCKIEST:
            return False
        chance = np.mean([self.credit(scene, wrong) for wrong in compose(pose, ELSEWHERE)])
        return pieces * _surprise(score, float(chance)) < LUCKIEST


def _surprise(score: float, chance: float) -> float:
    """Minus the log of the odds of this score, per piece of edge: the Chernoff bound."""
    chance = min(max(chance, 1e-3), score)
    return score * math.log(score / chance) + (1 - score) * math.log((1 - score) / (1 - chance))
