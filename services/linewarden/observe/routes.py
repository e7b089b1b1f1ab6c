"""/metrics, /healthz and /readyz, for any Starlette or FastAPI application."""

from collections.abc import Callable
from http import HTTPStatus

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from linewarden.access.callers import PLANT, Denied, Role, Unauthenticated
from linewarden.access.door import Door
from linewarden.observe.monitor import Monitor


def monitor_routes(monitor: Monitor, door: Door) -> list[Route]:
    """Serve them on another loop than the one that is watched, so that they outlast its stall."""

    async def metrics(request: Request) -> Response:
        try:
            door.admit(request.headers.get("authorization")).require(Role.READ, PLANT)
        except Denied as denied:
            door.note(denied, request.client.host if request.client else "")
            if isinstance(denied, Unauthenticated):
                challenge = {"WWW-Authenticate": "Bearer"}
                return PlainTextResponse(str(denied), HTTPStatus.UNAUTHORIZED, challenge)
            return PlainTextResponse(str(denied), HTTPStatus.FORBIDDEN)
        return Response(await monitor.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return [
        Route("/metrics", metrics),
        _probe("/healthz", monitor.alive),
        _probe("/readyz", monitor.ready),
    ]


def monitor_app(monitor: Monitor, door: Door) -> Starlette:
    return Starlette(routes=monitor_routes(monitor, door))


def _probe(path: str, holds: Callable[[], bool]) -> Route:
    """It needs no token, so it tells nothing but its status code."""

    async def answer(_: Request) -> Response:
        return Response(status_code=HTTPStatus.OK if holds() else HTTPStatus.SERVICE_UNAVAILABLE)

    return Route(path, answer)
