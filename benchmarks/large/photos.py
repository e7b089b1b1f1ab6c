"""Many photos. They are small, so that what shows is the cost of their number."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from large.frames import link
from large.timing import Rows, Table, command, kept, python, scratch_in
from support.plates import DEFECT, HURRY, plate

FEW, MANY = 50, 5000

_BAD_EVERY = 10
_READ = (
    "import pathlib, sys, linewarden.datasets as d; "
    "d.describe_data_set(d.open_data_set(pathlib.Path(sys.argv[1])))"
)


def _photographed(folder: Path, count: int) -> Path:
    """So many good photos, and as many with a defect in every tenth, labelled in three ways."""

    def make(home: Path) -> None:
        (home / "good").mkdir()
        (home / "yolo/labels").mkdir(parents=True)
        mask, (x, y) = np.zeros_like(plate(0)), DEFECT
        mask[y - 9 : y + 9, x - 9 : x + 9] = 255
        cv2.imwrite(str(home / "mask.png"), mask)
        for seed in range(count):
            name, bad = f"{seed}.jpg", seed % _BAD_EVERY == 0
            cv2.imwrite(str(photo := home / "good" / name), plate(seed))
            if bad:
                cv2.imwrite(str(photo := home / name), plate(seed, defect=True))
                link(home / "mask.png", home / f"set/ground_truth/crack/{seed}_mask.png")
            for labelled in ("set/test", "classes"):
                link(photo, home / labelled / ("crack" if bad else "good") / name)
            link(photo, home / "yolo/images" / name)
            box = f"0 {x / mask.shape[1]} {y / len(mask)} 0.1 0.15\n"
            (home / f"yolo/labels/{seed}.txt").write_text(box * bad)

    kept(home := folder / f"photos-{count}", make)
    return home


def _column(count: int, folder: Path) -> Rows:
    home, recipe = _photographed(folder, count), folder / "photos-recipe"
    few = _photographed(folder, FEW) / "good"
    kept(recipe, lambda out: command("train", few, "--out", out, "--minutes", HURRY))
    yield "reading class folders for `train`", python("-c", _READ, home / "classes")
    yield "reading YOLO labels for `train`", python("-c", _READ, home / "yolo")
    yield "`inspect`", command("inspect", recipe, home / "set/test", "--json")
    with scratch_in(folder) as scratch:
        report = "--report", scratch / "report.html"
        yield "`evaluate --report`, with masks", command("evaluate", recipe, home / "set", *report)
        yield "`paste`, 200 photos", command("paste", home / "set", "--out", scratch / "pasted")


def _training(count: int, folder: Path) -> Rows:
    good = _photographed(folder, count) / "good"
    with scratch_in(folder) as scratch:
        yield "`train` on good photos", command("train", good, "--out", scratch / "recipe")


TABLE: Table = {f"{count:,} photos": partial(_column, count) for count in (FEW, MANY)}
TRAINING: Table = {f"{count:,} photos": partial(_training, count) for count in (FEW, MANY)}
