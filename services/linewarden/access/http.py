"""An ASGI app under the same rules for listening and TLS as the gateway's gRPC."""

import asyncio
import socket
import ssl
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import uvicorn

from linewarden.access.certificates import Certificate
from linewarden.access.door import Door
from linewarden.access.watched import Watched
from linewarden.contract.errors import InputError

_GRACE_S = 1  # for open responses, before they are cut


@asynccontextmanager
async def serving_http(
    app: Callable[..., Any], listen: str, door: Door, *, mutual: bool = True
) -> AsyncIterator[str]:
    """Yields the URL. The app has a thread and a loop of its own, and checks tokens itself.

    Without `mutual` no client is asked for a certificate, as a port for probes needs.
    """
    host, port = door.address(listen)
    context = _following(door.certificate, mutual) if door.certificate else None
    config = uvicorn.Config(
        app,
        loop="asyncio",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_GRACE_S,
        ssl_context_factory=(lambda *_: context) if context else None,
    )
    server = uvicorn.Server(config)
    with _bind(host, port) as listener:
        url = f"{'https' if context else 'http'}://{host}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise RuntimeError(f"the HTTP server on {listen} did not start")
                await asyncio.sleep(0.01)
            yield url
        finally:
            server.should_exit = True
            await asyncio.to_thread(thread.join)


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        bound = socket.create_server(
            (host.strip("[]"), port), family=family, dualstack_ipv6=host == "[::]"
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: the port is taken or not allowed"
        ) from error
    # Connections inherit it. asyncio sets it only where a socket names its protocol.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


def _following(certificate: Watched[Certificate], mutual: bool) -> ssl.SSLContext:
    """A context that hands each handshake to the certificate then in force."""

    def current() -> ssl.SSLContext:
        return certificate.value.mutual_context if mutual else certificate.value.context

    def on_hello(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = current()

    first = current()
    front = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A connection keeps these from the context that it began with.
    front.verify_mode, front.options = first.verify_mode, first.options
    front.num_tickets = first.num_tickets
    front.sni_callback = on_hello
    return front
