"""The anomaly recipes, trained afresh with default options. The later sections use them."""

import shutil
from pathlib import Path
from typing import Any

from accuracy import evaluate, render_bottles, test_photos
from timing import Finished, cpu_ms, inspections, linewarden

from linewarden.datasets import find_images
from sections import Bench, Figures

DATA_SETS = "mvtec-bottle", "mvtec-screw", "magnetic-tile"


def measure(bench: Bench) -> Figures:
    for name in ("demo", "line", *DATA_SETS):
        shutil.rmtree(bench.folder / name, ignore_errors=True)

    demo = bench.folder / "demo"
    training = linewarden("demo", "--out", demo, "--parts", 1, "--no-stay")
    defects = bench.count(25)
    render_bottles(demo / "set", "test", {"good": 98, "chip": defects, "crack": defects})
    _make_line(demo / "set/test", bench.traffic("demo"))
    yield "demo", _describe(bench.recipe("demo"), demo / "set", training)

    for name in DATA_SETS:
        data, recipe = bench.data / name, bench.recipe(name)
        options = "--model", "anomaly", "--seed", bench.seed, *["--minutes", 0.3] * bench.trial
        yield name, _describe(recipe, data, linewarden("train", data, "--out", recipe, *options))


def _make_line(test: Path, line: Path) -> None:
    """A hundred frames, of which every fiftieth shows a defect."""
    good, chips, cracks = (find_images(test / truth) for truth in ("good", "chip", "crack"))
    line.mkdir()
    for number, photo in enumerate([*good[:49], chips[0], *good[49:], cracks[0]]):
        shutil.copy(photo, line / f"{number:02}.jpg")


def _describe(recipe: Path, data: Path, training: Finished) -> dict[str, Any]:
    return evaluate(recipe, data) | {
        "seconds": training.seconds,
        "peak_gb": training.peak_gb,
        "cpu_ms": cpu_ms(inspections(recipe, test_photos(recipe, data, most=80))),
    }
