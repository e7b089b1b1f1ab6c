"""Changes to the history, within one transaction.

Each part makes a few calls to SQLite, and each call lets go of the GIL. So the gateway's loop,
which shares the process in `serve`, never waits long for it.
"""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from linewarden.console.tallies import Tally
from linewarden.console.terms import state_of, terms_of
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.quality.drift import MAX_LINES, Alarm
from linewarden.quality.reviews import Review

_MAX_ALARMS = 1000
_MAX_NAMESAKES = 64  # so that a name that is used over and over costs no more each time
_EPOCH = datetime.fromtimestamp(0, UTC)
_OF_NAME = "line = ? AND part_id = ? AND attempt = ?"
_OF_TERM = "facet = ? AND value = ? AND key = ? AND line = ? AND state = ? AND review = ?"


class Filed(NamedTuple):
    """A part in the history."""

    id: int
    cursor: str
    review: str  # the mark of the one that stands, or ""
    label: str
    verdict: Verdict


def select(db: sqlite3.Connection, where: str, values: Sequence[object]) -> list[Filed]:
    rows = db.execute(f"SELECT id, cursor, review, label, verdict FROM parts WHERE {where}", values)
    return [Filed._make((*row, Verdict.FromString(blob))) for *row, blob in rows]


def decided_at(db: sqlite3.Connection, name: tuple[str, str, int], time: datetime) -> list[Filed]:
    """The part that a review or a shadow's result is about, if the history has it."""
    decided = _microseconds(time)
    first = select(db, f"{_OF_NAME} AND id >= ? ORDER BY id LIMIT 1", (*name, decided))
    return [part for part in first if part.verdict.decide_time.ToMicroseconds() == decided]


class Filing:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._term_ids: dict[tuple[str | float, ...], int] = {}
        self._term_counts = Counter[int]()
        self._tally = Tally()
        self._latest: dict[str, Verdict] = {}

    def add(self, cursor: str, verdict: Verdict) -> None:
        """In any order, and any number of times."""
        name = verdict.line, verdict.part_id, verdict.attempt
        if not self._make_way(name, cursor, verdict):
            return
        part = decided = verdict.decide_time.ToMicroseconds()
        query = f"SELECT mark, label FROM reviews WHERE {_OF_NAME} AND decided = ?"
        mark, label = self.db.execute(query, (*name, decided)).fetchone() or ("", "")
        plain = state_of(verdict) == "ok" and not mark
        row = *name, cursor, mark, label, plain, verdict.SerializeToString()
        insert = "INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        while not self.db.execute(insert, (part, *row)).rowcount:
            part += 1
        self._file(Filed(part, cursor, mark, label, verdict), +1)
        self._latest[verdict.line] = verdict

    def review(self, review: Review) -> None:
        """Likewise."""
        name = review.line, review.part_id, review.attempt
        if self.db.execute(
            "INSERT INTO reviews VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET (number, mark, label) = (excluded.number, excluded.mark, excluded.label) "
            "WHERE number < excluded.number",
            (*name, _microseconds(review.decide_time), review.number, review.mark, review.label),
        ).rowcount:
            for part in decided_at(self.db, name, review.decide_time):
                self._file(part, -1)
                self._file(part._replace(review=review.mark, label=review.label), +1)
                update = "UPDATE parts SET review = ?, label = ?, plain = 0 WHERE id = ?"
                self.db.execute(update, (review.mark, review.label, part.id))

    def cleared(self, alarm: Alarm, time: float) -> None:
        last = self.db.execute(
            "INSERT INTO alarms VALUES (NULL, ?, ?, ?, ?, ?)",
            (alarm.line, alarm.kind, alarm.message, alarm.since, time),
        ).lastrowid
        self.db.execute("DELETE FROM alarms WHERE id <= ? - ?", (last, _MAX_ALARMS))

    def note(self, name: str, text: str) -> None:
        self.db.execute("REPLACE INTO notes VALUES (?, ?)", (name, text))

    def trim(self, keep_parts: int, oldest_s: float, limit: int) -> bool:
        """Drop the oldest parts, which stay in the tallies. Says whether more may be due."""
        self._count_terms()
        due = select(self.db, "id < ? LIMIT ?", (int(oldest_s * 1e6), limit))
        if not due:
            for plain, parts in self.db.execute(
                "SELECT state = 'ok' AND review = '', sum(parts) FROM terms "
                "WHERE facet = 'part' GROUP BY 1"
            ).fetchall():
                excess = min(max(parts - keep_parts, 0), limit)
                due += select(self.db, "plain = ? ORDER BY id LIMIT ?", (plain, excess))
        for part in due:
            self._remove(part, tallied=False)
        self.db.execute("DELETE FROM alarms WHERE until < ?", (oldest_s,))
        self.db.execute(
            "DELETE FROM lines WHERE time < ? "
            "OR line IN (SELECT line FROM lines ORDER BY time DESC LIMIT -1 OFFSET ?)",
            (oldest_s, MAX_LINES),
        )
        return len(due) >= limit

    def finish(self) -> None:
        self._count_terms()
        self._tally.write(self.db)
        self.db.executemany(
            "INSERT INTO lines VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET time = excluded.time, "
            "recipe = excluded.recipe, version = excluded.version WHERE time <= excluded.time",
            (
                (line, last.decide_time.ToMicroseconds() / 1e6, last.recipe, last.recipe_version)
                for line, last in self._latest.items()
            ),
        )

    def _make_way(self, name: tuple[str, str, int], cursor: str, verdict: Verdict) -> bool:
        """Remove what it overrules, and say whether it is new and stands itself.

        A provisional reject overrules the verdict that came last before it under its name. Any
        other verdict of that name is of another inspection, since a plant lets names be reused.
        """
        named = select(self.db, f"{_OF_NAME} ORDER BY id DESC LIMIT ?", (*name, _MAX_NAMESAKES))
        identity = verdict.decide_time, verdict.provisional
        if any((each.verdict.decide_time, each.verdict.provisional) == identity for each in named):
            return False
        named.sort(key=lambda each: _order(each.cursor))
        earlier = [each for each in named if _order(each.cursor) < _order(cursor)]
        later = named[len(earlier) :]
        if not verdict.provisional:
            return not (later and later[0].verdict.provisional)
        if earlier and not earlier[-1].verdict.provisional:
            self._remove(earlier[-1], tallied=True)
        return True

    def _remove(self, part: Filed, *, tallied: bool) -> None:
        self.db.execute("DELETE FROM parts WHERE id = ?", (part.id,))
        self._file(part, -1, tallied=tallied)

    def _file(self, part: Filed, sign: int, *, tallied: bool = True) -> None:
        """Enter a part under its terms, or with a sign of -1 take it out."""
        verdict, state = part.verdict, state_of(part.verdict)
        terms = terms_of(verdict, state, part.label)
        ids = [self._term_id((*term, verdict.line, state, part.review)) for term in terms]
        if sign > 0:
            rows = [
                (ids[0], part.id, verdict.part_id),
                *((each, part.id, None) for each in ids[1:]),
            ]
            self.db.executemany("INSERT INTO postings VALUES (?, ?, ?)", rows)
        else:
            keys = [(term, part.id) for term in ids]
            self.db.executemany("DELETE FROM postings WHERE term = ? AND part = ?", keys)
        for term in ids:
            self._term_counts[term] += sign
        if tallied:
            self._tally.count(verdict, state, part.review, terms, sign)

    def _term_id(self, term: tuple[str | float, ...]) -> int:
        if term not in self._term_ids:
            find = f"SELECT id FROM terms WHERE {_OF_TERM}"
            add = "INSERT INTO terms VALUES (NULL, ?, ?, ?, ?, ?, ?, 0) RETURNING id"
            found = self.db.execute(find, term).fetchall() or self.db.execute(add, term).fetchall()
            self._term_ids[term] = found[0][0]
        return self._term_ids[term]

    def _count_terms(self) -> None:
        changes = [(change, term) for term, change in self._term_counts.items()]
        self.db.executemany("UPDATE terms SET parts = parts + ? WHERE id = ?", changes)
        fallen = [(term,) for change, term in changes if change <= 0]
        self.db.executemany("DELETE FROM terms WHERE id = ? AND parts = 0", fallen)
        self._term_counts.clear()
        self._term_ids.clear()


def _order(cursor: str) -> tuple[int, str]:
    """A ledger's cursors end in a number, which may not be padded."""
    return len(cursor), cursor


def _microseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)
