"""The signs of trouble, each a small state that one value at a time moves on."""

from dataclasses import dataclass, field
from statistics import median

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.quality.drift_limits import Limits, Watched, wrap

EVIDENCE = 25  # parts outside the limits, over those within
REJECT_RUN = 10
_PASSES_TO_CLEAR = 5  # in a row
_MAX_REASON = 200  # characters

# What it is called, and its unit.
_WORDS: dict[Watched, tuple[str, str]] = {
    "score": ("the score of check {}", ""),
    "brightness": ("brightness", ""),
    "sharpness": ("sharpness", ""),
    "x": ("the part's distance from the left", " px"),
    "y": ("the part's distance from the top", " px"),
    "angle": ("the part's angle", "°"),
    "scale": ("the part's scale", ""),
}


@dataclass
class Drift:
    """A cumulative sum: one up for a part outside the limits, and one down for a part within.

    It climbs only while most parts lie outside. So no share of defects short of that can raise it,
    however far out they lie, and nothing is assumed of the values' distribution.
    """

    limits: Limits
    evidence: int = 0
    alarming: bool = False
    recent: list[float] = field(default_factory=list)
    strays: list[float] = field(default_factory=list)  # the latest of those outside the limits

    def add(self, value: float) -> None:
        value = self.limits.unwrap(value)
        _keep(self.recent, value)
        if self.limits.low <= value <= self.limits.high:
            self.evidence = max(self.evidence - 1, 0)
        else:
            self.evidence = min(self.evidence + 1, EVIDENCE)
            _keep(self.strays, value)
        self.alarming = self.evidence > 0 if self.alarming else self.evidence == EVIDENCE

    def message(self) -> str:
        limits, show = self.limits, self._show
        subject = f"view {limits.view}: {_WORDS[limits.kind][0].format(limits.check)}"
        below = [value for value in self.strays if value < limits.low]
        above = [value for value in self.strays if value > limits.high]
        if min(len(below), len(above)) > len(self.strays) / 4:
            return (
                f"{subject} scatters from {show(median(below))} to {show(median(above))}, "
                f"past its limits of {show(limits.low)} and {show(limits.high)}"
            )
        moved, strays, limit = (
            ("fell", below, limits.low) if len(below) > len(above) else ("rose", above, limits.high)
        )
        return (
            f"{subject} {'turned' if limits.kind == 'angle' else moved} from {show(limits.usual)} "
            f"to {show(median(strays))}, past its limit of {show(limit)}"
        )

    def _show(self, value: float) -> str:
        kind = self.limits.kind
        value = round(wrap(value), 1) + 0 if kind == "angle" else value
        return (f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}") + _WORDS[kind][1]


@dataclass
class RejectRun:
    """Rejects of every cause count, since a line that cannot see its parts is in trouble too."""

    rejects: int = 0  # in a row, as are the passes
    passes: int = 0
    alarming: bool = False
    longest: int = 0  # since the alarm was raised
    reason: str = ""

    def add(self, verdict: Verdict) -> None:
        if verdict.outcome == OUTCOME_OK:
            self.rejects, self.passes = 0, self.passes + 1
        else:
            self.rejects, self.passes = self.rejects + 1, 0
        if self.rejects >= REJECT_RUN:
            self.alarming, self.longest = True, max(self.longest, self.rejects)
            self.reason = verdict.reason[:_MAX_REASON]
        elif self.passes >= _PASSES_TO_CLEAR:
            self.alarming, self.longest = False, 0

    def message(self) -> str:
        return f"{self.longest} parts in a row were rejected, the last for this: {self.reason}"


def _keep(latest: list[float], value: float) -> None:
    latest.append(value)
    del latest[:-EVIDENCE]
