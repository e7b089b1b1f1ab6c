"""A trained recipe's network in PyTorch, on a CUDA GPU where there is one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import nn

from linewarden.contract.geometry import Image
from linewarden.inference.runtime import Model, Outputs
from linewarden.training.loop import best_device

DEVICE = best_device()


class Network:
    """The modules that a training exported, joined as they are in its graph."""

    def __init__(self, exports: list[Any]) -> None:
        stages = [exports[-1]]
        while (wanted := stages[0].kwargs["input_names"]) != ["image"]:
            stages.insert(0, next(e for e in exports[::-1] if e.kwargs["output_names"] == wanted))
        self._names = stages[-1].kwargs["output_names"]
        self._module = nn.Sequential(*(stage.args[0] for stage in stages))
        self._module.to(DEVICE, memory_format=torch.channels_last).eval()
        self._lock = threading.Lock()
        torch.backends.cudnn.allow_tf32 = False  # so that FP32 is FP32

    def as_model(self, half: bool) -> Model:
        def model(tile: Image) -> Outputs:
            outputs = self._infer(torch.tensor(tile[None]), half)
            return {name: output[0] for name, output in zip(self._names, outputs, strict=True)}

        return model

    def tiles_a_second(self, tile: Image, batch: int, seconds: float = 2) -> float:
        """In FP16, from pixels in the host's memory to outputs there."""
        tiles = torch.tensor(np.stack([tile] * batch))
        self._infer(tiles, half=True)
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            self._infer(tiles, half=True)
            count += batch
        return count / elapsed

    def _infer(self, tiles: torch.Tensor, half: bool) -> list[np.ndarray]:
        with self._lock, torch.no_grad(), torch.autocast(DEVICE.type, torch.float16, enabled=half):
            outputs = self._module(tiles.to(DEVICE))
        each = outputs if isinstance(outputs, tuple) else [outputs]
        return [(x.float() if x.is_floating_point() else x).cpu().numpy() for x in each]


@contextmanager
def keeping_exports() -> Iterator[list[Any]]:
    """A recipe holds only a graph, so its modules are caught as they are exported."""
    with mock.patch.object(torch.onnx, "export", wraps=torch.onnx.export) as export:
        yield export.call_args_list
