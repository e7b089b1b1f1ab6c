"""A gateway's gRPC server, with health and reflection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from linewarden.access.certificates import Certificate
from linewarden.access.door import Door
from linewarden.access.watched import Watched
from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_CALLS, MAX_MESSAGE_BYTES
from linewarden.contract.v1 import (
    inspection_pb2,
    inspection_pb2_grpc,
    recipe_pb2,
    recipe_pb2_grpc,
    status_pb2,
    status_pb2_grpc,
)
from linewarden.gateway.chores import chores
from linewarden.gateway.guard import Guard
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.service import InspectionService

SERVICE_NAME = inspection_pb2.DESCRIPTOR.services_by_name["InspectionService"].full_name

_SEND_GRACE_S = 0.5  # for the last answers to leave, before open streams are cut
_ENDLESS_S = 1e6  # in milliseconds, it still fits gRPC's 32 bits


@asynccontextmanager
async def listening(
    listen: str,
    service: InspectionService,
    inspections: Inspections,
    recipes: recipe_pb2_grpc.RecipeServiceServicer,
    *,
    status: status_pb2_grpc.StatusServiceServicer,
    door: Door,
    max_connection_s: float | None = None,
) -> AsyncIterator[str]:
    """Yields the address. Leaving answers the parts in flight first.

    `max_connection_s` is for one gateway among several. After so long, and as soon as it starts
    to stop, it tells a client to connect anew. That cuts no open call.
    """
    host, port = door.address(listen)
    options = [
        ("grpc.so_reuseport", 0),  # or a second server would silently share the port
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        # Or gRPC would start to cancel calls at 1,000 in a burst.
        ("grpc.server.max_pending_requests", MAX_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", MAX_CALLS),
        # Or gRPC would hang up on a client that pings to learn whether this gateway lives.
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.min_ping_interval_without_data_ms", 500),
    ]
    if max_connection_s:
        age_ms = int(min(max_connection_s, _ENDLESS_S) * 1000)
        options.append(("grpc.max_connection_age_ms", age_ms))
    guard = Guard(door)
    server = grpc.aio.server(
        interceptors=[guard], options=options, maximum_concurrent_rpcs=MAX_CALLS
    )
    probe = health.aio.HealthServicer()
    await probe.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    inspection_pb2_grpc.add_InspectionServiceServicer_to_server(service, server)
    health_pb2_grpc.add_HealthServicer_to_server(probe, server)
    recipe_pb2_grpc.add_RecipeServiceServicer_to_server(recipes, server)
    status_pb2_grpc.add_StatusServiceServicer_to_server(status, server)
    files = inspection_pb2.DESCRIPTOR, recipe_pb2.DESCRIPTOR, status_pb2.DESCRIPTOR
    ours = (each.full_name for file in files for each in file.services_by_name.values())
    reflection.enable_server_reflection(
        [*ours, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    try:
        if door.certificate:
            port = server.add_secure_port(f"{host}:{port}", _renewing(door.certificate))
        else:
            port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError as error:
        raise InputError(
            f"cannot listen on {listen}: the port is taken or not allowed. "
            "Choose another with --listen."
        ) from error
    await server.start()
    async with AsyncExitStack() as stack:
        if door.guarded:
            await stack.enter_async_context(chores(guard.end_revoked_streams()))
        stack.push_async_callback(_stop, server, inspections, at_once=bool(max_connection_s))
        stack.push_async_callback(probe.enter_graceful_shutdown)
        yield f"{host}:{port}"


async def _stop(server: grpc.aio.Server, inspections: Inspections, *, at_once: bool) -> None:
    """`at_once` sends new calls elsewhere before the drain, and not only after it."""

    async def drain() -> None:
        try:
            await inspections.drain()
        finally:
            await server.stop(_SEND_GRACE_S)  # the shorter grace overrules the longer

    await (asyncio.gather(server.stop(_ENDLESS_S), drain()) if at_once else drain())


def _renewing(certificate: Watched[Certificate]) -> grpc.ServerCredentials:
    """gRPC asks before each handshake whether there is a newer certificate."""
    given = certificate.value

    def configuration() -> grpc.ServerCertificateConfiguration:
        pairs = [(given.key, given.chain)]
        return grpc.ssl_server_certificate_configuration(pairs, given.client_ca)

    def newer() -> grpc.ServerCertificateConfiguration | None:
        nonlocal given
        earlier, given = given, certificate.value
        return None if given is earlier else configuration()

    mutual = given.client_ca is not None
    return grpc.dynamic_ssl_server_credentials(configuration(), newer, mutual)  # type: ignore[arg-type]
