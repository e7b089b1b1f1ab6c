"""The calls to Triton. Each has a timeout, and fails with `ConnectionError` or `Refused`."""

import secrets
from typing import Any, Self

import grpc
import numpy as np
from google.protobuf import json_format, text_format
from grpc import StatusCode
from numpy.typing import NDArray
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc

from linewarden.contract.limits import MAX_MESSAGE_BYTES

ANSWER_SECONDS = 2  # a Triton that is silent for longer counts as frozen
INFER_SECONDS = 10
LOAD_SECONDS = 900  # TensorRT takes minutes to build an engine

_SILENCE = (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED, StatusCode.CANCELLED)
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
    """Any thread may use it."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._channel = grpc.insecure_channel(address, list(_CHANNEL.items()))
        self._stub = service_pb2_grpc.GRPCInferenceServiceStub(self._channel)
        self._refused: dict[str, str] = {}  # versions, by model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def require_live(self) -> None:
        if not self._call("ServerLive", service_pb2.ServerLiveRequest()).live:
            raise ConnectionError(f"Triton at {self.address} is starting or stopping")

    def is_ready(self, name: str, version: str = "") -> bool:
        request = service_pb2.ModelReadyRequest(name=name, version=version)
        return bool(self._call("ModelReady", request).ready)

    def version(self, name: str) -> str | None:
        if not self.is_ready(name):
            return None
        metadata = self._call("ModelMetadata", service_pb2.ModelMetadataRequest(name=name))
        return str(metadata.versions[0])

    def models(self) -> set[str]:
        """From the statistics, since the repository's index omits the models that clients send."""
        statistics = self._call("ModelStatistics", service_pb2.ModelStatisticsRequest())
        return {model.name for model in statistics.model_stats}

    def load(self, name: str, config: str, onnx: bytes) -> str:
        """Its new, random version, once it is warm. Any other stops taking calls then."""
        # Triton keeps a copy on disk of each version that it refuses, so a retry takes the same.
        version = self._refused.pop(name, None) or str(1 + secrets.randbits(62))
        parsed = text_format.Parse(config, model_config_pb2.ModelConfig(name=name))
        files = {
            "config": {"string_param": json_format.MessageToJson(parsed)},
            f"file:{version}/model.onnx": {"bytes_param": onnx},
        }
        request = service_pb2.RepositoryModelLoadRequest(model_name=name, parameters=files)
        try:
            self._call("RepositoryModelLoad", request, LOAD_SECONDS)
        except Refused:
            self._refused[name] = version
            raise
        return version

    def unload(self, name: str) -> None:
        request = service_pb2.RepositoryModelUnloadRequest(model_name=name)
        self._call("RepositoryModelUnload", request, INFER_SECONDS)

    def regions(self) -> set[str]:
        request = service_pb2.SystemSharedMemoryStatusRequest()
        return set(self._call("SystemSharedMemoryStatus", request).regions)

    def register(self, region: str, size: int) -> None:
        request = service_pb2.SystemSharedMemoryRegisterRequest(
            name=region, key=f"/{region}", byte_size=size
        )
        self._call("SystemSharedMemoryRegister", request)

    def unregister(self, region: str) -> None:
        request = service_pb2.SystemSharedMemoryUnregisterRequest(name=region)
        self._call("SystemSharedMemoryUnregister", request)

    def infer(
        self, name: str, version: str, tile: NDArray[np.uint8], region: str | None = None
    ) -> dict[str, NDArray[np.float32]]:
        """The outputs for a batch of this one tile, which Triton reads from `region` if given."""
        request = service_pb2.ModelInferRequest(model_name=name, model_version=version)
        image = request.inputs.add(name="image", datatype="UINT8", shape=(1, *tile.shape))
        if region:
            image.parameters["shared_memory_region"].string_param = region
            image.parameters["shared_memory_byte_size"].int64_param = tile.nbytes
        else:
            request.raw_input_contents.append(tile.tobytes())
        response = self._call("ModelInfer", request, INFER_SECONDS)
        try:
            return {
                output.name: np.frombuffer(bytearray(raw), np.float32).reshape(output.shape)
                for output, raw in zip(response.outputs, response.raw_output_contents, strict=True)
            }
        except ValueError as error:
            raise Refused(f"Triton at {self.address} left out a tensor's contents") from error

    def _call(self, method: str, request: Any, seconds: float = ANSWER_SECONDS) -> Any:
        try:
            return getattr(self._stub, method)(request, timeout=seconds)
        except grpc.RpcError as error:
            kind = ConnectionError if error.code() in _SILENCE else Refused
            raise kind(f"Triton at {self.address}: {error.details()}") from None
        except ValueError as error:  # the channel is closed
            raise ConnectionError(f"Triton at {self.address}: {error}") from None
