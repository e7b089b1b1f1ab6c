"""Counts by line and time, kept ready for each span that the page can show."""

import math
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from linewarden.console.terms import State, Term
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict

Span: TypeAlias = Literal["5m", "1h", "8h", "24h", "7d"]

SLOTS = 60
STEPS: dict[Span, int] = {"5m": 5, "1h": 60, "8h": 480, "24h": 1440, "7d": 10_080}  # seconds

_FINEST = min(STEPS.values())
_RATE_SLOTS = 12
_LATENCY_RATIO = 1.05  # between one bin and the next
_OUTCOMES = {"ok": "ok", "sample": "ok", "not_ok": "not_ok", "not_decidable": "not_decidable"}


class Tally:
    """The changes of one transaction."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[int, str, str, str | float]]()

    def count(
        self, verdict: Verdict, state: State, review: str, terms: Iterable[Term], sign: int
    ) -> None:
        facts: list[tuple[str, str | float]]
        if state == "challenge":
            facts = [("challenge", "passed" if verdict.outcome == OUTCOME_OK else "caught")]
        else:
            latency = math.ceil(math.log(max(verdict.elapsed_ms, 0.1), _LATENCY_RATIO))
            facts = [("outcome", _OUTCOMES[state]), ("latency", latency)]
            facts += ((t.facet, t.value) for t in terms if t.facet in ("cause", "defect"))
            facts += [("review", review)] if review else []
        slot, line = verdict.decide_time.seconds // _FINEST, verdict.line
        for facet, value in facts:
            self._counts[slot, line, facet, value] += sign

    def write(self, db: sqlite3.Connection) -> None:
        rows = Counter[tuple[int, int, str, str, str | float]]()
        for step in STEPS.values():
            first = _first_slot(step, time.time())
            db.execute("DELETE FROM tallies WHERE step = ? AND slot < ?", (step, first))
            for (finest, line, facet, value), parts in self._counts.items():
                if (slot := finest * _FINEST // step) >= first:
                    rows[step, slot, line, facet, value] += parts
        db.executemany(
            "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET parts = parts + excluded.parts",
            ((*key, parts) for key, parts in rows.items() if parts),
        )


@dataclass
class Figures:
    """One line over one span."""

    slots: dict[str, list[int]] = field(
        default_factory=lambda: {outcome: [0] * SLOTS for outcome in _OUTCOMES.values()}
    )
    totals: dict[str, dict[Any, int]] = field(default_factory=lambda: defaultdict(dict))

    def latency_ms(self, share: float) -> float | None:
        """The top of the bin that this share of parts does not pass: at most 5% too high."""
        bins = self.totals["latency"]
        left = share * sum(bins.values())
        for index in sorted(bins):
            if (left := left - bins[index]) <= 0:
                return round(float(_LATENCY_RATIO**index), 1)
        return None

    def ranked(self, facet: str) -> list[tuple[str, int]]:
        return sorted(self.totals[facet].items(), key=lambda item: (-item[1], item[0]))


def start_of(span: Span, now: float) -> int:
    return _first_slot(STEPS[span], now) * STEPS[span]


def read_figures(db: sqlite3.Connection, span: Span, now: float) -> dict[str, Figures]:
    """By line. A verdict from a clock that runs ahead counts in the last slot."""
    lines, first = defaultdict[str, Figures](Figures), _first_slot(STEPS[span], now)
    within = "FROM tallies WHERE step = ? AND slot >= ? AND parts > 0"
    for line, slot, outcome, parts in db.execute(
        f"SELECT line, slot, value, parts {within} AND facet = 'outcome'", (STEPS[span], first)
    ):
        lines[line].slots[outcome][min(slot - first, SLOTS - 1)] += parts
    for line, facet, value, parts in db.execute(
        f"SELECT line, facet, value, sum(parts) {within} GROUP BY 1, 2, 3", (STEPS[span], first)
    ):
        lines[line].totals[facet][value] = parts
    return lines


def read_rates(db: sqlite3.Connection, now: float) -> dict[str, float]:
    """Parts a minute over the last minute, or since the line started within it."""
    rows = db.execute(
        "SELECT line, min(slot), sum(parts) FROM tallies "
        "WHERE step = ? AND slot >= ? AND facet = 'outcome' GROUP BY line",
        (_FINEST, now // _FINEST - _RATE_SLOTS),
    )
    return {line: 60 * parts / max(now - slot * _FINEST, _FINEST) for line, slot, parts in rows}


def _first_slot(step: int, now: float) -> int:
    return int(now // step) - SLOTS + 1
