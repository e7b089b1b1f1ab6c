"""Figures in words and tables, the same in the terminal and the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linewarden.evaluation.classes import Classification, Detection
from linewarden.evaluation.statistics import Interval
from linewarden.evaluation.summary import ClassFigures, Summary

_MAX_CONFUSED = 30  # classes, past which a matrix cannot be read


@dataclass(frozen=True)
class Headline:
    name: str
    value: str
    note: str


@dataclass(frozen=True)
class Table:
    title: str
    about: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    matrix: bool = False  # its cells count the same things, and the diagonal is right


def headlines(summary: Summary) -> Iterator[Headline]:
    s = summary
    yield _errors("Escapes", s.escapes, s.bad_parts, "bad", s.escape_rate_interval)
    yield _errors(
        "False rejects", s.false_rejects, s.good_parts, "good", s.false_reject_rate_interval
    )
    causes = ", ".join(
        f"{count} {cause.removeprefix('CAUSE_').replace('_', ' ').lower()}"
        for cause, count in s.not_decidable_by_cause.items()
    )
    note = causes and f"counted as rejects: {causes}"
    yield Headline("Not decidable", str(s.not_decidable), note)
    if found := s.detection:
        yield Headline("mAP50", _figure(found.map50), f"mAP50-95: {_figure(found.map50_95)}")
        note = f"precision {_figure(found.precision)}, recall {_figure(found.recall)}"
        yield Headline("F1 of boxes", _figure(found.f1), note)
    if told := s.classification:
        note = "95%: {:.3f} to {:.3f}".format(*told.accuracy_interval)
        yield Headline("Accuracy", _figure(told.accuracy), note)
        note = "the mean recall of the classes"
        yield Headline("Balanced accuracy", _figure(told.balanced_accuracy), note)
    by_class = s.detection or s.classification
    if s.image_auroc_interval:
        note = "95%: {:.3f} to {:.3f}".format(*s.image_auroc_interval)
        yield Headline("Image AUROC", f"{s.image_auroc:.4f}", note)
    elif not by_class:
        yield Headline("Image AUROC", "n/a", "needs both good and bad parts")
    if s.pixel_auroc is not None:
        yield Headline("Pixel AUROC", f"{s.pixel_auroc:.4f}", f"over {s.pixel_frames} frames")
    elif not by_class:
        yield Headline("Pixel AUROC", "n/a", "needs masks of the defects")
    if own := s.pasted:
        yield _errors("Pasted escapes", own.escapes, own.parts, "pasted", own.escape_rate_interval)
        if own.image_auroc is not None:
            yield Headline("Pasted AUROC", f"{own.image_auroc:.4f}", "against the good parts")
    note = f"median (p95: {s.ms_per_part_p95:.1f} ms)"
    yield Headline("Time per part", f"{s.ms_per_part:.1f} ms", note)


def tables(summary: Summary) -> Iterator[Table]:
    about = (
        "Wrong means a false reject in a good class, and an escape in any other. AUROC is against "
        "all the good parts."
    )
    if summary.classes:
        yield _parts("Parts", about, summary.classes)
    if summary.pasted:
        about = "They were pasted on good parts, and count in no figure but their own."
        yield _parts("Pasted defects", about, summary.pasted.classes)
    if found := summary.detection:
        about = "Precision, recall and F1 are at the recipe's thresholds, and an IoU of 0.5."
        yield _scores("Boxes", about, found, ("AP50", "AP50-95"))
        yield from _confusion("Confusion of boxes", found, "missed", "nothing")
    if told := summary.classification:
        yield _scores("Classes", "A part is found as its top class.", told, ("AP",))
        yield from _confusion("Confusion of classes", told, "not decidable", None)


def _errors(name: str, count: int, total: int, kind: str, span: Interval | None) -> Headline:
    if span is None:
        return Headline(name, "n/a", f"no {kind} parts")
    note = f"{count / total:.1%} of {kind} parts (95%: {span[0]:.1%} to {span[1]:.1%})"
    return Headline(name, f"{count} of {total}", note)


def _parts(title: str, about: str, classes: Sequence[ClassFigures]) -> Table:
    rows = [
        (
            each.label,
            str(each.parts),
            str(each.rejects),
            f"{each.errors} ({each.error_rate:.1%})",
            "{:.1%} to {:.1%}".format(*each.error_rate_interval),
            "" if each.image_auroc is None else f"{each.image_auroc:.4f}",
        )
        for each in classes
    ]
    headings = "Class", "Parts", "Rejects", "Wrong", "95% interval", "AUROC"
    return Table(title, about, headings, rows)


def _scores(
    title: str, about: str, figures: Detection | Classification, areas: tuple[str, ...]
) -> Table:
    rows = []
    for each in figures.classes:
        rates = each.precision, each.recall, each.f1, *(each.ap50, each.ap50_95)[: len(areas)]
        rows.append((each.label, str(each.true), str(each.found), *map(_figure, rates)))
    headings = "Class", "True", "Found", "Precision", "Recall", "F1", *areas
    return Table(title, about, headings, rows)


def _confusion(
    title: str, figures: Detection | Classification, last_column: str, last_row: str | None
) -> Iterator[Table]:
    labels = [each.label for each in figures.classes]
    if len(labels) <= _MAX_CONFUSED:
        named = zip([*labels, last_row], figures.confusion, strict=True)
        rows = [(label, *map(str, counts)) for label, counts in named if label]
        about = "A row is what is there, and a column what it was found as."
        yield Table(title, about, ("", *labels, last_column), rows, matrix=True)


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
