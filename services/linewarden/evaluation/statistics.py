"""Rates and AUROCs, with their 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import betaincinv, ndtri

_TAIL = 0.025

# Floats that are not negative sort as their bits do. Without the last 13 bits, they fall in
# bins at most 0.1% wide, over any range.
_DROPPED_BITS = 13
_BINS = 2 ** (31 - _DROPPED_BITS)
_PIXELS_AT_ONCE = 2**16  # which stay in the cache

Interval: TypeAlias = tuple[float, float]


def rate_interval(count: int, total: int) -> Interval:
    """Clopper and Pearson's exact interval."""
    low = betaincinv(count, total - count + 1, _TAIL) if count else 0
    high = betaincinv(count + 1, total - count, 1 - _TAIL) if count < total else 1
    return float(low), float(high)


def auroc(good: Sequence[float], bad: Sequence[float]) -> float:
    """The chance that a bad part outscores a good one. A tie counts half."""
    return float(_placements(bad, among=good).mean())


def auroc_interval(good: Sequence[float], bad: Sequence[float]) -> Interval:
    """Every AUROC from which the measured one is within 1.96 standard errors.

    The error at each is Newcombe's (2006), so a perfect result still gets a lower bound. That
    assumes alike spreads, so it is scaled up to DeLong's estimate wherever that is larger.
    """
    placements = _placements(bad, among=good), _placements(good, among=bad)
    measured = float(placements[0].mean())

    def variance(area: float) -> float:
        shape = (1 - area) / (2 - area) + area / (1 + area)
        pairs, mean_count = len(good) * len(bad), (len(good) + len(bad)) / 2
        return area * (1 - area) * (1 + (mean_count - 1) * shape) / pairs

    delong = sum(each.var() / max(1, each.size - 1) for each in placements)
    reach = ndtri(_TAIL) ** 2 * (max(1, delong / variance(measured)) if 0 < measured < 1 else 1)

    def excess(area: float) -> float:
        return float((area - measured) ** 2 - reach * variance(area))

    inside = min(max(measured, 1e-12), 1 - 1e-12)
    low = brentq(excess, 0, inside) if measured > 0 else 0.0
    high = brentq(excess, inside, 1) if measured < 1 else 1.0
    return low, high


@dataclass
class PixelCounts:
    """How many good and defective pixels had each heat. Its size is fixed."""

    counts: NDArray[np.int64] = field(default_factory=lambda: np.zeros((2, _BINS), np.int64))

    def add(self, heat: NDArray[np.float32], defective: NDArray[np.bool_]) -> None:
        """Count one frame, whose heat is not negative."""
        bits, flags = heat.ravel().view(np.uint32), defective.ravel()
        for start in range(0, bits.size, _PIXELS_AT_ONCE):
            chunk = slice(start, start + _PIXELS_AT_ONCE)
            bins = (bits[chunk] >> _DROPPED_BITS) & (_BINS - 1)  # the sign of -0.0 goes
            bins[flags[chunk]] += _BINS  # into the second row
            np.add.at(self.counts.reshape(-1), bins.astype(np.intp), 1)

    def auroc(self) -> float | None:
        good, bad = self.counts.astype(np.float64)
        if not (good.any() and bad.any()):
            return None
        return float((bad * (good.cumsum() - good / 2)).sum() / (good.sum() * bad.sum()))


def _placements(scores: Sequence[float], among: Sequence[float]) -> NDArray[np.float64]:
    """For each score, the share of the others that lie below it."""
    others = np.sort(among)
    below, up_to = np.searchsorted(others, scores), np.searchsorted(others, scores, "right")
    return np.asarray((below + up_to) / (2 * others.size), np.float64)
