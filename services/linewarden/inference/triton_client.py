"""The calls that we make to Triton. Each has a timeout, and fails with `OSError`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import grpc
from google.protobuf import json_format, text_format
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc

from linewarden.contract.limits import MAX_MESSAGE_BYTES

ANSWER_SECONDS = 2  # a Triton that is silent for longer counts as frozen
LOAD_SECONDS = 600  # TensorRT takes minutes to build an engine

_SILENCE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED)
_CHANNEL = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 200,
    "grpc.use_local_subchannel_pool": 1,
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
}


class Refused(OSError):
    """Triton is there, and says no."""


class Client:
    def __init__(self, address: str) -> None:
        self.address = address
        self._channel = grpc.insecure_channel(address, list(_CHANNEL.items()))
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._channel.close()

    def versions(self) -> dict[str, str]:
        request = service_pb2.RepositoryIndexRequest(ready=True)
        with self._errors():
            return {
                m.name: m.version
                for m in self._stub.RepositoryIndex(request, ANSWER_SECONDS).models
            }

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            kind = OSError if error.code() in _SILENCE else Refused
            raise kind(f"Triton at {self.address}: {error.details()}") from None
