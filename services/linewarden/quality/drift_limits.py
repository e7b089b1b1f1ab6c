"""What calibration saw of a quantity, as limits that most good parts to come will stay within.

Limits hold the middle 90% of the photos, and a margin: the wider, the fewer the photos, and never
so narrow that a change too small to matter passes it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from linewarden.recipe.baseline import Quantity, read_baseline
from linewarden.recipe.card import Calibration
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import FrameSpec

Watched: TypeAlias = Literal[Quantity, "score"]
_Span: TypeAlias = tuple[float, float, float]  # usual, low and high

_DOUBT = 8  # the margin is the photos' spread, times this, over their number
_ANY_ANGLE = 270  # degrees; parts that come in so many have no usual one


@dataclass(frozen=True)
class Limits:
    kind: Watched
    view: str
    check: str  # of a score
    usual: float
    low: float  # an angle's limits may pass ±180
    high: float

    def unwrap(self, value: float) -> float:
        """An angle, in the turn that is nearest to the limits. Any other value as it is."""
        if self.kind != "angle":
            return value
        middle = (self.low + self.high) / 2
        return middle + wrap(value - middle)

    def ratio(self, value: float) -> float:
        """0 for the usual value, 1 at the upper limit and -1 at the lower."""
        room = self.high - self.usual if value > self.usual else self.usual - self.low
        return (value - self.usual) / room if room else 0.0


def wrap(degrees: float) -> float:
    return (degrees + 180) % 360 - 180


def limits_of(recipe: Recipe) -> Iterator[Limits]:
    """For each quantity that the recipe has a record of."""
    for name, view in recipe.spec.views.items():
        # The checks of one view may come from different photos. All of those count.
        models = sorted({check.model for check in view.checks.values()})
        baselines = [each for model in models if (each := read_baseline(recipe, model))]
        for kind in dict.fromkeys(kind for each in baselines for kind in each.seen):
            values = [value for each in baselines for value in each.seen.get(kind, ())]
            parts = max(each.independent_parts for each in baselines)
            if span := quantity_span(kind, values, parts, view.frame):
                yield Limits(kind, name, "", *span)
        for check_name, check in view.checks.items():
            calibration = recipe.cards[check.model].calibration
            if span := score_span(calibration, recipe.threshold(check)):
                usual, low, high = span
                # Ignored zones lower the scores, and calibration knew nothing of them.
                yield Limits("score", name, check_name, usual, 0 if check.ignore else low, high)


def quantity_span(
    kind: Quantity, values: Sequence[float], parts: int, frame: FrameSpec
) -> _Span | None:
    usual, low, high, doubt = _spread(_unbroken(values) if kind == "angle" else values, parts)
    margin = max(doubt, _least_margin(kind, usual, frame))
    if kind == "angle" and high - low + 2 * margin >= _ANY_ANGLE:
        return None
    return usual, low - margin, high + margin


def score_span(calibration: Calibration, threshold: float) -> _Span | None:
    """A score may always go half-way to its threshold, and never past it."""
    if not calibration.good_scores:
        return None
    usual, low, high, doubt = _spread(calibration.good_scores, calibration.independent_parts)
    if usual >= threshold:
        return None
    half_way = (threshold - usual) / 2
    # Two or three scores may lie close by chance, and no threshold vouches for their low side.
    down = half_way * (1 + _DOUBT / max(calibration.independent_parts, 1))
    low, high = min(low - doubt, usual - down), max(high + doubt, usual + half_way)
    return usual, max(low, 0), min(high, threshold)


def _spread(values: Sequence[float], parts: int) -> tuple[float, float, float, float]:
    """The median, the ends of the middle 90%, and the margin that so few parts call for."""
    low, usual, high = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
    return usual, low, high, (high - low) * _DOUBT / max(parts, 1)


def _least_margin(kind: Quantity, usual: float, frame: FrameSpec) -> float:
    """Photos of one session vary less than a sound line does from day to day."""
    return {
        "brightness": max(0.04 * usual, 1),
        "sharpness": 0.08 * usual,
        "x": 0.02 * frame.width[1],
        "y": 0.02 * frame.height[1],
        "angle": 3,
        "scale": 0.01,
    }[kind]


def _unbroken(angles: Sequence[float]) -> list[float]:
    """The circle cut open at its widest gap, so that 179 and -179 lie side by side."""
    ordered = np.sort(np.mod(angles, 360))
    start = ordered[np.argmax(np.diff(ordered, prepend=ordered[-1] - 360))]
    return list(wrap(start) + (ordered - start) % 360)
