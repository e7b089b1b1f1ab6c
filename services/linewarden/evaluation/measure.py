"""Labelled parts, taken through the serving path."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.archive.overlay import relative_heat
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import (
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_OK,
    Verdict,
    ViewResult,
)
from linewarden.datasets import Labelled
from linewarden.evaluation.parts import Part, as_text, group_parts, judge
from linewarden.evaluation.statistics import PixelCounts
from linewarden.inspector import Inspector
from linewarden.parallel import in_order
from linewarden.preprocess.decode import read_image


@dataclass(frozen=True)
class Sample:
    """A part, and the truth about it."""

    part: Part
    label: str
    good: bool
    masks: Mapping[str, Path]  # by view


@dataclass(frozen=True)
class Case:
    """A sample, and what the recipe made of it."""

    sample: Sample
    verdict: Verdict
    pixel_frames: int  # how many of its frames count towards the pixel AUROC

    @property
    def score(self) -> float:
        return max(map(view_score, self.verdict.views))

    @property
    def rejected(self) -> bool:
        return self.verdict.outcome != OUTCOME_OK

    @property
    def wrong(self) -> bool:
        """An escape or a false reject."""
        return self.rejected == self.sample.good


@dataclass(frozen=True)
class Measurement:
    cases: Sequence[Case]
    pixel_auroc: float | None


def view_score(view: ViewResult) -> float:
    """The worst check's score over its threshold. NOT_DECIDABLE ranks above every score."""
    if view.outcome == OUTCOME_NOT_DECIDABLE:
        return math.inf
    return max(check.score / check.threshold for check in view.checks)


def group_samples(photos: Sequence[Labelled], views: Sequence[str]) -> list[Sample]:
    by_path = {photo.path: photo for photo in photos}
    samples = []
    for part in group_parts(by_path, views):
        own = {view: by_path[files[0]] for view, files in part.files.items()}
        photo = next(iter(own.values()), None) or by_path[part.strays[0]]
        masks = {view: each.mask for view, each in own.items() if each.mask}
        samples.append(Sample(part, as_text(photo.label), photo.good, masks))
    return samples


def measure(
    inspector: Inspector, samples: Sequence[Sample], advance: Callable[[], None] = lambda: None
) -> Measurement:
    """Judge every sample, calling `advance` after each. No picture is kept."""
    any_masks = any(sample.masks for sample in samples)
    pixels, lock = PixelCounts(), threading.Lock()

    def measure_one(sample: Sample) -> Case:
        verdict, examinations = judge(inspector, sample.part)
        frames = 0
        for view in verdict.views:
            known = view.name in sample.masks or (sample.good and any_masks)
            if known and view.outcome != OUTCOME_NOT_DECIDABLE:
                seen = examinations[view.name]
                assert seen.image is not None
                smoothed = {name: own.smoothed() for name, own in seen.heat.items()}
                heat = relative_heat(view, smoothed, seen.image.shape)
                defective = true_mask(sample, view.name, heat.shape)
                with lock:
                    pixels.add(heat, defective)
                frames += 1
        return Case(sample, verdict, frames)

    cases = []
    for case in in_order(measure_one, samples):
        cases.append(case)
        advance()
    return Measurement(cases, pixels.auroc())


def true_mask(sample: Sample, view: str, frame_shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which of the frame's pixels are marked defective."""
    height, width = frame_shape[:2]
    if view not in sample.masks:
        return np.zeros((height, width), np.bool_)
    mask = np.atleast_3d(read_image(sample.masks[view])).max(axis=2)
    if not math.isclose(mask.shape[1] * height, mask.shape[0] * width, rel_tol=0.01):
        raise InputError(
            f"{sample.masks[view]} is {mask.shape[1]}x{mask.shape[0]}, which is not the shape of "
            f"its photo, {width}x{height}"
        )
    mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    # White on black may have soft edges. Anything dimmer is class numbers or colours.
    return np.asarray(mask > (127 if mask.max() == 255 else 0))
