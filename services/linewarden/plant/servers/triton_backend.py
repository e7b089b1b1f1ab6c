"""Triton runs this file, in its own environment, for each instance of an onnxruntime model.

It compiles a graph as `inference.runtime` does, so that the two give the same scores.
"""

import json
import math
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
        given = {key: value["string_value"] for key, value in config["parameters"].items()}
        self._onnx = (folder / args["model_version"] / "model.onnx").read_bytes()
        self._float_type = given.get("float_type", "f32")
        self._usual = tuple(map(int, given.get("usual_tile", "").split()))  # height and width
        instances = sum(group["count"] for group in config["instance_group"])
        share = math.ceil(len(os.sched_getaffinity(0)) / instances)  # of the cores
        self._streams = min(share, config["max_batch_size"])
        self._pool = ThreadPoolExecutor(self._streams)
        self._idle = {self._usual: self._compile(self._usual)}  # by tile size, or () for any

    def execute(self, requests: list[Any]) -> list[Any]:
        """A batch's tiles run side by side, each on one core."""
        images = [triton.get_input_tensor_by_name(each, "image").as_numpy() for each in requests]
        if () not in self._idle and any(tiles.shape[1:3] != self._usual for tiles in images):
            self._idle[()] = self._compile(())
        spread = self._pool.map if min(len(requests), self._streams) > 1 else map
        return [
            triton.InferenceResponse(list(map(triton.Tensor, self._names, outputs)))
            for outputs in list(spread(self._infer, images))
        ]

    def _compile(self, size: tuple[int, ...]) -> list[ov.InferRequest]:
        core = ov.Core()
        graph = core.read_model(model=self._onnx)
        self._names = [output.get_any_name() for output in graph.outputs]
        shape = graph.input().get_partial_shape()
        shape[0] = 1
        graph.reshape([1, *size, 3] if size else shape)
        options = {
            "INFERENCE_PRECISION_HINT": self._float_type,
            "NUM_STREAMS": self._streams,
            "INFERENCE_NUM_THREADS": self._streams,
            "ENABLE_CPU_PINNING": False,
        }
        compiled = core.compile_model(graph, "CPU", options)
        return [compiled.create_infer_request() for _ in range(self._streams)]

    def _infer(self, tiles: NDArray[np.uint8]) -> list[NDArray[np.float32]]:
        idle = self._idle[self._usual if tiles.shape[1:3] == self._usual else ()]
        request = idle.pop()
        try:
            results = [request.infer(tile[None]).to_tuple() for tile in tiles]
        finally:
            idle.append(request)
        return [np.concatenate(output) for output in zip(*results, strict=True)]
