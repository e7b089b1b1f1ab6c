"""Running ONNX models in this process, on OpenVINO."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import TypeAlias

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from linewarden.contract.geometry import Image

Outputs: TypeAlias = Mapping[str, NDArray[np.float32]]
Model: TypeAlias = Callable[[Image], Outputs]
"""One RGB tile in, the model's outputs for it by name. Safe to call from many threads."""


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def float_types() -> Iterator[str]:
    """The types in which this CPU can do a model's floating-point work, fastest first."""
    if "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        yield "bf16"
    yield "f32"


class OpenVinoModel:
    """Each call takes one core, since parts side by side cost less than one spread over all."""

    def __init__(self, onnx: bytes, float_type: str) -> None:
        graph = _core().read_model(model=onnx)
        shape = graph.input().get_partial_shape()
        shape[0] = 1
        graph.reshape(shape)
        config = {
            "INFERENCE_PRECISION_HINT": float_type,
            "NUM_STREAMS": cpu_count(),
            "INFERENCE_NUM_THREADS": cpu_count(),
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = _core().compile_model(graph, "CPU", config)
        self._names = [output.get_any_name() for output in self._compiled.outputs]
        self._local = threading.local()

    def __call__(self, tile: Image) -> Outputs:
        if not hasattr(self._local, "request"):
            self._local.request = self._compiled.create_infer_request()
        outputs = self._local.request.infer(tile[None]).to_tuple()
        return {name: output[0] for name, output in zip(self._names, outputs, strict=True)}


@cache
def _core() -> ov.Core:
    return ov.Core()
