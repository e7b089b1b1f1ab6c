"""The matcher: a template in, the poses of its instances out."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Image, Pose, share_outside
from linewarden.preprocess.locate.edges import Template, find_edges
from linewarden.preprocess.locate.model import Model
from linewarden.preprocess.locate.overlap import Footprint
from linewarden.preprocess.locate.poses import Floats, place, wrap
from linewarden.preprocess.locate.pyramid import Pyramid, to_grey
from linewarden.preprocess.locate.stages import make_stages

DEFAULT_MIN_SCORE = 0.52
SCALES = 0.1, 10.0
BAND = 1.6  # the widest ratio of scales that one model serves
MAX_OVERLAP = 0.7  # matches that share more of their area are one part
MAX_OUTSIDE = 0.05  # the share of a match's edge points that may lie beyond the scene
NO_EDGES = "The template has no usable edges. Crop it from a sharp photo, with the part's outline."


@dataclass(frozen=True)
class Match:
    pose: Pose
    score: float  # the share of the template's edges that were found, 0 to 1


@dataclass(frozen=True)
class _Candidate:
    model: Model
    pose: Floats
    score: float

    def score_without(self, rivals: list["_Candidate"], scene: Pyramid) -> float:
        """The score that is left once the rivals have taken the edges that they account for."""
        credit = own = self.model.credit(scene, self.pose) + 1e-9
        for rival in rivals:
            own = own * (1 - rival.model.explains(rival.pose, self.model.points, self.pose))
        return self.score * float(own.sum() / credit.sum())

    def lies_within(self, scene: Image) -> bool:
        return share_outside(place(self.pose, self.model.points), scene.shape) <= MAX_OUTSIDE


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
        size = max(math.sqrt(long * max(short, long / 3)), 4)
        bands = max(1, math.ceil(math.log(scale[1] / scale[0], BAND)))
        self._models = []
        for low, high in itertools.pairwise(np.geomspace(*scale, bands + 1).tolist()):
            stages = make_stages(padded, pivot, size, math.sqrt(low * high))
            if not stages:
                raise InputError(f"{NO_EDGES} At scale {low:.2g} it is {size * low:.0f} px across.")
            self._models.append(Model(stages, size, math.radians(max_angle), (low, high)))

        self.outline = self._models[-1].points[:, :2] + pivot
        self._centre = (np.array([grey.shape[::-1]]) - 1) / 2 - pivot
        self._footprint = Footprint(places - pivot)

    def find(
        self, scene: Image, *, min_score: float = DEFAULT_MIN_SCORE, limit: int | None = 1
    ) -> list[Match]:
        """The best `limit` matches, or all of them, best first."""
        if min(scene.shape[:2]) < 4:
            return []
        pyramid = Pyramid(to_grey(scene))
        candidates = [
            _Candidate(model, pose, float(score))
            for model in self._models
            for pose, score in zip(*model.find(pyramid, min_score, limit), strict=True)
        ]
        candidates.sort(key=lambda candidate: -candidate.score)
        distinct = self._distinct(pyramid, candidates, min_score)
        whole = (candidate for candidate in distinct if candidate.lies_within(scene))
        return [self._finish(pyramid, candidate) for candidate in itertools.islice(whole, limit)]

    def _distinct(
        self, scene: Pyramid, candidates: list[_Candidate], min_score: float
    ) -> Iterator[_Candidate]:
        """The candidates that are parts in their own right, given those before them."""
        poses = np.array([candidate.pose for candidate in candidates])
        rivals: list[list[_Candidate]] = [[] for _ in candidates]
        taken = np.zeros(len(candidates), bool)
        for index, candidate in enumerate(candidates):
            if taken[index]:
                continue
            if candidate.model.could_be_luck(scene, candidate.pose, candidate.score):
                continue
            if rivals[index] and candidate.score_without(rivals[index], scene) < min_score:
                continue
            yield candidate
            overlaps = self._footprint.overlaps(candidate.pose, poses)
            taken |= overlaps > MAX_OVERLAP
            for other in np.flatnonzero((overlaps >= 0) & ~taken):
                rivals[other].append(candidate)

    def _finish(self, scene: Pyramid, candidate: _Candidate) -> Match:
        pose = candidate.model.polish(scene, candidate.pose, candidate.score)
        x, y = place(pose, self._centre)[0].tolist()
        return Match(Pose(x, y, math.degrees(wrap(pose[2])), float(pose[3])), candidate.score)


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
