"""Accuracy, cost and GPU agreement of any family on any data set. docs/families.md has the runs."""

import json
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any
from unittest import mock

import torch
import typer
from accuracy import disagreement, render_bottles, test_photos
from gpu import DEVICE, Network, keeping_exports
from report import table
from timing import cpu_ms, inspections

from linewarden.datasets import DataSet, hold_out, open_data_set, open_for_evaluation
from linewarden.evaluation.measure import measure
from linewarden.evaluation.summary import summarise
from linewarden.evaluation.truth import group_samples, known_classes
from linewarden.inference.parity import load_proven, parity_fault
from linewarden.inference.tiles import reference_tiles
from linewarden.parallel import cpu_count
from linewarden.training import fit
from linewarden.training.options import FAMILY_KINDS, OnProgress, TrainOptions
from linewarden.training.train import Training, train

LABELS = {"anomaly": "good", "detect": "boxes", "classify": "classes"}
DATA_SETS = {"anomaly": "mvtec-bottle", "detect": "neu-det", "classify": "magnetic-tile"}
PRECISIONS = {"gpu_fp32": False, "gpu_fp16": True}  # whether each is in half precision
OTHER_OUTCOMES = 0.02  # the share of parts that may be judged otherwise than on the CPU

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, help=__doc__)


@app.command()
def run(
    family: str,
    data: Path,
    folder: Annotated[Path, typer.Argument(help="For the recipe. Figures go to FOLDER.json.")],
    minutes: float | None = None,
    epochs: float | None = None,
    scale: float | None = None,
    weights: str | None = None,
    shrink: Annotated[float | None, typer.Option(help="The share of its input's side.")] = None,
    validation: Annotated[int | None, typer.Option(help="Photos to keep for thresholds.")] = None,
    on_torch: Annotated[bool, typer.Option(help="Score in torch too.")] = DEVICE.type == "cuda",
    batch: Annotated[int, typer.Option(help="Of the tiles that are timed in torch.")] = 32,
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
    with keeping_exports() as exports:
        training = train(open_labelled(data, family, validation), folder, options, reporter())
    record("training", describe(training))

    recipe, runtimes = training.recipe, {"cpu": load_proven}
    if on_torch:
        network, (name,) = Network(exports), recipe.cards
        tile = reference_tiles(recipe, name)[0]
        record("tile", f"{tile.shape[1]}x{tile.shape[0]}")
        record("tiles_a_second", round(network.tiles_a_second(tile, batch)))
        for label, half in PRECISIONS.items():
            model = network.as_model(half)
            if recipe.cards[name].precision == "float":  # torch's network was never rounded to int8
                record(f"{label}_parity_fault", parity_fault(recipe, name, model))
            runtimes[label] = lambda *_, model=model: model

    labelled = open_for_evaluation(data, None, known_classes(recipe))
    samples, verdicts = group_samples(labelled.photos, recipe), {}
    for label, load_model in runtimes.items():
        measurement = measure(recipe, samples, load_model=load_model)
        verdicts[label] = [case.verdict for case in measurement.cases]
        record(label, asdict(summarise(recipe, labelled, measurement)))
        if label != "cpu":
            record(f"{label}_against_cpu", disagreement(verdicts[label], verdicts["cpu"]))


@app.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def gpu(
    context: typer.Context,
    folder: Path,
    data: Annotated[Path, typer.Option(envvar="LINEWARDEN_DATA", exists=True)],
    family: Annotated[list[str] | None, typer.Option(help="By default, every one.")] = None,
    on_cpu: Annotated[bool, typer.Option(help="Only to try this script.")] = False,
) -> None:
    """`run` each family at its full input size, with any other options. Exits 1 on a fault."""
    if DEVICE.type != "cuda" and not on_cpu:
        sys.exit("This needs a CUDA GPU, and PyTorch finds none.")
    folder.mkdir(parents=True, exist_ok=True)
    options = "--on-torch", "--shrink", "1", "--minutes", "3", "--validation", "48", *context.args
    rows = []
    for name in family or FAMILY_KINDS:
        data_set = data / ("fasteners" if name == "ssd-rfb" else DATA_SETS[FAMILY_KINDS[name]])
        command = sys.executable, __file__, "run", name, data_set, folder / name, *options
        if subprocess.run(command).returncode:
            rows.append([name, *[""] * 5, "it failed"])
        else:
            rows.append([name, *gpu_row(json.loads((folder / f"{name}.json").read_text()))])
    headings = "family | training | tile | tiles a second, FP16 | outcomes unlike the CPU's, FP32"
    print(f"\nOn {device_name()}:\n\n{table(f'{headings} | FP16 | faults', rows)}")
    sys.exit(any(row[-1] != "none" for row in rows))


@app.command()
def cost(recipe: Path, data: Path, photos: int = 20) -> None:
    """Milliseconds of CPU time from file to verdict, over all threads, once warm."""
    print(f"{cpu_ms(inspections(recipe, test_photos(recipe, data, photos))):.1f}")


@app.command()
def demo_set(folder: Path, good: int = 300, bad: int = 50) -> None:
    """The demo's bottles as a data set. Most carry water drops."""
    render_bottles(folder, "train", {"good": good})
    render_bottles(folder, "test", {"good": good, "chip": bad, "crack": bad})


def open_labelled(data: Path, family: str, validation: int | None) -> DataSet | list[Path]:
    opened = open_data_set(data, LABELS[FAMILY_KINDS[family]])
    if not isinstance(opened, DataSet):
        return opened.good
    if not validation or validation >= len(opened.validation):
        return opened
    rest, held = hold_out(opened.validation, validation / len(opened.validation), 0)
    return replace(opened, train=(*opened.train, *rest), validation=tuple(held))


def reporter() -> OnProgress:
    last = 0.0

    def progress(doing: str, done: float) -> None:
        nonlocal last
        if time.monotonic() > last + 15:
            last = time.monotonic()
            print(f"{done:4.0%} {doing}", flush=True)

    return progress


def device_name() -> str:
    return torch.cuda.get_device_name() if DEVICE.type == "cuda" else "the CPU"


def describe(training: Training) -> dict[str, object]:
    fitted = training.learnt.fitted
    return {
        "device": device_name(),
        "cores": cpu_count(),
        "seconds": round(training.seconds),
        "cpu_seconds": round(time.process_time()),
        "steps": fitted.steps,
        "epochs": round(fitted.epochs, 1),
        "input": fitted.input.model_dump(exclude_defaults=True),
        "megabytes": len(fitted.onnx) / 1e6,
        "validation": {name: asdict(each) for name, each in training.learnt.classes.items()},
    }


def gpu_row(figures: dict[str, Any]) -> list[object]:
    training, compared = figures["training"], [figures[f"{p}_against_cpu"] for p in PRECISIONS]
    faults = [figures.get(f"{p}_parity_fault") for p in PRECISIONS]
    if any(each["other_outcomes"] > OTHER_OUTCOMES * each["parts"] for each in compared):
        faults.append("too many other outcomes")
    return [
        f"{training['steps']:,} steps in " * bool(training["steps"]) + f"{training['seconds']} s",
        figures["tile"],
        f"{figures['tiles_a_second']:,}",
        *("{other_outcomes} of {parts}".format(**each) for each in compared),
        "; ".join(filter(None, faults)) or "none",
    ]


if __name__ == "__main__":
    app()
