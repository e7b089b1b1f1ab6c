"""What an exported detector or classifier makes of held-out photos, by the path that serves it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import invert
from linewarden.inference.boxes import Boxes, Detections, Floats, clip, iou, map_boxes
from linewarden.inference.classify import classify_crop
from linewarden.inference.detect import propose
from linewarden.inference.runtime import Model
from linewarden.parallel import in_order
from linewarden.preprocess.crop import Crop
from linewarden.recipe.card import InputSpec, Suppression
from linewarden.training.job import Sample
from linewarden.training.photos import Photo

_CONFIDENCES = np.arange(2, 96) / 100  # those that are tried
_USUAL_CONFIDENCE = 0.3  # at which a list of candidates counts as full, until one is chosen
_MATCH = 0.5  # IoU
_FEW_BOXES = 20  # a class with fewer takes the confidence that is best over all classes


@dataclass(frozen=True)
class Validation:
    scores: dict[Photo, float]  # as its check would score each, with one threshold for all defects
    # For every finding:
    confidences: Floats
    labels: NDArray[np.intp]
    correct: NDArray[np.bool_]
    labelled: NDArray[np.intp]  # how many there are to find, by class
    balanced: float = 0.5  # the threshold that weighs a miss and a false alarm alike
    best_f1: tuple[float, ...] = ()  # the same for each class of a detector

    def tally(self, label: int, confidence: float) -> tuple[int, int, int]:
        """Labelled, found and false."""
        correct = self.correct[(self.labels == label) & (self.confidences > confidence)]
        return int(self.labelled[label]), int(correct.sum()), int((~correct).sum())


def validate_classifier(
    model: Model, spec: InputSpec, samples: Sequence[Sample], defect: NDArray[np.bool_]
) -> Validation:
    def classify(sample: Sample) -> Floats:
        return classify_crop(model, sample.photo.load(), sample.photo.crop(spec), len(defect))

    probabilities = np.stack(list(in_order(classify, samples)))
    top, truth = probabilities.argmax(axis=1), np.concatenate([each.labels for each in samples])
    scores = probabilities[:, defect].sum(axis=1).tolist()
    return Validation(
        dict(zip((each.photo for each in samples), scores, strict=True)),
        np.ones(len(top)),  # a top class is listed whatever the threshold
        top,
        top == truth,
        np.bincount(truth, minlength=len(defect)),
    )


def validate_detector(
    model: Model,
    spec: InputSpec,
    suppression: Suppression,
    samples: Sequence[Sample],
    defect: NDArray[np.bool_],
) -> Validation:
    def detect(sample: Sample) -> tuple[float, Detections, NDArray[np.bool_]]:
        crop = sample.photo.crop(spec)
        proposals = propose(model, sample.photo.load(), crop, len(defect), _USUAL_CONFIDENCE)
        every = proposals.candidates()
        found = proposals.detections(suppression, np.full(len(defect), _CONFIDENCES[0]))
        score = float(every.scores[defect[every.labels]].max(initial=0))
        return score, found, match(found, crop_boxes(sample, crop), sample.labels)

    scores, found, matches = zip(*in_order(detect, samples), strict=True)
    confidences = np.concatenate([each.scores for each in found])
    labels, correct = np.concatenate([each.labels for each in found]), np.concatenate(matches)
    labelled = np.bincount(np.concatenate([each.labels for each in samples]), minlength=len(defect))

    def best_for(classes: NDArray[np.bool_]) -> float:
        own = classes[labels]
        return best_confidence(confidences[own], correct[own], int(labelled[classes].sum()))

    overall = best_for(np.ones_like(defect))
    return Validation(
        dict(zip((each.photo for each in samples), scores, strict=True)),
        confidences,
        labels,
        correct,
        labelled,
        balanced=best_for(defect) if labelled[defect].any() else overall,
        best_f1=tuple(
            best_for(alone) if count >= _FEW_BOXES else overall
            for alone, count in zip(np.eye(len(defect), dtype=bool), labelled, strict=True)
        ),
    )


def crop_boxes(sample: Sample, crop: Crop) -> Boxes:
    """What the crop shows of a photo's labelled boxes, in its own pixels."""
    boxes = map_boxes(invert(crop.to_frame), sample.boxes.astype(np.float64))
    return clip(boxes, np.array([0.0, 0, crop.width, crop.height]))


def match(found: Detections, boxes: Boxes, labels: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which findings are correct. They come best first, and each claims one labelled box."""
    overlap = iou(found.boxes, boxes) * (found.labels[:, None] == labels)
    correct = np.zeros(len(found), bool)
    for index in np.flatnonzero((overlap >= _MATCH).any(axis=1)):
        nearest = overlap[index].argmax()
        if overlap[index, nearest] >= _MATCH:
            correct[index], overlap[:, nearest] = True, 0
    return correct


def best_confidence(confidences: Floats, correct: NDArray[np.bool_], labelled: int) -> float:
    """The middle of those with about the best F1, since its very peak is an accident."""
    listed = confidences > _CONFIDENCES[:, None]
    f1 = 2 * (listed & correct).sum(axis=1) / np.maximum(listed.sum(axis=1) + labelled, 1)
    near_best = _CONFIDENCES[f1 >= 0.99 * f1.max()]
    return float(near_best[(len(near_best) - 1) // 2])
