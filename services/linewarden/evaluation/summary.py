"""A measurement as figures. Their names are the keys of `evaluate --json`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, Cause
from linewarden.evaluation.measure import Case, Measurement
from linewarden.evaluation.parts import as_text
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
class Summary:
    """A figure is None if the data cannot give it."""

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


@dataclass(frozen=True)
class Headline:
    """A figure in words, the same in the terminal and the report."""

    name: str
    value: str
    note: str


def summarise(recipe: Recipe, split: Path, measurement: Measurement) -> Summary:
    cases = measurement.cases
    good = [case.score for case in cases if case.sample.good]
    bad = [case.score for case in cases if not case.sample.good]
    escapes = [case.sample.part.id for case in cases if case.wrong and not case.sample.good]
    false_rejects = [case.sample.part.id for case in cases if case.wrong and case.sample.good]
    causes = Counter(Cause.Name(case.verdict.cause) for case in _not_decidable(cases))
    median, p95 = np.percentile([case.verdict.elapsed_ms for case in cases], [50, 95]).round(3)
    return Summary(
        recipe=recipe.spec.name,
        recipe_version=recipe.version,
        data=as_text(split),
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
    )


def by_class(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases of each class, good classes first."""
    classes = defaultdict(list)
    for case in cases:
        classes[not case.sample.good, case.sample.label].append(case)
    return [classes[key] for key in sorted(classes)]


def headlines(summary: Summary) -> list[Headline]:
    def errors(name: str, count: int, total: int, kind: str, span: Interval | None) -> Headline:
        if span is None:
            return Headline(name, "n/a", f"no {kind} parts")
        note = f"{count / total:.1%} of {kind} parts (95%: {span[0]:.1%} to {span[1]:.1%})"
        return Headline(name, f"{count} of {total}", note)

    s = summary
    image = "n/a", "needs both good and bad parts"
    if s.image_auroc_interval:
        image = f"{s.image_auroc:.4f}", "95%: {:.3f} to {:.3f}".format(*s.image_auroc_interval)
    pixel = "n/a", "needs masks of the defects"
    if s.pixel_auroc is not None:
        pixel = f"{s.pixel_auroc:.4f}", f"over {s.pixel_frames} frames"
    causes = ", ".join(
        f"{count} {cause.removeprefix('CAUSE_').replace('_', ' ').lower()}"
        for cause, count in s.not_decidable_by_cause.items()
    )
    return [
        errors("Escapes", s.escapes, s.bad_parts, "bad", s.escape_rate_interval),
        errors(
            "False rejects", s.false_rejects, s.good_parts, "good", s.false_reject_rate_interval
        ),
        Headline("Not decidable", str(s.not_decidable), causes and f"counted as rejects: {causes}"),
        Headline("Image AUROC", *image),
        Headline("Pixel AUROC", *pixel),
        Headline(
            "Time per part", f"{s.ms_per_part:.1f} ms", f"median (p95: {s.ms_per_part_p95:.1f} ms)"
        ),
    ]


def class_table(classes: Sequence[ClassFigures]) -> list[tuple[str, ...]]:
    """Rows of text, the headings first."""
    rows: list[tuple[str, ...]] = [("Class", "Parts", "Rejects", "Wrong", "95% interval", "AUROC")]
    for each in classes:
        rows.append(
            (
                each.label,
                str(each.parts),
                str(each.rejects),
                f"{each.errors} ({each.error_rate:.1%})",
                "{:.1%} to {:.1%}".format(*each.error_rate_interval),
                "" if each.image_auroc is None else f"{each.image_auroc:.4f}",
            )
        )
    return rows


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
