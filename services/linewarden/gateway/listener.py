"""A gateway's gRPC server, with health and reflection."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_CALLS, MAX_MESSAGE_BYTES
from linewarden.contract.v1 import inspection_pb2, inspection_pb2_grpc, recipe_pb2, recipe_pb2_grpc
from linewarden.gateway.claims import parse_loopback
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.service import InspectionService

SERVICE_NAME = inspection_pb2.DESCRIPTOR.services_by_name["InspectionService"].full_name

_SEND_GRACE_S = 0.5  # for the last answers to leave, before open streams are cut


@asynccontextmanager
async def listening(
    listen: str,
    service: InspectionService,
    inspections: Inspections,
    recipes: recipe_pb2_grpc.RecipeServiceServicer | None = None,
) -> AsyncIterator[str]:
    """Yields the address. Leaving answers the parts in flight first."""
    host, port = parse_loopback(listen)
    options = (
        ("grpc.so_reuseport", 0),  # or a second server would silently share the port
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        # Or gRPC would start to cancel calls at 1,000 in a burst.
        ("grpc.server.max_pending_requests", MAX_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", MAX_CALLS),
    )
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=MAX_CALLS)
    status = health.aio.HealthServicer()
    await status.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
    inspection_pb2_grpc.add_InspectionServiceServicer_to_server(service, server)
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    names = [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME]
    if recipes:
        recipe_pb2_grpc.add_RecipeServiceServicer_to_server(recipes, server)
        names.append(recipe_pb2.DESCRIPTOR.services_by_name["RecipeService"].full_name)
    reflection.enable_server_reflection(names, server)
    try:
        port = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError as error:
        raise InputError(
            f"cannot listen on {listen}: the port is taken or not allowed. "
            "Choose another with --listen."
        ) from error
    await server.start()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(server.stop, _SEND_GRACE_S)
        stack.push_async_callback(inspections.drain)
        stack.push_async_callback(status.enter_graceful_shutdown)
        yield f"{host}:{port}"
