"""Triton runs this file, in its own environment, for each instance of an onnxruntime model.

It compiles a graph as `inference.runtime` does, so that the two give the same scores.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import triton_python_backend_utils as triton
from numpy.typing import NDArray


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        folder = Path(triton.get_model_dir()).parent
        if folder.match("/tmp/folder??????"):  # Triton's copy of a model that a client sent
            Path("copies", folder.name).touch()  # to be swept, should Triton be killed
        config = json.loads(args["model_config"])
        float_type = config["parameters"].get("float_type", {}).get("string_value", "f32")
        core, cores = ov.Core(), len(os.sched_getaffinity(0))
        graph = core.read_model(folder / args["model_version"] / "model.onnx")
        self._names = [output.get_any_name() for output in graph.outputs]
        shape = graph.input().get_partial_shape()
        shape[0] = 1
        graph.reshape(shape)
        streams = min(cores, config["max_batch_size"])
        options = {
            "INFERENCE_PRECISION_HINT": float_type,
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": streams,
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(graph, "CPU", options)
        self._idle = [compiled.create_infer_request() for _ in range(streams)]
        self._pool = ThreadPoolExecutor(streams)

    def execute(self, requests: list[Any]) -> list[Any]:
        """A batch's tiles run side by side, each on one core."""
        spread = self._pool.map if len(requests) > 1 else map
        images = [triton.get_input_tensor_by_name(each, "image").as_numpy() for each in requests]
        return [
            triton.InferenceResponse(list(map(triton.Tensor, self._names, outputs)))
            for outputs in list(spread(self._infer, images))
        ]

    def _infer(self, tiles: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        request = self._idle.pop()
        try:
            results = [request.infer(tile[None]).to_tuple() for tile in tiles]
        finally:
            self._idle.append(request)
        return [np.concatenate(output) for output in zip(*results, strict=True)]
