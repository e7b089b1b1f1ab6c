"""Labelled parts, taken through the serving path."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from linewarden.archive.overlay import relative_heat
from linewarden.contract.v1.verdict_pb2 import (
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_OK,
    Verdict,
    ViewResult,
)
from linewarden.evaluation.comparison import Comparer, Comparison
from linewarden.evaluation.parts import judge
from linewarden.evaluation.statistics import PixelCounts
from linewarden.evaluation.truth import Sample
from linewarden.inference.parity import load_proven
from linewarden.inference.runtime import Model
from linewarden.inspector import Inspector
from linewarden.parallel import in_order
from linewarden.recipe.load import Recipe

MIN_CONFIDENCE = 0.001  # down to which curves are drawn, as is usual for mAP

_TIMED = 50  # parts


@dataclass(frozen=True)
class Case:
    """A sample, and what the recipe made of it."""

    sample: Sample
    verdict: Verdict  # without its findings, which may be thousands
    pixel_frames: int  # how many of its frames count towards the pixel AUROC
    boxes: Sequence[Comparison]  # for each frame that has both a detector and true boxes
    classes: Sequence[Comparison]  # one, if the recipe has a classifier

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
    inspector: Inspector  # as it serves
    cases: Sequence[Case]
    times: Sequence[float]  # of verdicts, in milliseconds
    pixel_auroc: float | None
    box_labels: Sequence[str]  # what the indices in the cases' comparisons stand for
    class_labels: Sequence[str]


def view_score(view: ViewResult) -> float:
    """The worst check's score over its threshold. NOT_DECIDABLE ranks above every score."""
    if view.outcome == OUTCOME_NOT_DECIDABLE:
        return math.inf
    return max(check.score / check.threshold for check in view.checks)


def measure(
    recipe: Recipe,
    samples: Sequence[Sample],
    advance: Callable[[], None] = lambda: None,
    load_model: Callable[[Recipe, str], Model] = load_proven,
) -> Measurement:
    """Judge every sample, calling `advance` after each. No picture is kept."""
    models = {name: load_model(recipe, name) for name in recipe.cards}
    inspector = Inspector(recipe, lambda _, name: models[name])
    detect, classify = Comparer(recipe, "detect", samples), Comparer(recipe, "classify", samples)
    ranks = any(detect.applies(each) or classify.applies(each) for each in samples)
    thorough = (
        Inspector(recipe, lambda _, name: models[name], MIN_CONFIDENCE) if ranks else inspector
    )
    real = [sample for sample in samples if not sample.pasted]
    any_masks = any(sample.has_mask(view) for sample in real for view in sample.photos)
    pixels, lock = PixelCounts(), threading.Lock()

    def measure_one(sample: Sample) -> Case:
        verdict, examinations = judge(thorough, sample.part, images=any_masks)
        frames = 0
        for view in verdict.views:
            known = (sample.has_mask(view.name) or sample.good) and any_masks and not sample.pasted
            if known and view.outcome != OUTCOME_NOT_DECIDABLE and examinations[view.name].heat:
                seen = examinations[view.name]
                assert seen.image is not None
                smoothed = {name: own.smoothed() for name, own in seen.heat.items()}
                heat = relative_heat(view, smoothed, seen.image.shape)
                defective = sample.mask(view.name, heat.shape)
                with lock:
                    pixels.add(heat, defective)
                frames += 1
        boxes, classes = (each.compare(sample, verdict) for each in (detect, classify))
        return Case(sample, _without_findings(verdict), frames, boxes, classes)

    cases = []
    for case in in_order(measure_one, samples):
        cases.append(case)
        advance()
    verdicts: Iterable[Verdict] = (case.verdict for case in cases)
    if ranks:  # listing weaker findings takes time that serving does not
        some = samples[:: math.ceil(len(samples) / _TIMED)]
        verdicts = in_order(lambda sample: judge(inspector, sample.part)[0], some)
    times = [verdict.elapsed_ms for verdict in verdicts]
    return Measurement(inspector, cases, times, pixels.auroc(), detect.classes, classify.classes)


def _without_findings(verdict: Verdict) -> Verdict:
    for check in (check for view in verdict.views for check in view.checks):
        check.ClearField("findings")
    return Verdict.FromString(verdict.SerializeToString())  # only a copy gives the memory back
