"""What another threshold would have done to the recorded parts."""

import heapq
import json
import sqlite3
from collections import Counter
from dataclasses import dataclass

from linewarden.console.terms import Fate, score_key

_OF_LINE = "FROM terms INDEXED BY scores_by_check WHERE facet = 'score' AND line = ?"


@dataclass(frozen=True)
class Scored:
    """One check of one version of a recipe."""

    version: str
    view: str
    check: str
    threshold: float

    def key(self, fate: Fate) -> str:
        return score_key(self.version, self.view, self.check, self.threshold, fate)


def scored_checks(db: sqlite3.Connection, line: str) -> Counter[Scored]:
    """Those that have judged a line's parts, and how many each."""
    counts = Counter[Scored]()
    for key, parts in db.execute(f"SELECT key, sum(parts) {_OF_LINE} GROUP BY key", (line,)):
        counts[Scored(*json.loads(key)[:-1])] += parts
    return counts


def scores(db: sqlite3.Connection, line: str, of: Scored) -> list[tuple[float, Fate, str, int]]:
    """How many parts have each score, fate and review. Scores are rounded up to three digits."""
    fates: tuple[Fate, ...] = "passed", "failed", "held"
    return [
        (score, fate, review, parts)
        for fate in fates
        for score, review, parts in db.execute(
            f"SELECT value, review, sum(parts) {_OF_LINE} AND key = ? GROUP BY 1, 2",
            (line, of.key(fate)),
        )
    ]


def changed(
    db: sqlite3.Connection, line: str, of: Scored, threshold: float, limit: int
) -> list[int]:
    """The parts that this threshold would judge otherwise: those with frames, then the newest."""
    raised = threshold > of.threshold
    terms = db.execute(
        f"SELECT id, state != 'ok' {_OF_LINE} AND key = ? AND (value <= ?) = ?",
        (line, of.key("failed" if raised else "passed"), threshold, raised),
    ).fetchall()
    newest = "SELECT part FROM postings WHERE term = ? ORDER BY part DESC LIMIT ?"
    found = ((kept, part) for term, kept in terms for (part,) in db.execute(newest, (term, limit)))
    return [] if threshold == of.threshold else [part for _, part in heapq.nlargest(limit, found)]
