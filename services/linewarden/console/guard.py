"""What keeps other sites out of the console, with or without tokens.

The page sends its token in a header, so a browser has no credential to lend to another site. With
no tokens, being on loopback is the credential. Then a request must name a loopback host, which one
from a rebound DNS name cannot, and must not come from another origin.
"""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from linewarden.access.addresses import is_loopback
from linewarden.access.door import Door

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def guarded(app: ASGIApp, door: Door) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # A file of the page is asked after each time, so an upgrade never mixes two.
                headers["cache-control"] = "no-cache" if "etag" in headers else "no-store"
            await send(message)

        answer = app
        if scope["type"] == "http" and (objection := _objection(scope, door)):
            answer = JSONResponse({"error": objection}, 403)
        await answer(scope, receive, send_with_headers)

    return guard


def _objection(scope: Scope, door: Door) -> str:
    headers = Headers(scope=scope)
    host, origin = headers.get("host", ""), headers.get("origin")
    if not door.guarded:
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        if not is_loopback(name):
            return "without tokens, the console answers only to localhost or a loopback address"
        if origin is not None and origin != f"{scope['scheme']}://{host}":
            return "the request comes from another site"
    foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
    if foreign and scope["path"] != "/":  # another site may link to the page, which holds no data
        return "the request comes from another site"
    return ""
