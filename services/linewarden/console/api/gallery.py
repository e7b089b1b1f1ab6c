"""Lists of parts, and what another threshold would have done to them."""

import math
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Annotated, Literal

from pydantic import Field
from pydantic import Json as JsonText

from linewarden.console.api.calls import Call, Json, NotFound, Question
from linewarden.console.filing import Filed, select
from linewarden.console.pictures import is_drawable
from linewarden.console.search import END_OF_TIME, Search, choices, count, find, tags_like
from linewarden.console.terms import State, Term, defects_of, state_of
from linewarden.console.thresholds import Scored, changed, scored_checks, scores
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.contract.verdicts import outcome_name
from linewarden.observe.words import cause_name
from linewarden.quality.reviews import Mark

Show = Literal["rejects", "not_ok", "not_decidable", "samples", "challenges", "all"]
Microseconds = Annotated[int, Field(ge=0, le=END_OF_TIME)]

PAGE = 60
_MAX_TAGS, _MAX_CHOICES, _MAX_NAMED = 12, 100, 8
_STATES: dict[Show, tuple[State, ...]] = {
    "rejects": ("not_ok", "not_decidable"),
    "not_ok": ("not_ok",),
    "not_decidable": ("not_decidable",),
    "samples": ("sample",),
    "challenges": ("challenge",),
    "all": ("ok", "sample", "not_ok", "not_decidable", "challenge"),
}


class Gallery(Question):
    line: str = ""
    show: Show = "rejects"
    review: Mark | Literal["none"] | None = None
    cause: str | None = None
    defect: str | None = None
    tags: JsonText[Annotated[dict[str, str], Field(max_length=_MAX_TAGS)]] | None = None
    text: str = ""
    start: Microseconds = 0
    end: Microseconds = END_OF_TIME
    before: Microseconds | None = None  # the id of the last part on the page before
    limit: Annotated[int, Field(ge=1, le=PAGE)] = PAGE


class Thresholds(Question):
    line: str
    check: JsonText[Scored] | None = None  # or else the first of the version that ran last


class Trial(Question):
    line: str
    check: JsonText[Scored]
    threshold: float


def gallery(call: Call, asked: Gallery) -> Json:
    """The first page comes with counts, and with what there is to filter by."""
    terms = [Term("tag", value, key) for key, value in (asked.tags or {}).items()]
    terms += [Term("cause", asked.cause)] if asked.cause else []
    terms += [Term("defect", asked.defect)] if asked.defect else []
    review = "" if asked.review == "none" else asked.review
    lines = call.scope(asked.line)
    search = Search(lines, _STATES[asked.show], review, terms, asked.text, asked.start, asked.end)
    with call.history.reading() as db:
        end = asked.end if asked.before is None else min(asked.end, asked.before)
        found = find(db, replace(search, end=end), asked.limit + 1)
        page = {"parts": cards(db, found[: asked.limit]), "more": len(found) > asked.limit}
        if asked.before is not None:
            return page
        counts = count(db, search)
        return page | {
            "counts": {show: sum(counts[each] for each in _STATES[show]) for show in _STATES},
            "causes": choices(db, lines, "cause"),
            "defects": choices(db, lines, "defect")[:_MAX_CHOICES],
            "tags": tags_like(db, lines, asked.text, _MAX_TAGS) if asked.text else [],
        }


def thresholds(call: Call, asked: Thresholds) -> Json:
    _require_line(call, asked.line)
    with call.history.reading() as db:
        counts = scored_checks(db, asked.line)
        running = db.execute("SELECT version FROM lines WHERE line = ?", (asked.line,)).fetchone()
        checks = sorted(counts, key=lambda each: ((each.version,) != running, -counts[each]))
        if not (chosen := asked.check or next(iter(checks), None)) or chosen not in counts:
            raise NotFound("no check has scored a part of this line")
        rows = scores(db, asked.line, chosen)
    recipe = call.recipes(chosen.version)
    check = recipe and recipe.spec.views[chosen.view].checks[chosen.check]
    return {
        "checks": [{"check": asdict(each), "parts": counts[each]} for each in checks],
        "chosen": checks.index(chosen),
        "scores": rows,
        "kind": check and check.kind,
        # A class that keeps its own confidence has scores that move with the threshold.
        "exact": check and not any(r.confidence or r.count for r in check.classes.values()),
    }


def trial(call: Call, asked: Trial) -> Json:
    _require_line(call, asked.line)
    with call.history.reading() as db:
        return {"parts": cards(db, changed(db, asked.line, asked.check, asked.threshold, PAGE))}


def cards(db: sqlite3.Connection, ids: Iterable[int]) -> list[Json]:
    return [card(part) for each in ids for part in select(db, "id = ?", (each,))]


def card(part: Filed) -> Json:
    """A part in brief. Its picture is of the view that did worst."""
    verdict = part.verdict
    ratios = [
        max((c.score / c.threshold for c in view.checks if c.threshold > 0), default=0)
        for view in verdict.views
    ]
    drawable = [index for index, view in enumerate(verdict.views) if is_drawable(view)]
    ratio = max(filter(math.isfinite, ratios), default=0)
    return {
        "id": part.id,
        "line": verdict.line,
        "part_id": verdict.part_id,
        "attempt": verdict.attempt,
        "outcome": outcome_name(verdict.outcome),
        "challenge": state_of(verdict) == "challenge",
        "cause": cause_name(verdict.cause) if verdict.cause else None,
        "defects": defects_of(verdict, part.label)[:_MAX_NAMED],
        "ratio": ratio or None,
        "review": part.review,
        "view": max(
            drawable,
            key=lambda index: (verdict.views[index].outcome != OUTCOME_OK, ratios[index]),
            default=None,
        ),
    }


def _require_line(call: Call, line: str) -> None:
    if not call.caller.covers(line):
        raise NotFound("no check has scored a part of this line")
