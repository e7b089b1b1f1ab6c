"""The evaluation as one HTML file that needs nothing else."""

import base64
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

import jinja2
import simplejpeg

from linewarden.archive.overlay import BOX_COLOUR, HEAT_COLOURS, MASK_COLOUR
from linewarden.contract.verdicts import outcome_name
from linewarden.evaluation.comparison import Comparison
from linewarden.evaluation.histogram import histogram
from linewarden.evaluation.measure import Case, Measurement, view_score
from linewarden.evaluation.parts import examine
from linewarden.evaluation.pictures import draw_case
from linewarden.evaluation.summary import Summary
from linewarden.evaluation.words import headlines, tables
from linewarden.parallel import in_order

MAX_CARDS = 12  # in a gallery
_MAX_ROWS = 50  # of a table, of curves and of problems


@dataclass(frozen=True)
class Card:
    case: Case
    name: str
    outcome: str
    view: str
    mistakes: str  # of its detectors and classifiers
    jpegs: dict[str, str]  # in base64, by caption. A frame that could not be read has none.


@dataclass(frozen=True)
class Gallery:
    title: str
    about: str
    total: int
    cards: list[Card]


def render_report(measurement: Measurement, summary: Summary) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("linewarden.evaluation", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        summary=summary,
        headlines=headlines(summary),
        tables=tables(summary),
        max_rows=_MAX_ROWS,
        histogram=histogram(measurement.cases),
        galleries=_galleries(measurement),
        kinds={check.kind for _, check in measurement.inspector.recipe.spec.checks()},
        heat_colours=HEAT_COLOURS,
        box_colour=BOX_COLOUR,
        mask_colour=MASK_COLOUR,
    )


def _galleries(measurement: Measurement) -> list[Gallery]:
    def gallery(title: str, about: str, members: list[Case], limit: int = MAX_CARDS) -> Gallery:
        cards = in_order(partial(_card, measurement), members[:limit])
        return Gallery(title, about, len(members), list(cards))

    every = sorted(measurement.cases, key=lambda case: case.score)
    rising = [case for case in every if not case.sample.pasted]
    undecided = [case for case in rising if math.isinf(case.score)]
    bad = [case for case in rising if not case.sample.good and math.isfinite(case.score)]
    good = [case for case in reversed(rising) if case.sample.good and math.isfinite(case.score)]
    confused = [case for case in bad + good if not case.wrong and _count_mistakes(case)]
    galleries = [
        gallery(
            "Escapes",
            "Bad parts that passed, lowest score first.",
            [case for case in bad if case.wrong],
        ),
        gallery(
            "False rejects",
            "Good parts that scored over the threshold, highest first.",
            [case for case in good if case.wrong],
        ),
        gallery(
            "Not decidable",
            "Parts that could not be inspected, good ones first. Each is a reject.",
            sorted(undecided, key=lambda case: not case.sample.good),
        ),
        gallery(
            "Wrong findings",
            "The outcome is right, but a class or a box is not. The most mistakes first.",
            sorted(confused, key=_count_mistakes, reverse=True),
        ),
        gallery(
            "Pasted escapes",
            "Pasted defects that passed, lowest score first.",
            [case for case in every if case.sample.pasted and case.wrong],
        ),
        gallery(
            "Closest calls: bad parts",
            "Rightly rejected, nearest the threshold first.",
            [case for case in bad if not case.wrong],
            limit=4,
        ),
        gallery(
            "Closest calls: good parts",
            "Rightly passed, nearest the threshold first.",
            [case for case in good if not case.wrong],
            limit=4,
        ),
    ]
    return [each for each in galleries if each.cards]


def _card(measurement: Measurement, case: Case) -> Card:
    """One view is examined again for its picture, which is cheaper than keeping them all."""
    sample, inspector = case.sample, measurement.inspector
    views = list(case.verdict.views)
    if not (case.rejected and case.wrong) and math.isfinite(case.score):
        telling = {each.view for each in case.boxes if each.mistakes}
        if not case.rejected:  # an escape is best seen in a view that shows its defect
            telling |= {*filter(sample.has_mask, sample.photos)}
        views = [view for view in views if view.name in telling] or views
    view = max(views, key=view_score).name
    seen = examine(inspector, sample.part, view) if view in sample.part.files else None
    pictures = draw_case(case, seen, inspector.recipe.spec.views[view]) if seen else {}
    jpegs = {
        caption: base64.b64encode(simplejpeg.encode_jpeg(picture, quality=80)).decode()
        for caption, picture in pictures.items()
    }
    counts = Counter(_mistakes(case.boxes, measurement.box_labels))
    mistakes = [f"{count} {words}" for words, count in counts.most_common(4)]
    mistakes += _mistakes(case.classes, measurement.class_labels)
    name = "/".join(PurePath(sample.part.id).parts[-2:])
    return Card(case, name, outcome_name(case.verdict.outcome), view, ", ".join(mistakes), jpegs)


def _mistakes(comparisons: Sequence[Comparison], labels: Sequence[str]) -> Iterator[str]:
    for each in comparisons:
        for thing, finding in each.mistakes:
            true = None if thing is None else labels[each.truth.labels[thing]]
            found = None if finding is None else labels[each.found.labels[finding]]
            if true and found:
                yield f"{true} taken for {found}"
            else:
                yield f"{true} missed" if true else f"false {found}"


def _count_mistakes(case: Case) -> int:
    return sum(len(each.mistakes) for each in (*case.boxes, *case.classes))
