"""Score histograms on one axis, as numbers for the report's SVG to draw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from linewarden.evaluation.measure import Case
from linewarden.evaluation.summary import by_class

_MAX_ROWS = 10
_MAX_BINS = 80
_MAX_SCORE = 5  # thresholds: any further, and the parts near the threshold would be a smear


@dataclass(frozen=True)
class Row:
    label: str
    good: bool
    counts: list[int]  # bin i holds the scores over edges[i] and up to edges[i + 1]


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    ticks: Mapping[int, str]  # by edge
    threshold: int  # which edge it is
    rows: list[Row]


def histogram(cases: Sequence[Case]) -> Histogram | None:
    """A row for each class, or just good and bad if there are many. None if nothing has a score."""
    scored = [case for case in cases if math.isfinite(case.score)]
    if not scored:
        return None
    scores = [case.score for case in scored]
    low, high = max(0, min(0.9, *scores)), min(_MAX_SCORE, max(1.1, *scores))
    per_unit = next(n for n in (200, 100, 50, 20, 10) if (high - low) * n <= _MAX_BINS)
    first, last = math.ceil(low * per_unit) - 1, math.ceil(high * per_unit)
    edges = [step / per_unit for step in range(max(0, first), last + 1)]
    ticks = {i: f"{edge:g}" for i, edge in enumerate(edges) if round(edge * per_unit) % 5 == 0}
    if max(scores) > high:
        ticks[len(edges) - 1] = f"{high:g}+"

    groups = [(members[0].sample.label, members) for members in by_class(scored)]
    if len(groups) > _MAX_ROWS:
        groups = [
            ("good", [case for case in scored if case.sample.good]),
            ("bad", [case for case in scored if not (case.sample.good or case.sample.pasted)]),
            ("pasted", [case for case in scored if case.sample.pasted]),
        ]
    rows = []
    for label, members in groups:
        if members:
            # A score on the threshold passes, so a bin includes its upper edge.
            bins = np.searchsorted(edges[1:-1], [case.score for case in members])
            counts = np.bincount(bins, minlength=len(edges) - 1).tolist()
            rows.append(Row(label, members[0].sample.good, counts))
    return Histogram(edges, ticks, edges.index(1), rows)
