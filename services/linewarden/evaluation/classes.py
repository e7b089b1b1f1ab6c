"""How well a detector or a classifier tells its classes. The names are keys of `--json`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linewarden.evaluation.coco import precision_curves
from linewarden.evaluation.comparison import Comparison
from linewarden.evaluation.statistics import Interval, rate_interval


@dataclass(frozen=True)
class Curve:
    """At recalls of 0, 0.01 and so on to 1. Both are 0 past the highest that is reached."""

    precision: list[float]
    confidence: list[float]


@dataclass(frozen=True)
class ClassScores:
    label: str
    true: int  # how many boxes, or parts, have this class
    found: int  # at the recipe's thresholds, rightly or not
    precision: float | None
    recall: float | None
    f1: float | None
    ap50: float | None
    ap50_95: float | None
    curve: Curve | None


@dataclass(frozen=True)
class Detection:
    map50: float | None
    map50_95: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    classes: list[ClassScores]
    # [true class][found class]. The last row and column stand for nothing: false findings, misses.
    confusion: list[list[int]]


@dataclass(frozen=True)
class Classification:
    accuracy: float
    accuracy_interval: Interval
    balanced_accuracy: float  # the mean recall of the classes that are there
    classes: list[ClassScores]
    confusion: list[list[int]]  # as a detector's. In the last column are the parts not decidable


def score_detection(comparisons: Sequence[Comparison], labels: Sequence[str]) -> Detection:
    confusion, classes = _score(comparisons, labels)
    right, true, found = confusion.trace(), confusion[:-1].sum(), confusion[:, :-1].sum()
    return Detection(
        _mean([each.ap50 for each in classes]),
        _mean([each.ap50_95 for each in classes]),
        *_rates(right, true, found),
        classes,
        confusion.tolist(),
    )


def score_classification(
    comparisons: Sequence[Comparison], labels: Sequence[str]
) -> Classification:
    confusion, classes = _score(comparisons, labels)
    right, parts = int(confusion.trace()), len(comparisons)
    balanced = _mean([each.recall for each in classes]) or 0.0
    interval = rate_interval(right, parts)
    return Classification(right / parts, interval, balanced, classes, confusion.tolist())


def _score(
    comparisons: Sequence[Comparison], labels: Sequence[str]
) -> tuple[NDArray[np.int64], list[ClassScores]]:
    confusion = np.zeros((len(labels) + 1,) * 2, np.int64)
    for each in comparisons:
        for thing, finding in each.pairs:
            row = -1 if thing is None else each.truth.labels[thing]
            confusion[row, -1 if finding is None else each.found.labels[finding]] += 1
    classes = []
    for index, label in enumerate(labels):
        true, found = int(confusion[index].sum()), int(confusion[:, index].sum())
        ap50 = ap50_95 = curve = None
        if true:
            precision, confidence = precision_curves(comparisons, index)
            ap50, ap50_95 = float(precision[0].mean()), float(precision.mean())
            curve = Curve(precision[0].round(4).tolist(), confidence[0].round(4).tolist())
        rates = _rates(confusion[index, index], true, found)
        classes.append(ClassScores(label, true, found, *rates, ap50, ap50_95, curve))
    return confusion, classes


def _rates(right: int, true: int, found: int) -> tuple[float | None, float | None, float | None]:
    """Precision, recall and F1."""
    return _share(right, found), _share(right, true), _share(2 * right, true + found)


def _share(count: int, total: int) -> float | None:
    return float(count / total) if total else None


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
