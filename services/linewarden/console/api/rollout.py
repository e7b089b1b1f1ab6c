"""Candidates in shadow, and who changed which recipe."""

import sqlite3
from collections import defaultdict

from linewarden.access.callers import PLANT
from linewarden.console.api.calls import Call, Json, NotFound, Question
from linewarden.console.api.gallery import PAGE, card
from linewarden.console.filing import decided_at
from linewarden.quality.shadow_report import Disagreement, shadow_report
from linewarden.quality.shadow_results import batches, candidates

_MAX_CANDIDATES, _MAX_CHANGES = 12, 50


class Rollout(Question):
    line: str = ""


class Shadow(Rollout):
    version: str


def rollout(call: Call, asked: Rollout) -> Json:
    store, wanted = call.sources.store, call.scope(asked.line)

    def ran_there(version: str) -> bool:
        return any(wanted(each.line) for batch in batches(store, version) for each in batch.tallies)

    changes = call.sources.changes(lambda line: line == PLANT or wanted(line), _MAX_CHANGES)
    return {
        "candidates": list(filter(ran_there, candidates(store)[:_MAX_CANDIDATES])),
        "changes": [change.model_dump(mode="json") for change in reversed(changes)],
    }


def shadow(call: Call, asked: Shadow) -> Json:
    """The report, with the first parts of each kind of disagreement that the history has."""
    report = shadow_report(call.sources.store, asked.version, call.scope(asked.line))
    if not report.lines:
        raise NotFound("this version has not run in shadow here")
    listed = defaultdict[str, list[Json]](list)
    with call.history.reading() as db:
        for each in report.disagreements:
            if len(listed[each.kind]) < PAGE:
                listed[each.kind] += _cards_of(db, each)
    counts = report.model_dump(mode="json", exclude={"disagreements"})
    return counts | {"doubts": report.doubts(), "parts": listed}


def _cards_of(db: sqlite3.Connection, part: Disagreement) -> list[Json]:
    found = list(map(card, decided_at(db, (part.line, part.part_id, part.attempt), part.time)))
    # The verdict on record does not know of frames that were kept for the shadow.
    return [each | {"view": each["view"] or 0} if part.location else each for each in found]
