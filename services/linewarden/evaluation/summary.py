"""A measurement as figures. Their names are the keys of `evaluate --json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, Cause
from linewarden.datasets import EvaluationSet, list_problems
from linewarden.datasets.files import as_text
from linewarden.evaluation.classes import (
    Classification,
    Detection,
    score_classification,
    score_detection,
)
from linewarden.evaluation.measure import Case, Measurement
from linewarden.evaluation.statistics import Interval, auroc, auroc_interval, rate_interval
from linewarden.recipe.load import Recipe


@dataclass(frozen=True)
class ClassFigures:
    label: str
    good: bool
    parts: int
    rejects: int
    not_decidable: int
    errors: int  # false rejects of a good class, and escapes of any other
    error_rate: float
    error_rate_interval: Interval
    image_auroc: float | None  # against all good parts


@dataclass(frozen=True)
class Pasted:
    """Of defects that were pasted on good parts."""

    parts: int
    escapes: int
    escape_rate: float
    escape_rate_interval: Interval
    image_auroc: float | None  # against all good parts
    classes: list[ClassFigures]
    escape_ids: list[str]


@dataclass(frozen=True)
class Summary:
    """A figure is None if the data cannot give it. Pasted defects count only in `pasted`."""

    recipe: str
    recipe_version: str
    data: str
    parts: int
    good_parts: int
    bad_parts: int
    image_auroc: float | None
    image_auroc_interval: Interval | None
    pixel_auroc: float | None
    pixel_frames: int
    escapes: int
    escape_rate: float | None
    escape_rate_interval: Interval | None
    false_rejects: int
    false_reject_rate: float | None
    false_reject_rate_interval: Interval | None
    false_reject_budget: float
    not_decidable: int
    not_decidable_by_cause: dict[str, int]
    ms_per_part: float  # the median
    ms_per_part_p95: float
    classes: list[ClassFigures]
    escape_ids: list[str]
    false_reject_ids: list[str]
    detection: Detection | None
    classification: Classification | None
    pasted: Pasted | None
    problems: list[str]


def summarise(recipe: Recipe, labelled: EvaluationSet, measurement: Measurement) -> Summary:
    cases = [case for case in measurement.cases if not case.sample.pasted]
    pasted = [case for case in measurement.cases if case.sample.pasted]
    boxes = [each for case in cases for each in case.boxes]
    classes = [each for case in cases for each in case.classes]
    good = [case.score for case in cases if case.sample.good]
    bad = [case.score for case in cases if not case.sample.good]
    escapes = [case.sample.part.id for case in cases if case.wrong and not case.sample.good]
    false_rejects = [case.sample.part.id for case in cases if case.wrong and case.sample.good]
    causes = Counter(Cause.Name(case.verdict.cause) for case in _not_decidable(cases))
    median, p95 = np.percentile(measurement.times, [50, 95]).round(3)
    return Summary(
        recipe=recipe.spec.name,
        recipe_version=recipe.version,
        data=as_text(labelled.source),
        parts=len(cases),
        good_parts=len(good),
        bad_parts=len(bad),
        image_auroc=auroc(good, bad) if good and bad else None,
        image_auroc_interval=auroc_interval(good, bad) if good and bad else None,
        pixel_auroc=measurement.pixel_auroc,
        pixel_frames=sum(case.pixel_frames for case in cases),
        escapes=len(escapes),
        escape_rate=len(escapes) / len(bad) if bad else None,
        escape_rate_interval=rate_interval(len(escapes), len(bad)) if bad else None,
        false_rejects=len(false_rejects),
        false_reject_rate=len(false_rejects) / len(good) if good else None,
        false_reject_rate_interval=rate_interval(len(false_rejects), len(good)) if good else None,
        false_reject_budget=recipe.spec.false_reject,
        not_decidable=causes.total(),
        not_decidable_by_cause=dict(causes.most_common()),
        ms_per_part=float(median),
        ms_per_part_p95=float(p95),
        classes=[_class_figures(members, good) for members in by_class(cases)],
        escape_ids=escapes,
        false_reject_ids=false_rejects,
        detection=score_detection(boxes, measurement.box_labels) if boxes else None,
        classification=score_classification(classes, measurement.class_labels) if classes else None,
        pasted=_pasted_figures(pasted, good) if pasted else None,
        problems=list_problems(labelled.problems),
    )


def by_class(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases of each class, good classes first."""
    classes = defaultdict(list)
    for case in cases:
        classes[not case.sample.good, case.sample.label].append(case)
    return [classes[key] for key in sorted(classes)]


def _pasted_figures(cases: Sequence[Case], good_scores: Sequence[float]) -> Pasted:
    every = _class_figures(cases, good_scores)
    return Pasted(
        parts=every.parts,
        escapes=every.errors,
        escape_rate=every.error_rate,
        escape_rate_interval=every.error_rate_interval,
        image_auroc=every.image_auroc,
        classes=[_class_figures(members, good_scores) for members in by_class(cases)],
        escape_ids=[case.sample.part.id for case in cases if case.wrong],
    )


def _class_figures(cases: Sequence[Case], good_scores: Sequence[float]) -> ClassFigures:
    sample, errors = cases[0].sample, sum(case.wrong for case in cases)
    scores = [case.score for case in cases]
    return ClassFigures(
        label=sample.label,
        good=sample.good,
        parts=len(cases),
        rejects=sum(case.rejected for case in cases),
        not_decidable=len(_not_decidable(cases)),
        errors=errors,
        error_rate=errors / len(cases),
        error_rate_interval=rate_interval(errors, len(cases)),
        image_auroc=auroc(good_scores, scores) if good_scores and not sample.good else None,
    )


def _not_decidable(cases: Sequence[Case]) -> list[Case]:
    return [case for case in cases if case.verdict.outcome == OUTCOME_NOT_DECIDABLE]
