"""One part: its verdict, its pictures and its reviews."""

import json
from contextlib import suppress
from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from linewarden.access.callers import Role
from linewarden.archive.layout import read_verdict, shadow_location_of
from linewarden.console.api.calls import Call, Json, NotFound, Question
from linewarden.console.api.gallery import Microseconds, card
from linewarden.console.filing import Filed, select
from linewarden.console.pictures import Kind, is_drawable
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.contract.verdicts import to_json
from linewarden.quality.reviews import MAX_LABEL, MAX_NOTE, Mark, add_review, history, marks_for


class Part(Question):
    part: Microseconds


class PictureOf(Part):
    view: Annotated[int, Field(ge=0)]
    kind: Kind


class Marking(Part):
    mark: Mark
    note: Annotated[str, Field(max_length=MAX_NOTE)] = ""
    label: Annotated[str, Field(max_length=MAX_LABEL)] = ""


def part(call: Call, asked: Part) -> Json:
    filed = _open(call, asked.part)
    verdict = filed.verdict
    recipe = call.recipes(verdict.recipe_version)
    views = recipe.spec.views if recipe else {}
    heated = {
        name
        for name, view in views.items()
        if any(check.kind == "anomaly" for check in view.checks.values())
    }
    return card(filed) | {
        "verdict": json.loads(to_json(verdict)),
        "deadline_ms": recipe and recipe.spec.deadline_ms,
        "marks": marks_for(verdict) if call.caller.may(Role.ADMINISTER, verdict.line) else [],
        "pictures": [
            {"drawable": is_drawable(view), "heat": bool(view.checks) and view.name in heated}
            for view in verdict.views
        ],
    }


def picture(call: Call, asked: PictureOf) -> Response:
    verdict = _open(call, asked.part).verdict
    if asked.view >= len(verdict.views):
        raise NotFound("the part has no such view")
    try:
        drawn = call.pictures.draw(verdict, verdict.views[asked.view], asked.kind)
    except FileNotFoundError as error:
        raise NotFound("the archive does not have this frame yet, or no longer") from error
    headers = {"x-frame-size": "{}x{}".format(*drawn.frame_size)} if drawn.frame_size else None
    return Response(drawn.data, headers=headers, media_type=drawn.media_type)


def reviews(call: Call, asked: Part) -> Json:
    """From the store, which may have some that another program added."""
    filed = _open(call, asked.part)
    stored = history(call.sources.store, filed.verdict)
    if stored and (stored[-1].mark, stored[-1].label) != (filed.review, filed.label):
        with call.history.writing() as filing:
            filing.review(stored[-1])
    return {"reviews": [review.model_dump(mode="json") for review in stored]}


def review(call: Call, asked: Marking) -> Json:
    verdict = _open(call, asked.part).verdict
    call.caller.require(Role.ADMINISTER, verdict.line)
    store, by = call.sources.store, call.caller.name
    added = add_review(store, verdict, asked.mark, by, asked.note, asked.label)
    with call.history.writing() as filing:
        filing.review(added)
    return added.model_dump(mode="json")


def _open(call: Call, number: int) -> Filed:
    """An OK that a candidate rejected has its frames kept apart, with a verdict that names them."""
    with call.history.reading() as db:
        found = select(db, "id = ?", (number,))
    if not found or not call.caller.covers(found[0].verdict.line):
        raise NotFound("the history has no such part")
    verdict = found[0].verdict
    if verdict.outcome == OUTCOME_OK and not verdict.archive_location:
        with suppress(OSError, InputError):
            verdict = read_verdict(call.sources.store, shadow_location_of(verdict))
    return found[0]._replace(verdict=verdict)
