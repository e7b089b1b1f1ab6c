"""Running one check of any kind: its model, then its rules, to a score and findings."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Affine, Image, invert
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED, CheckResult
from linewarden.inference.anomaly import HeatMap, find_anomalies, score_crop
from linewarden.inference.boxes import Boxes, Detections, concatenate, map_boxes, whole_pixels
from linewarden.inference.class_rules import ClassRules
from linewarden.inference.classify import classify_crop, weigh_classes
from linewarden.inference.detect import propose
from linewarden.inference.runtime import Model
from linewarden.preprocess.crop import Crop, plan_crop
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import Region, View

MAX_FINDINGS = 1000


class ReadyCheck:
    """A check with its model loaded. One serves any number of threads."""

    def __init__(
        self, recipe: Recipe, view: View, name: str, model: Model, min_confidence: float | None
    ) -> None:
        self._name, self._model, self._min_confidence = name, model, min_confidence
        self._check = view.checks[name]
        self._card = recipe.cards[self._check.model]
        self._rules = ClassRules.of(self._check, self._card.classes, recipe.threshold(self._check))
        self._min_pixels = np.array(
            [self._check.rule(label).min_pixels(view.mm_per_pixel) for label in self._card.classes]
        )

    def run(self, image: Image, placement: Affine | None) -> tuple[CheckResult, HeatMap | None]:
        """`placement` maps the template to the frame, if the part was located."""
        crop = plan_crop(image.shape, self._check.region, placement, self._card.input)
        from_frame = np.eye(3) if placement is None else invert(placement)
        result = CheckResult(name=self._name, threshold=self._rules.threshold)
        if self._check.kind == "anomaly":
            return result, self._anomaly(result, image, crop, from_frame)
        if self._check.kind == "detect":
            self._detect(result, image, crop, from_frame)
        else:
            self._classify(result, image, crop)
        return result, None

    def _anomaly(
        self, result: CheckResult, image: Image, crop: Crop, from_frame: Affine
    ) -> HeatMap:
        result.score, heat = score_crop(self._model, image, crop)
        if self._check.ignore:
            cells = np.indices(heat.cells.shape, np.float64)[::-1].reshape(2, -1).T
            boxes = map_boxes(from_frame @ heat.to_frame, np.hstack([cells, cells + 1]))
            heat.cells[_within(self._check.ignore, boxes).reshape(heat.cells.shape)] = 0
            result.score = min(result.score, float(heat.cells.max()))
        failed = result.score > result.threshold
        if failed:
            result.findings.extend(find_anomalies(heat, result.threshold, image.shape))
            for finding in result.findings:
                finding.disposition = self._check.disposition
        if (least := self._min_confidence) is not None and least < 1:
            weak = find_anomalies(heat, result.threshold, image.shape, least)
            result.findings.extend(each for each in weak if not failed or each.confidence <= 0.5)
        return heat

    def _classify(self, result: CheckResult, image: Image, crop: Crop) -> None:
        classes = len(self._card.classes)
        probabilities = classify_crop(self._model, image, crop, classes)
        result.score, failing = weigh_classes(probabilities, self._rules)
        listed = failing | (probabilities == probabilities.max())
        if self._min_confidence is not None:
            listed |= probabilities >= self._min_confidence
        whole = np.tile([0.0, 0, crop.width, crop.height], (classes, 1))
        found = Detections(whole, probabilities, np.arange(classes))
        self._list(result, found[listed], failing[listed], crop, image.shape)

    def _detect(self, result: CheckResult, image: Image, crop: Crop, from_frame: Affine) -> None:
        rules, suppression = self._rules, self._card.suppression
        floor = float(rules.confidence[rules.defect | rules.counted].min())
        proposals = propose(self._model, image, crop, len(self._card.classes), floor)
        found = self._heeded(proposals.detections(suppression, rules.confidence), crop, from_frame)
        failing = rules.defect[found.labels]
        # A defect among the listed fails the part whatever else there is, but a count needs all.
        if proposals.unlisted > floor and (rules.counted.any() or not failing.any()):
            raise Undecidable(CAUSE_CHECK_FAILED, "the model saw more things than it can list")
        if failing.any():
            telling = found[failing]
        else:  # how near the part came to failing
            weak = proposals.candidates()
            weak = weak[rules.defect[weak.labels] & (weak.scores <= rules.confidence[weak.labels])]
            telling = self._heeded(weak, crop, from_frame)
        result.score = rules.as_scores(telling.scores, telling.labels).max(initial=0)

        wrong = 0
        for index in np.flatnonzero(rules.counted):
            label = self._card.classes[index]
            result.counts[label] = int(np.sum(found.labels == index))
            wrong += self._check.rule(label).miscount(result.counts[label])
        if wrong:
            result.score = 1 + wrong

        if self._min_confidence is not None:
            # Found apart, so that no weak box can lengthen or join those that decide.
            least = np.minimum(rules.confidence, np.nextafter(self._min_confidence, 0))
            weak = self._heeded(proposals.detections(suppression, least), crop, from_frame)
            found = concatenate([found, weak[weak.scores <= rules.confidence[weak.labels]]])
            failing = np.pad(failing, (0, len(found) - len(failing)))
        self._list(result, found, failing, crop, image.shape)

    def _heeded(self, found: Detections, crop: Crop, from_frame: Affine) -> Detections:
        """Those that are large enough, and in no ignored zone."""
        if self._min_pixels.any():
            pixel = np.linalg.norm(crop.to_frame[:2, :2], axis=0)
            length = ((found.boxes[:, 2:] - found.boxes[:, :2]) * pixel).max(axis=1, initial=0)
            found = found[length >= self._min_pixels[found.labels] - 1e-6]
        if self._check.ignore:
            boxes = map_boxes(from_frame @ crop.to_frame, found.boxes)
            found = found[~_within(self._check.ignore, boxes)]
        return found

    def _list(
        self,
        result: CheckResult,
        found: Detections,
        failing: NDArray[np.bool_],
        crop: Crop,
        frame_shape: tuple[int, ...],
    ) -> None:
        """Add findings, the most confident first."""
        order = np.argsort(-found.scores, kind="stable")
        if len(order) > MAX_FINDINGS:  # the best of each failing class stays, for its disposition
            worth = failing[order].astype(int)
            worth[np.unique(np.where(worth, found.labels[order], -1), return_index=True)[1]] *= 2
            order = order[np.sort(np.argsort(-worth, kind="stable")[:MAX_FINDINGS])]
        boxes = whole_pixels(map_boxes(crop.to_frame, found.boxes[order]), frame_shape)
        for index, box in zip(order.tolist(), boxes, strict=True):
            label = self._card.classes[found.labels[index]]
            asks = self._check.disposition_of(label) if failing[index] else ""
            result.findings.add(
                label=label, confidence=found.scores[index], box=box, disposition=asks
            )


def _within(zones: Sequence[Region], boxes: Boxes) -> NDArray[np.bool_]:
    """Which boxes lie wholly in one zone, to the nearest pixel."""
    edges = np.array([(z.x, z.y, z.x + z.width, z.y + z.height) for z in zones])
    beyond = (boxes[:, None] - edges) * [-1, -1, 1, 1]
    return np.asarray((beyond < 0.5).all(axis=2).any(axis=1))
