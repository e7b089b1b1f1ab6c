"""The evaluation as one HTML file that needs nothing else."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import cast

import cv2
import jinja2
import numpy as np
import simplejpeg

from linewarden.archive.overlay import (
    BOX_COLOUR,
    HEAT_COLOURS,
    MASK_COLOUR,
    draw_overlay,
    relative_heat,
)
from linewarden.contract.geometry import Image
from linewarden.contract.verdicts import outcome_name
from linewarden.evaluation.histogram import histogram
from linewarden.evaluation.measure import Case, Sample, true_mask, view_score
from linewarden.evaluation.parts import judge
from linewarden.evaluation.summary import Summary, class_table, headlines
from linewarden.inspector import Examination, Inspector
from linewarden.parallel import in_order
from linewarden.preprocess.decode import as_rgb

MAX_CARDS = 12  # in a gallery
_MAX_CLASSES = 50
_PICTURE_SIDE = 640


@dataclass(frozen=True)
class Card:
    case: Case
    name: str
    outcome: str
    view: str
    jpegs: dict[str, str]  # in base64, by caption. A frame that could not be read has none.


@dataclass(frozen=True)
class Gallery:
    title: str
    about: str
    total: int
    cards: list[Card]


def render_report(inspector: Inspector, cases: Sequence[Case], summary: Summary) -> str:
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
        classes=class_table(summary.classes[:_MAX_CLASSES]),
        histogram=histogram(cases),
        galleries=_galleries(inspector, cases),
        heat_colours=HEAT_COLOURS,
        box_colour=BOX_COLOUR,
        mask_colour=MASK_COLOUR,
    )


def _galleries(inspector: Inspector, cases: Sequence[Case]) -> list[Gallery]:
    def gallery(title: str, about: str, members: list[Case], limit: int = MAX_CARDS) -> Gallery:
        cards = in_order(partial(_card, inspector), members[:limit])
        return Gallery(title, about, len(members), list(cards))

    rising = sorted(cases, key=lambda case: case.score)
    undecided = [case for case in rising if math.isinf(case.score)]
    bad = [case for case in rising if not case.sample.good and math.isfinite(case.score)]
    good = [case for case in reversed(rising) if case.sample.good and math.isfinite(case.score)]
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


def _card(inspector: Inspector, case: Case) -> Card:
    """The part is judged again for its picture, which is cheaper than keeping them all."""
    sample = case.sample
    views = list(case.verdict.views)
    if not case.rejected:  # an escape is best seen in a view that shows its defect
        views = [view for view in views if view.name in sample.masks] or views
    view = max(views, key=view_score).name
    seen = judge(inspector, sample.part)[1].get(view)
    pictures = _pictures(sample, seen) if seen else {}
    jpegs = {
        caption: base64.b64encode(simplejpeg.encode_jpeg(picture, quality=80)).decode()
        for caption, picture in pictures.items()
    }
    name = "/".join(PurePath(sample.part.id).parts[-2:])
    return Card(case, name, outcome_name(case.verdict.outcome), view, jpegs)


def _pictures(sample: Sample, seen: Examination) -> dict[str, Image]:
    """The frame under its heat, and a bare close-up of its hottest spot, in the mask if any."""
    if seen.image is None:
        return {}
    # A frame that was not checked may be of the wrong size, and need not fit its mask.
    mask = true_mask(sample, seen.result.name, seen.image.shape) if seen.heat else None
    overlay = draw_overlay(seen.image, seen.result, seen.heat, mask=mask, longer_side=_PICTURE_SIDE)
    if mask is None:
        return {"frame": overlay}
    heat = relative_heat(seen.result, seen.heat, mask.shape)
    hottest = np.unravel_index(
        (np.where(mask, heat, -1) if mask.any() else heat).argmax(), mask.shape
    )
    side = min(*mask.shape, max(mask.shape) // 4 + 1)
    top, left = np.clip(np.subtract(hottest, side // 2), 0, np.subtract(mask.shape, side))
    spot = seen.image[top : top + side, left : left + side]
    close_up = cv2.resize(spot, (min(side, _PICTURE_SIDE),) * 2, interpolation=cv2.INTER_AREA)
    return {"frame": overlay, "close-up": as_rgb(cast(Image, close_up))}
