"""The matcher: a template in, the poses of its instances out."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Image, Pose
from linewarden.preprocess.locate.edges import Template, find_edges
from linewarden.preprocess.locate.fit import Floats, compose
from linewarden.preprocess.locate.model import Model, coarse_factor, make_stages
from linewarden.preprocess.locate.pyramid import Pyramid, to_grey

DEFAULT_MIN_SCORE = 0.55
SCALES = 0.1, 10.0
BAND = 1.6  # the widest ratio of scales that one model serves
MAX_OUTSIDE = 0.1  # the share of a match's edge points that may lie beyond the scene
NO_EDGES = "The template has no usable edges. Crop it from a sharp photo, with the part's outline."


@dataclass(frozen=True)
class Match:
    pose: Pose
    score: float  # the share of the template's edges that were found, 0 to 1


class Matcher:
    """Finds a template turned by up to `max_angle` degrees either way, within a range of scale.

    Only edges where `mask` is not zero are used. One matcher may serve many threads.
    """

    outline: Floats
    """(n, 2): the edge points that are looked for, in template pixels."""

    def __init__(
        self,
        template: Image,
        mask: Image | None = None,
        *,
        max_angle: float = 180.0,
        scale: tuple[float, float] = (1.0, 1.0),
    ) -> None:
        grey = to_grey(template)
        mask = np.ones_like(grey) if mask is None else to_grey(mask)
        _check(grey, mask, max_angle, scale)
        longest = max(grey.shape)
        padded = Template.padded(grey, mask, 4 + longest // 8)
        survey = find_edges(padded, min(1.0, 256 / longest), np.zeros(2))
        survey = survey or find_edges(padded, 1.0, np.zeros(2))
        if survey is None:
            raise InputError(NO_EDGES)

        places = survey.points[:, :2]
        pivot = np.average(places, axis=0, weights=survey.trust)
        short, long = sorted(cv2.minAreaRect(places.astype(np.float32))[1])
        size = max(math.sqrt(long * max(short, long / 8)), 4)
        bands = max(1, math.ceil(math.log(scale[1] / scale[0], BAND)))
        self._models = []
        for low, high in itertools.pairwise(np.geomspace(*scale, bands + 1).tolist()):
            stages = make_stages(padded, pivot, size, math.sqrt(low * high))
            if not stages:
                raise InputError(f"{NO_EDGES} At scale {low:.2g} it is {size * low:.0f} px across.")
            self._models.append(Model(stages, size, math.radians(max_angle), (low, high)))

        self.outline = self._models[-1].judge.points[:, :2] + pivot
        self._centre = np.array([[*((np.array(grey.shape[::-1]) - 1) / 2 - pivot), 0.0, 1.0]])
        self._size, self._length = size, long

    def find(
        self, scene: Image, *, min_score: float = DEFAULT_MIN_SCORE, limit: int | None = 1
    ) -> list[Match]:
        """The best `limit` matches, or all of them, best first."""
        if min(scene.shape[:2]) < 4:
            return []
        pyramid = Pyramid(to_grey(scene))
        candidates = [
            (float(score), model, pose)
            for model in self._models
            for pose, score in zip(*model.find(pyramid, min_score, limit), strict=True)
        ]
        matches: list[Match] = []
        taken: list[tuple[Model, Floats]] = []
        for score, model, pose in sorted(candidates, key=lambda candidate: -candidate[0]):
            if len(matches) == limit:
                break
            if self._own_score(pyramid, model, pose, score, taken) < min_score:
                continue
            taken.append((model, pose))
            if _share_outside(model.judge.points, pose, scene.shape) <= MAX_OUTSIDE:
                x, y, angle, scale = compose(model.polish(pyramid, pose), self._centre)[0].tolist()
                matches.append(Match(Pose(x, y, math.degrees(angle), scale), score))
        return matches

    def _own_score(
        self,
        scene: Pyramid,
        model: Model,
        pose: Floats,
        score: float,
        taken: list[tuple[Model, Floats]],
    ) -> float:
        """A candidate's score without the edges that belong to better matches."""
        credit = None
        for rival, place in taken:
            distance = math.hypot(place[0] - pose[0], place[1] - pose[1]) / max(place[3], pose[3])
            if distance < 0.1 * self._size:
                return -1.0
            if distance < 1.5 * self._length:
                credit = model.credit(scene, pose) if credit is None else credit
                credit = credit * (1 - rival.explains(place, model.judge.points, pose))
        return score if credit is None else float(credit.mean())


def _share_outside(points: Floats, pose: Floats, shape: tuple[int, ...]) -> float:
    x, y = compose(pose, points).T[:2]
    return float(np.mean((x < -1) | (y < -1) | (x > shape[1]) | (y > shape[0])))


def _check(grey: Image, mask: Image, max_angle: float, scale: tuple[float, float]) -> None:
    if not 0 <= max_angle <= 180:
        raise InputError(f"The largest angle must be from 0 to 180 degrees, not {max_angle:g}.")
    if not SCALES[0] <= scale[0] <= scale[1] <= SCALES[1]:
        raise InputError(
            f"The range of scale must rise, within {SCALES[0]:g} to {SCALES[1]:g}; "
            f"{scale[0]:g} to {scale[1]:g} does not."
        )
    if mask.shape != grey.shape:
        raise InputError(
            f"The mask is {mask.shape[1]}x{mask.shape[0]} px, "
            f"but the template is {grey.shape[1]}x{grey.shape[0]}."
        )
    if min(grey.shape) < 4:
        raise InputError(NO_EDGES)
