"""Which path leads where."""

from collections.abc import Callable

from starlette.responses import Response
from starlette.routing import Route

from linewarden.access.callers import Caller
from linewarden.access.door import Door
from linewarden.console.api import gallery, lines, part, rollout
from linewarden.console.api.calls import Call, Json, Lane, Q, Question, endpoint

_MAX_BODY_BYTES = 32 * 2**10


def api_routes(door: Door, call_of: Callable[[Caller], Call]) -> list[Route]:
    # Apart, so that slow storage or a page of thumbnails never holds up the live figures.
    live, searches, pictures, storage, reports = Lane(1), Lane(1), Lane(1), Lane(4), Lane(1)

    def route(
        path: str,
        lane: Lane,
        question: type[Q],
        answer: Callable[[Call, Q], Json | Response],
        method: str = "GET",
    ) -> Route:
        handle = endpoint(door, call_of, lane, question, answer)
        return Route(f"/api/{path}", handle, methods=[method], max_body_size=_MAX_BODY_BYTES)

    return [
        route("status", live, Question, lines.status),
        route("lines", live, lines.Lines, lines.lines),
        route("parts", searches, gallery.Gallery, gallery.gallery),
        route("thresholds", searches, gallery.Thresholds, gallery.thresholds),
        route("trial", searches, gallery.Trial, gallery.trial),
        route("parts/{part}", storage, part.Part, part.part),
        route("parts/{part}/reviews", storage, part.Part, part.reviews),
        route("parts/{part}/reviews", storage, part.Marking, part.review, "POST"),
        route("parts/{part}/views/{view}/{kind}", pictures, part.PictureOf, part.picture),
        route("rollout", reports, rollout.Rollout, rollout.rollout),
        route("shadow/{version}", reports, rollout.Shadow, rollout.shadow),
    ]
