"""The peers' models alone, in OpenVINO, on as many threads as linewarden's own."""

import json
import logging
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import linewarden  # noqa: F401  (it switches off the telemetry of the next two)

# isort: split
import nncf
import numpy as np
import openvino as ov
from timing import Work, by_turns, inspections

from linewarden.parallel import cpu_count, in_order

PYTHON = Path(__file__).parents[2] / "build/peers/bin/python"
RANGE_PHOTOS = 16  # which set int8's ranges
TIMED_PHOTOS = 4  # a network's cost does not depend on what they show


@dataclass(frozen=True)
class Peer:
    facts: dict[str, Any]
    models: dict[str, ov.CompiledModel]  # "float", in the fastest such type, and "int8"
    inputs: np.ndarray  # (photos, 1, 3, height, width)

    def scores(self, precision: str) -> np.ndarray:
        model = self.models[precision]
        outputs = in_order(lambda x: model.create_infer_request().infer(x)[0], self.inputs)
        return np.ravel(list(outputs))

    def works(self, precision: str) -> list[Work]:
        infer = self.models[precision].create_infer_request().infer
        shared = {"share_inputs": True, "share_outputs": True}
        return [partial(infer, x, **shared) for x in self.inputs[:TIMED_PHOTOS]]


def export(
    name: str, photos: Sequence[Path], train: Path = Path(), stop_after_s: float | None = None
) -> Peer:
    """One of `export.PEERS`. It learns from the folder `train`, if at all, and judges `photos`."""
    print(f"  exporting {name}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Ultralytics").mkdir()
        Path(folder, "Ultralytics", "Arial.ttf").touch()  # or it is fetched
        offline = {"HF_HUB_OFFLINE": "1", "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false"}
        script = PYTHON, "-W", "ignore", Path(__file__).with_name("export.py")
        arguments = name, train, folder, time.monotonic(), stop_after_s or ""
        subprocess.run(
            [*script, *map(str, arguments)],
            input="\n".join(map(str, photos)).encode(),
            env=os.environ | offline | {"YOLO_CONFIG_DIR": folder, "PYTHONPATH": ""},
            check=True,
        )
        facts = json.loads(Path(folder, "facts.json").read_text())
        inputs = np.load(Path(folder, "inputs.npy"))[:, None]
        graph = ov.Core().read_model(Path(folder, "model.onnx").read_bytes())
    models = {"float": _compile(graph), "int8": _compile(_quantise(graph, inputs))}
    facts["float_type"] = models["float"].get_property("INFERENCE_PRECISION_HINT").get_type_name()
    return Peer(facts, models, inputs)


def race(
    recipe: Path, photos: Sequence[Path], peers: dict[str, Peer], rounds: int
) -> dict[str, Any]:
    """CPU milliseconds: ours from file to verdict, and each peer's by precision."""
    theirs = {(name, p): peer.works(p) for name, peer in peers.items() for p in peer.models}
    costs = by_turns({"linewarden": inspections(recipe, photos)} | theirs, rounds)
    by_peer = {name: {p: costs[name, p] for p in peer.models} for name, peer in peers.items()}
    return {"linewarden": costs["linewarden"]} | by_peer


def _quantise(graph: ov.Model, inputs: np.ndarray) -> ov.Model:
    """Its ranges come from test photos, as those of its training photos would clip every score."""
    some = list(inputs[:: -(-len(inputs) // RANGE_PHOTOS)])
    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(StringIO()):  # NNCF draws bars of its own
        return nncf.quantize(graph, nncf.Dataset(some), subset_size=len(some))


def _compile(graph: ov.Model) -> ov.CompiledModel:
    """Each call takes one core. OpenVINO chooses bfloat16 where the CPU has it."""
    threads = {"NUM_STREAMS": cpu_count(), "INFERENCE_NUM_THREADS": cpu_count()}
    return ov.Core().compile_model(graph, "CPU", threads | {"ENABLE_CPU_PINNING": False})
