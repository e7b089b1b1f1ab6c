"""Finds parts, the newest first, from lists that are kept in order of time."""

import heapq
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from linewarden.console.sources import Scope
from linewarden.console.terms import State, Term

END_OF_TIME = 2**62
_LAST_LETTER = "\U0010ffff"


@dataclass(frozen=True)
class Search:
    lines: Scope
    states: Sequence[State] = ()  # any
    review: str | None = None  # "" for parts with none
    terms: Sequence[Term] = ()  # all of these
    text: str = ""  # anywhere in the part id
    start: int = 0  # microseconds
    end: int = END_OF_TIME


class _List(NamedTuple):
    """The parts that are filed under one term."""

    parts: int
    id: int
    facet: str


def find(db: sqlite3.Connection, search: Search, limit: int) -> list[int]:
    """The ids of the newest that match. The last is the next page's `end`."""
    found: list[int] = []
    for state, lists in _groups(db, search):
        if not search.states or state in search.states:
            start = found[-1] + 1 if len(found) == limit else search.start
            query, values = _matching(search, lists, start)
            rows = db.execute(f"SELECT part {query} ORDER BY part DESC LIMIT ?", (*values, limit))
            found = heapq.nlargest(limit, [*found, *(part for (part,) in rows)])
    return found


def count(db: sqlite3.Connection, search: Search) -> Counter[State]:
    """How many match in each state, whichever states the search asks for."""
    counts = Counter[State]()
    unbounded = (search.text, search.start, search.end) == ("", 0, END_OF_TIME)
    for state, lists in _groups(db, search):
        if unbounded and len(lists) == 1:
            counts[state] += lists[0].parts
        else:
            query, values = _matching(search, lists, search.start)
            counts[state] += db.execute(f"SELECT count(*) {query}", values).fetchone()[0]
    return counts


def choices(db: sqlite3.Connection, lines: Scope, facet: str) -> list[tuple[str, int]]:
    """The values of a facet, the commonest first."""
    counts = Counter[str]()
    query = "SELECT value, line, sum(parts) FROM terms WHERE facet = ? GROUP BY 1, 2"
    for value, line, parts in db.execute(query, (facet,)):
        if lines(line):
            counts[value] += parts
    return counts.most_common()


def tags_like(
    db: sqlite3.Connection, lines: Scope, text: str, limit: int
) -> list[tuple[str, str, int, int]]:
    """The key, value, parts and rejects of tags whose value starts with this, or with its a=b."""
    key, equals, value = text.partition("=")
    db.create_function("in_scope", 1, lines)
    tags = []
    for wanted, start in [(None, text), *([(key.strip(), value.strip())] if equals else [])]:
        tags += db.execute(
            "SELECT key, value, sum(parts), sum(parts * (state IN ('not_ok', 'not_decidable'))) "
            "FROM terms WHERE facet = 'tag' AND value BETWEEN ? AND ? AND key = coalesce(?, key) "
            "AND in_scope(line) GROUP BY value, key LIMIT ?",
            (start, start + _LAST_LETTER, wanted, limit),
        ).fetchall()
    return list(dict.fromkeys(tags))[:limit]


def _groups(db: sqlite3.Connection, search: Search) -> Iterator[tuple[State, list[_List]]]:
    """For each line, state and review that has every term: their lists, the shortest first."""
    terms = [*search.terms, *([Term("part")] if search.text or not search.terms else [])]
    groups: dict[tuple[str, State, str], list[_List]] = {}
    for term in terms:
        for line, state, review, *listed in db.execute(
            "SELECT line, state, review, parts, id, facet FROM terms "
            "WHERE facet = ? AND value = ? AND key = ?",
            term,
        ):
            if search.review in (None, review) and search.lines(line):
                groups.setdefault((line, state, review), []).append(_List(*listed))
    for (_, state, _), lists in groups.items():
        if len(lists) == len(terms):
            yield state, sorted(lists)


def _matching(search: Search, lists: Sequence[_List], start: int) -> tuple[str, list[Any]]:
    """Walks the first list, and looks each of its parts up in the others."""
    tables = " CROSS JOIN ".join(
        f"postings AS p{index} {'USING (part)' if index else ''}" for index in range(len(lists))
    )
    conditions, values = ["p0.part >= ? AND p0.part < ?"], list[Any]([start, search.end])
    for index, each in enumerate(lists):
        conditions.append(f"p{index}.term = ?")
        values.append(each.id)
        if search.text and each.facet == "part":
            conditions.append(f"instr(p{index}.part_id, ?)")
            values.append(search.text)
    return f"FROM {tables} WHERE {' AND '.join(conditions)}", values
