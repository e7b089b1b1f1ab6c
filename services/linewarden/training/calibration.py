"""Thresholds from the scores of good parts, and what those scores can promise.

With enough parts, a threshold is one of their scores, and its false-reject rate is proven at 95%
confidence whatever their distribution. With too few, it is extrapolated. A score is the worst of
many cells, so its tail is taken to be Gumbel's.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from linewarden.recipe.card import Calibration
from linewarden.recipe.schema import MAX_FALSE_REJECT, MIN_FALSE_REJECT

CONFIDENCE = 0.95

# A few scores say little of their own spread, so it is pulled towards a usual one.
_USUAL_SPREAD = 0.1  # standard deviation over median
_USUAL_WEIGHT = 6  # in parts

_LEAST_CONFIDENCE, _MOST_CONFIDENCE = 0.1, 0.95  # between which a budget may set a threshold
_ODDS_SHIFT = 10  # added to log-odds, so that they are positive as anomaly scores are


def proven_rate(parts: int, rejected: int = 0) -> float:
    """The false-reject rate that is not exceeded if so many of these good parts were rejected."""
    if rejected >= parts:
        return 1.0
    return float(special.betaincinv(rejected + 1, parts - rejected, CONFIDENCE))


def parts_to_prove(rate: float) -> int:
    """How many good parts, none of them rejected, prove this rate."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - rate))


def outliers(scores: Sequence[float], doubt: float = 0.05) -> NDArray[np.bool_]:
    """Which scores are too high to be of the same parts as the rest: likely defects.

    `doubt` is the chance of naming any among parts that are all good.
    """
    median = np.median(scores)
    gumbel_scale = max(
        np.median(np.abs(np.subtract(scores, median))) / 0.767, _USUAL_SPREAD * median / 2
    )
    return np.asarray(scores > median + gumbel_scale * np.log(len(scores) / doubt))


def calibrate(
    scores: Sequence[float], suspect: NDArray[np.bool_], independent_parts: int, budget: float
) -> Calibration:
    """A threshold for every rate that a recipe may ask for, and exactly for `budget`.

    No threshold is raised to pass a suspect score. It stays on the card, and counts as a reject.
    """
    sound = np.sort(np.array(scores)[~suspect])[::-1]
    prior = _USUAL_WEIGHT * (_USUAL_SPREAD * np.median(sound)) ** 2
    spread = np.sqrt((len(sound) * sound.var() + prior) / (len(sound) + _USUAL_WEIGHT))
    rejected = np.arange(independent_parts)
    proven = special.betaincinv(rejected + 1, independent_parts - rejected, CONFIDENCE)

    def threshold(rate: float) -> float:
        may_reject = int(np.sum(proven <= rate)) - 1
        if may_reject >= 0:
            return float(sound[max(0, may_reject - int(suspect.sum()))])
        reach = _reach(min(len(sound), independent_parts), rate)
        return float(max(sound[0], sound.mean() + spread * reach))

    grid = np.geomspace(MIN_FALSE_REJECT / 100, MAX_FALSE_REJECT, 56)
    shares = [budget / checks for checks in range(1, 9)]
    rates = sorted({*shares, 0.01, *(float(f"{rate:.2g}") for rate in grid)})
    return Calibration(
        good_scores=tuple(sorted(scores)),
        independent_parts=independent_parts,
        thresholds=tuple((rate, threshold(rate)) for rate in rates),
    )


def calibrate_confidence(
    good: Sequence[float], bad: Sequence[float], balanced: float, budget: float
) -> tuple[Calibration, float]:
    """Thresholds for a check that scores from 0 to 1, and the ceiling that none of them passes.

    `good` holds a score for each good part, and `balanced` is the threshold to use without any.
    Known defects bound what a budget can buy: a good part that scores as they do is a suspect,
    and a tail is not extrapolated past `balanced`.
    """
    quartile, median = np.quantile(bad, [0.25, 0.5]) if bad else (1, 1)
    ceiling = min(max(balanced, 0.99 * quartile), 0.99 * median, _MOST_CONFIDENCE)
    ceiling = max(float(f"{ceiling:.3g}"), 1e-4)
    balanced, scores = min(balanced, ceiling), np.array(good)
    suspect = scores > ceiling
    if suspect.all():
        thresholds = [(MAX_FALSE_REJECT, balanced)]
    else:
        odds = special.logit(np.clip(scores, 1e-4, 1 - 1e-4)) + _ODDS_SHIFT
        least, most = min(_LEAST_CONFIDENCE, balanced), max(balanced, scores[~suspect].max())
        thresholds = [
            (rate, _round_up(np.clip(special.expit(at - _ODDS_SHIFT), least, most)))
            for rate, at in calibrate(odds.tolist(), suspect, len(good), budget).thresholds
        ]
    calibration = Calibration(
        good_scores=tuple(sorted(good)), independent_parts=len(good), thresholds=tuple(thresholds)
    )
    return calibration, ceiling


def _round_up(threshold: float) -> float:
    """So that the good part whose score it is passes, whatever log-odds did to its last digits."""
    return float(f"{threshold * 1.0001:.5g}")


@cache
def _reach(parts: int, rate: float) -> float:
    """How many standard deviations above the mean of so many scores the next one lies at this rate.

    It is found by simulation, and so allows for the error in that mean and deviation.
    """
    samples = np.random.default_rng(0).gumbel(size=(400, min(parts, 300) + _USUAL_WEIGHT))
    means, spreads = samples[:, :parts].mean(axis=1), samples.std(axis=1)

    def excess(reach: float) -> float:
        return float(-np.expm1(-np.exp(-(means + reach * spreads))).mean() - rate)

    return float(optimize.brentq(excess, -5, 200))
