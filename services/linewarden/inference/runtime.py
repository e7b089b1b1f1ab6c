"""Running ONNX models in this process, on OpenVINO."""

import threading
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeAlias

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.parallel import cpu_count
from linewarden.recipe.card import Precision

Outputs: TypeAlias = Mapping[str, NDArray[np.float32]]
Model: TypeAlias = Callable[[Image], Outputs]
"""One RGB tile in, the model's outputs for it by name. Safe to call from many threads."""

# OpenVINO's first exchange with NumPy takes a lock and then the GIL, so two threads that race to it
# deadlock. Here it is made on one, both ways.
_ = ov.Tensor(np.zeros(1, np.uint8), shared_memory=True).data


def float_types(precision: Precision) -> list[str]:
    """The types in which this CPU can do a model's floating-point work, fastest first."""
    has_bf16 = "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    # An int8 model has too little of that work for bf16 to save any time.
    return ["bf16", "f32"] if has_bf16 and precision == "float" else ["f32"]


class OpenVinoModel:
    """Each call takes one core, since parts side by side cost less than one spread over all.

    It runs quicker on tiles of the height and width given as `usual`. Should another size come
    after all, that call waits while the graph is compiled for any.
    """

    def __init__(
        self, onnx: bytes, float_type: str = "f32", usual: tuple[int, int] | None = None
    ) -> None:
        self._onnx, self._float_type, self._usual = onnx, float_type, usual
        self._compiled = {usual: _Compiled(onnx, float_type, usual)}
        self._lock = threading.Lock()

    def __call__(self, tile: Image) -> Outputs:
        size = self._usual if tile.shape[:2] == self._usual else None
        if size not in self._compiled:
            with self._lock:
                if size not in self._compiled:
                    self._compiled[size] = _Compiled(self._onnx, self._float_type, size)
        return self._compiled[size](tile)


class _Compiled:
    def __init__(self, onnx: bytes, float_type: str, size: tuple[int, int] | None) -> None:
        graph = _core().read_model(model=onnx)
        # Read before compiling, which may merge an output with a tensor of another name.
        self._names = [output.get_any_name() for output in graph.outputs]
        shape = graph.input().get_partial_shape()
        shape[0] = 1
        graph.reshape([1, *size, 3] if size else shape)
        config = {
            "INFERENCE_PRECISION_HINT": float_type,
            "NUM_STREAMS": cpu_count(),
            "INFERENCE_NUM_THREADS": cpu_count(),
            "ENABLE_CPU_PINNING": False,
        }
        self._model = _core().compile_model(graph, "CPU", config)
        self._local = threading.local()

    def __call__(self, tile: Image) -> Outputs:
        if not hasattr(self._local, "request"):
            self._local.request = self._model.create_infer_request()
        outputs = self._local.request.infer(tile[None]).to_tuple()
        return {name: output[0] for name, output in zip(self._names, outputs, strict=True)}


@cache
def _core() -> ov.Core:
    return ov.Core()
