"""Accuracy and cost of the anomaly check, trained with default options on public data.

    LINEWARDEN_DATA=... python benchmarks/anomaly.py FOLDER [SEED...]

It prints a Markdown table, and leaves each recipe in FOLDER. With several seeds there is a row for
each, which shows how much a figure owes to the luck of the split.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from linewarden.datasets import find_images
from linewarden.inspector import Inspector

DATA_SETS = ("mvtec-bottle", "mvtec-screw", "magnetic-tile")
COMMAND = (sys.executable, "-m", "linewarden")
COLUMNS = (
    "data set | seed | image AUROC | pixel AUROC | escapes | false rejects | model | train s "
    "| train GB | CPU ms a part"
)


def train(data: Path, recipe: Path, seed: str) -> tuple[float, float]:
    """Wall seconds and peak gigabytes of the whole command."""
    start = time.perf_counter()
    command = [
        *COMMAND,
        "train",
        str(data),
        "--model",
        "anomaly",
        "--out",
        str(recipe),
        "--seed",
        seed,
    ]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def cpu_ms(inspector: Inspector, photos: list[Path]) -> float:
    """From file to verdict, over all threads, once warm."""
    for photo in photos:
        inspector.inspect(photo)
    start = time.process_time()
    for photo in photos:
        inspector.inspect(photo)
    return 1000 * (time.process_time() - start) / len(photos)


def measure(data: Path, recipe: Path, seed: str) -> list[str]:
    seconds, gigabytes = train(data, recipe, seed)
    evaluate = [*COMMAND, "evaluate", str(recipe), str(data), "--json"]
    figures = json.loads(subprocess.check_output(evaluate))
    inspector = Inspector(recipe)
    (card,) = inspector.recipe.cards.values()
    return [
        data.name,
        seed,
        f"{figures['image_auroc']:.4f}",
        f"{figures['pixel_auroc']:.4f}" if figures["pixel_auroc"] else "no masks",
        f"{figures['escapes']} of {figures['bad_parts']}",
        f"{figures['false_rejects']} of {figures['good_parts']}",
        f"{card.weights.split('.')[0]}, {card.precision}, scale {card.input.scale:g}",
        f"{seconds:.0f}",
        f"{gigabytes:.1f}",
        f"{cpu_ms(inspector, find_images(data / 'test')[::2]):.1f}",
    ]


def main(folder: str, *seeds: str) -> None:
    print(f"| {COLUMNS} |\n|{' --- |' * len(COLUMNS.split('|'))}")
    for name in DATA_SETS:
        for seed in seeds or ("0",):
            row = measure(Path(os.environ["LINEWARDEN_DATA"], name), Path(folder, name), seed)
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
