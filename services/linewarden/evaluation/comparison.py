"""What a detector or a classifier found, beside what is there.

A photo's class is taken as one box over everything, so that both kinds are measured alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linewarden.contract.v1.verdict_pb2 import CheckResult, Finding, Verdict
from linewarden.datasets import names
from linewarden.evaluation.truth import Sample, known_classes
from linewarden.inference.boxes import Detections, iou
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import Kind

MIN_IOU = 0.5

_EVERYTHING = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Comparison:
    view: str
    truth: Detections
    found: Detections  # at the recipe's thresholds, the best first
    ranked: Detections  # with the weaker findings too

    @cached_property
    def pairs(self) -> list[tuple[int | None, int | None]]:
        """(index in truth, index in found), each once. None is a miss or a false finding.

        As in COCO's evaluation, the best findings choose first. What is left may then pair across
        classes.
        """
        overlap = iou(self.found.boxes, self.truth.boxes)
        same_class = self.found.labels[:, None] == self.truth.labels
        free, partner = np.ones(len(self.truth), bool), {}
        for allowed in (same_class, ~same_class):
            for finding in range(len(self.found)):
                offers = overlap[finding] * allowed[finding] * free
                if finding not in partner and offers.max(initial=0) >= MIN_IOU:
                    partner[finding] = int(offers.argmax())
                    free[partner[finding]] = False
        missed = [(int(thing), None) for thing in np.flatnonzero(free)]
        return [*missed, *((partner.get(finding), finding) for finding in range(len(self.found)))]

    @property
    def mistakes(self) -> list[tuple[int | None, int | None]]:
        return [
            (thing, finding)
            for thing, finding in self.pairs
            if thing is None
            or finding is None
            or self.truth.labels[thing] != self.found.labels[finding]
        ]


class Comparer:
    """For a recipe's checks of one kind. Its classes are theirs, then any that only labels have."""

    def __init__(self, recipe: Recipe, kind: Kind, samples: Sequence[Sample]) -> None:
        self._recipe, self._kind = recipe, kind
        self._checks = {
            (view_name, name): check
            for view_name, view in recipe.spec.views.items()
            for name, check in view.checks.items()
            if check.kind == kind
        }
        own = [name for each in self._checks.values() for name in recipe.cards[each.model].classes]
        known = known_classes(recipe)
        self._good = next((name for name in own if known[name]), None)
        self._own = {names.fold(name) for name in own}
        true = {name for sample in samples for name in self._true_names(sample)}
        spelt: dict[str, str] = {}
        for name in (*own, *sorted(true)):
            spelt.setdefault(names.fold(name), name)
        self.classes = list(spelt.values())
        self._index = {key: index for index, key in enumerate(spelt)}

    def applies(self, sample: Sample) -> bool:
        """Pasted defects count in none of these figures."""
        checked = self._views(sample) if self._kind == "detect" else self._checks
        return bool(checked) and not sample.pasted

    def compare(self, sample: Sample, verdict: Verdict) -> list[Comparison]:
        """One for each frame that has boxes drawn, or one for the part's class.

        The verdict lists weaker findings too.
        """
        if not self.applies(sample):
            return []
        results = self._results(verdict)
        if self._kind == "classify":
            # Of several classifiers, the one that likes the part least speaks for it.
            worst = max(self._checks, key=lambda key: _relative_score(results.get(key)))
            truth = self._truth(self._true_names(sample), [_EVERYTHING])
            ranked = self._listed(results.get(worst, CheckResult()).findings)
            ranked = replace(ranked, boxes=np.tile(_EVERYTHING, (len(ranked), 1)))
            return [Comparison(worst[0], truth, ranked[:1], ranked)]
        comparisons = []
        for view in self._views(sample):
            found: list[Finding] = []
            every: list[Finding] = []
            for key in (key for key in results if key[0] == view):
                bar, listed = self._recipe.confidences(self._checks[key]), results[key].findings
                found += (each for each in listed if each.confidence > bar[each.label])
                every += listed
            photo = sample.photos[view]
            truth = self._truth(photo.box_labels, photo.boxes)
            comparisons.append(Comparison(view, truth, self._listed(found), self._listed(every)))
        return comparisons

    def _views(self, sample: Sample) -> list[str]:
        checked = {view for view, _ in self._checks}
        drawn = (view for view, photo in sample.photos.items() if photo.boxes is not None)
        return [view for view in drawn if view in checked]

    def _true_names(self, sample: Sample) -> list[str]:
        if not self.applies(sample):
            return []
        if self._kind == "detect":
            return [name for view in self._views(sample) for name in sample.photos[view].box_labels]
        renamed = sample.good and names.fold(sample.label) not in self._own  # OK, for good
        return [(renamed and self._good) or sample.label]

    def _results(self, verdict: Verdict) -> dict[tuple[str, str], CheckResult]:
        every = {(view.name, each.name): each for view in verdict.views for each in view.checks}
        return {key: result for key, result in every.items() if key in self._checks}

    def _truth(self, labels: Sequence[str], boxes: object) -> Detections:
        indices = np.array([self._index[names.fold(name)] for name in labels], np.intp)
        return Detections(np.array(boxes, float).reshape(-1, 4), np.ones(len(labels)), indices)

    def _listed(self, listed: Sequence[Finding]) -> Detections:
        sides = (each.box for each in listed)
        boxes = [(box.x, box.y, box.x + box.width, box.y + box.height) for box in sides]
        things = self._truth([each.label for each in listed], boxes)
        return replace(things, scores=np.array([each.confidence for each in listed])).best_first()


def _relative_score(result: CheckResult | None) -> float:
    return result.score / result.threshold if result else np.inf
