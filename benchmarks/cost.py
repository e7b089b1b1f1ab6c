"""A recipe's cost beside a peer's, in OpenVINO and in one run. The other benchmarks use it."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import onnx
from anomaly import COMMAND, train

from linewarden.contract.geometry import Image
from linewarden.inference.parity import load_proven
from linewarden.inference.runtime import OpenVinoModel, float_types
from linewarden.inspector import Inspector
from linewarden.preprocess.crop import cut_tiles, plan_crop
from linewarden.preprocess.decode import read_image
from linewarden.training.quantise import to_int8

ROUNDS = 15

Work = Callable[[], object]


def train_and_evaluate(data: Path, recipe: Path) -> tuple[dict, str]:
    """The figures of `evaluate`, and the model in words. A recipe that is there already is kept."""
    training = "trained before"
    if not recipe.exists():
        training = "{:.0f} s, {:.1f} GB".format(*train(data, recipe, "0"))
    figures = json.loads(subprocess.check_output([*COMMAND, "evaluate", recipe, data, "--json"]))
    (card,) = Inspector(recipe).recipe.cards.values()
    size = "{}x{}".format(*card.input.size) if card.input.size else f"scale {card.input.scale:g}"
    return figures, f"{card.precision}, {size} | {training}"


def ours(recipe: Path, photos: Sequence[Path]) -> dict[str, list[Work]]:
    """The network alone, and all of an inspection: the frame's checks, crop, findings and rules."""
    inspector, images = Inspector(recipe), [read_image(photo) for photo in photos]
    ((name, card),) = inspector.recipe.cards.items()
    model = load_proven(inspector.recipe, name)
    tiled = [list(cut_tiles(x, plan_crop(x.shape, None, None, card.input))) for x in images]
    return {
        f"{recipe.name}, network alone": [lambda x=tiles: list(map(model, x)) for tiles in tiled],
        f"{recipe.name}, pixels to verdict": [partial(inspector.inspect, x) for x in images],
        f"{recipe.name}, file to verdict": [partial(inspector.inspect, x) for x in photos],
    }


def peer(name: str, graph: onnx.ModelProto, tiles: Sequence[Image]) -> dict[str, list[Work]]:
    """The network alone, which takes `image`, in its fastest float type and in int8."""
    float_type = float_types("float")[0]
    models = {
        float_type: OpenVinoModel(graph.SerializeToString(), float_type),
        "int8": OpenVinoModel(to_int8(graph, tiles[:2]).SerializeToString()),
    }
    return {
        f"{name}, {precision}, network alone": [partial(model, x) for x in tiles]
        for precision, model in models.items()
    }


def print_costs(contenders: Mapping[str, Sequence[Work]]) -> None:
    """They take turns, so that a busy spell of the machine slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, works in contenders.items():
            works[0]()  # fills the caches again
            start = time.process_time()
            for work in works:
                work()
            times[name].append(1000 * (time.process_time() - start) / len(works))
    print("\n| | CPU ms an image |\n| --- | --- |")
    for name, rounds in times.items():
        print(f"| {name} | {median(rounds):.2f} |")
