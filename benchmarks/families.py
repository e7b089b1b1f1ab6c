"""Accuracy, cost and GPU agreement of any family on any data set. docs/families.md has the runs.

    python benchmarks/families.py run FAMILY DATA FOLDER [--minutes N] [--scale X]
    python benchmarks/families.py cost RECIPE DATA      # CPU time from file to verdict
    python benchmarks/families.py throughput            # the five papers' networks on an idle GPU
    python benchmarks/families.py demo-set FOLDER       # the demo's bottles as a data set

`run` leaves the recipe in FOLDER, and adds each figure to FOLDER.json as soon as it is known.
"""

import json
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path
from unittest import mock

import numpy as np
import simplejpeg
import torch
import typer

from linewarden.datasets import DataSet, hold_out, open_data_set, open_for_evaluation
from linewarden.demo.render import render_mouth
from linewarden.evaluation.measure import measure
from linewarden.evaluation.summary import summarise
from linewarden.evaluation.truth import group_samples, known_classes
from linewarden.inference.parity import load_proven, parity_fault
from linewarden.inference.runtime import Model
from linewarden.inspector import Inspector
from linewarden.parallel import cpu_count
from linewarden.training import fit, loop
from linewarden.training.families import FAMILIES
from linewarden.training.job import Job, Sample
from linewarden.training.options import FAMILY_KINDS, TrainOptions
from linewarden.training.photos import Photo
from linewarden.training.plan import Network
from linewarden.training.train import Training, train

LABELS = {"anomaly": "good", "detect": "boxes", "classify": "classes"}
OUTPUTS = {
    "anomaly": ("heat", "score"),
    "detect": ("boxes", "scores", "labels"),
    "classify": ("probabilities",),
}
DEVICE = loop.best_device()

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)


@app.command()
def run(
    family: str,
    data: Path,
    folder: Path,
    minutes: float | None = None,
    epochs: float | None = None,
    scale: float | None = None,
    weights: str | None = None,
    shrink: float | None = typer.Option(None, help="Reduce the input as a lack of time would."),
    validation: int | None = typer.Option(None, help="Keep about so many photos for thresholds."),
    on_torch: bool = typer.Option(DEVICE.type == "cuda", help="Score the network in torch too."),
) -> None:
    """Train, then score the test split on the GPU in FP32 and FP16, and as exported on the CPU."""
    figures: dict[str, object] = {}

    def record(name: str, value: object) -> None:
        figures[name] = value
        folder.with_suffix(".json").write_text(json.dumps(figures, indent=1))
        print(f"{folder.name}: {name} is known", flush=True)

    options = TrainOptions(
        model=family, minutes=minutes, epochs=epochs, scale=scale, weights=weights
    )
    if shrink:
        mock.patch.object(fit, "_shrink", return_value=shrink).start()
    with mock.patch.object(loop, "run", wraps=loop.run) as training_loop:  # keeps the network
        training = train(open_labelled(data, family, validation), folder, options, reporter())
    record("training", describe(training))

    recipe, runtimes = training.recipe, {}
    if on_torch and training_loop.called:
        network, ((name, card),) = training_loop.call_args.args[0].network, recipe.cards.items()
        for label, half in (("gpu_fp32", False), ("gpu_fp16", True)):
            model = as_model(network, card.kind, half)
            record(f"{label}_parity_fault", parity_fault(recipe, name, model))
            runtimes[label] = lambda *_, model=model: model
    runtimes["cpu"] = load_proven

    labelled = open_for_evaluation(data, None, known_classes(recipe))
    samples, verdicts = group_samples(labelled.photos, recipe), {}
    for label, load_model in runtimes.items():
        measurement = measure(recipe, samples, load_model=load_model)
        verdicts[label] = [case.verdict for case in measurement.cases]
        record(label, asdict(summarise(recipe, labelled, measurement)))
    for label in sorted(verdicts.keys() - {"cpu"}):
        record(f"{label}_against_cpu", disagreement(verdicts[label], verdicts["cpu"]))


@app.command()
def cost(recipe: Path, data: Path, photos: int = 20) -> None:
    """Milliseconds of CPU time for a part, over all threads, once warm."""
    inspector = Inspector(recipe)
    every = open_for_evaluation(data, None, known_classes(inspector.recipe)).photos
    paths = [photo.path for photo in every[:: max(1, len(every) // photos)][:photos]]
    inspector.inspect(paths[0])
    start = time.process_time()
    for path in paths:
        inspector.inspect(path)
    print(f"{1000 * (time.process_time() - start) / len(paths):.1f}")


@app.command()
def throughput(batch: int = 32, seconds: float = 1, resnet: str = "", vgg: str = "") -> None:
    """Tiles a second in FP16, from pixels in the host's memory to outputs there."""
    photo = Photo(Path("blank"), (640, 640), 0, lambda: np.zeros((640, 640), np.uint8))
    sample = Sample(photo, np.array([0]), np.array([[0, 0, 320, 320]], np.float32))
    weights = {"ssd-gc": resnet, "ssd-rfb": vgg, "faster-rcnn": vgg}
    for family in (name for name, each in FAMILIES.items() if each.module.startswith("papers")):
        plan = fit.make_plan(family, Job([sample], [], 6, weights.get(family)))
        network = plan.network.to(DEVICE, memory_format=torch.channels_last).eval()
        tiles = torch.randint(256, (batch, *plan.input.size, 3), dtype=torch.uint8)
        infer(network, tiles, half=True)
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            infer(network, tiles, half=True)
            count += batch
        print(f"| {family} | {plan.input.size} | {count / elapsed:.0f} |", flush=True)


@app.command()
def demo_set(folder: Path, good: int = 300, bad: int = 50) -> None:
    """Good bottles for training, and other ones for the test. Most carry water drops."""
    sets = [("train/good", None, good), ("test/good", None, good)]
    sets += [(f"test/{defect}", defect, bad) for defect in ("chip", "crack")]
    for index, (name, defect, count) in enumerate(sets):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for seed in range(100_000 * index, 100_000 * index + count):
            image = render_mouth(seed, defect).image
            (folder / name / f"{seed}.jpg").write_bytes(simplejpeg.encode_jpeg(image, 92))


def open_labelled(data: Path, family: str, validation: int | None) -> DataSet | list[Path]:
    opened = open_data_set(data, LABELS[FAMILY_KINDS[family]])
    if not isinstance(opened, DataSet):
        return opened.good
    if not validation or validation >= len(opened.validation):
        return opened
    rest, held = hold_out(opened.validation, validation / len(opened.validation), 0)
    return replace(opened, train=(*opened.train, *rest), validation=tuple(held))


def reporter():
    last = 0.0

    def progress(doing: str, done: float) -> None:
        nonlocal last
        if time.monotonic() > last + 15:
            last = time.monotonic()
            print(f"{done:4.0%} {doing}", flush=True)

    return progress


def describe(training: Training) -> dict[str, object]:
    fitted = training.learnt.fitted
    return {
        "device": torch.cuda.get_device_name() if DEVICE.type == "cuda" else "CPU",
        "cores": cpu_count(),
        "seconds": round(training.seconds),
        "cpu_seconds": round(time.process_time()),
        "steps": fitted.steps,
        "epochs": round(fitted.epochs, 1),
        "input": fitted.input.model_dump(exclude_defaults=True),
        "megabytes": len(fitted.onnx) / 1e6,
        "validation": {name: asdict(each) for name, each in training.learnt.classes.items()},
    }


def infer(network: Network, tiles: torch.Tensor, half: bool) -> list[np.ndarray]:
    with torch.no_grad(), torch.autocast(DEVICE.type, torch.float16, enabled=half):
        outputs = network(tiles.to(DEVICE))
    return [each.cpu().numpy() for each in (outputs if isinstance(outputs, tuple) else [outputs])]


def as_model(network: Network, kind: str, half: bool) -> Model:
    torch.backends.cudnn.allow_tf32 = False
    network.to(DEVICE)
    lock = threading.Lock()

    def model(tile: np.ndarray) -> dict[str, np.ndarray]:
        with lock:
            outputs = infer(network, torch.tensor(tile[None]), half)
        return {name: output[0] for name, output in zip(OUTPUTS[kind], outputs, strict=True)}

    return model


def disagreement(verdicts: list, references: list) -> dict[str, float]:
    pairs = list(zip(verdicts, references, strict=True))
    scores = [
        abs(ours.score - theirs.score)
        for verdict, reference in pairs
        for ours, theirs in zip(verdict.views[0].checks, reference.views[0].checks, strict=False)
    ]
    return {
        "parts": len(pairs),
        "other_outcomes": sum(verdict.outcome != reference.outcome for verdict, reference in pairs),
        "median_score_difference": float(np.median(scores)),
        "largest_score_difference": max(scores),
    }


if __name__ == "__main__":
    app()
