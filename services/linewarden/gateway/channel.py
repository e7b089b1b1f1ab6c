"""Channels to a gateway, or to all the gateways behind one name."""

import json
from collections.abc import Callable
from typing import Any

import grpc

from linewarden.access.credentials import Credentials
from linewarden.access.watched import read_file
from linewarden.contract.limits import MAX_MESSAGE_BYTES

_REPEATABLE = "Inspect", "GetVerdict", "ListRecipes"
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    # A call that meets a stopping gateway goes on to the next. gRPC says CANCELLED to one that
    # comes in the very moment of the stop. One that its own caller cancels is never repeated.
    "methodConfig": [
        {
            "name": [
                {"service": "linewarden.v1.InspectionService", "method": method}
                for method in _REPEATABLE
            ],
            "retryPolicy": {
                "maxAttempts": 5,
                "initialBackoff": "0.005s",
                "maxBackoff": "0.04s",
                "backoffMultiplier": 2,
                "retryableStatusCodes": ["UNAVAILABLE", "CANCELLED"],
            },
        }
    ],
}
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # gRPC would otherwise wait up to two minutes before it noticed that the server was back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A machine that dies closes no connection, and would go on getting its share of the calls.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),  # without which that one has no effect
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
    # A name is looked up again whenever a connection ends, but by default only every 30 s.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.per_rpc_retry_buffer_size", 64 * 2**20),  # a larger request is not repeated
    ("grpc.use_local_subchannel_pool", 1),  # or all of a process's clients share one connection
)


def open_channel(address: str, credentials: Credentials | None = None) -> grpc.Channel:
    """Every call on it carries the token. By default, credentials come from the environment."""
    credentials = credentials or Credentials.from_environment()
    if credentials.uses_tls(address):
        channel = grpc.secure_channel(address, *_tls(credentials))
    else:
        channel = grpc.insecure_channel(address, _OPTIONS)
    return grpc.intercept_channel(channel, _Bearer(credentials)) if credentials.token else channel


def open_async_channel(address: str, credentials: Credentials) -> grpc.aio.Channel:
    """Give each call `credentials.metadata`: an interceptor would cost it a task."""
    if credentials.uses_tls(address):
        return grpc.aio.secure_channel(address, *_tls(credentials))
    return grpc.aio.insecure_channel(address, _OPTIONS)


def _tls(credentials: Credentials) -> tuple[grpc.ChannelCredentials, list[tuple[str, Any]]]:
    options: list[tuple[str, Any]] = [*_OPTIONS]
    if credentials.server_name:
        options.append(("grpc.ssl_target_name_override", credentials.server_name))
    files = credentials.ca, credentials.client_key, credentials.client_cert
    pems = [read_file(path) if path else None for path in files]
    credentials.check_files()
    return grpc.ssl_channel_credentials(*pems), options


class _Bearer(
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamUnaryClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    """gRPC's own call credentials need TLS, and start a thread for each call."""

    def __init__(self, credentials: Credentials) -> None:
        self._metadata = credentials.metadata

    def _send(self, continuation: Callable[..., Any], details: Any, request: Any) -> Any:
        metadata = (*(details.metadata or ()), *self._metadata)
        return continuation(details._replace(metadata=metadata), request)

    intercept_unary_unary = intercept_unary_stream = _send  # type: ignore[assignment]
    intercept_stream_unary = intercept_stream_stream = _send  # type: ignore[assignment]
