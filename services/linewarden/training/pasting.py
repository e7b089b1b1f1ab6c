"""A test set in which a few real defects are pasted on many good parts. It needs no torch."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from linewarden.contract.errors import InputError
from linewarden.contract.writing import writing
from linewarden.datasets import Labelled, read_mask
from linewarden.datasets.names import PASTED, is_pasted
from linewarden.parallel import in_order
from linewarden.preprocess.decode import encode_png, read_image
from linewarden.training.defects import Cutout, cut_out, paste_defect

_TRIES = 10  # pairs of a defect and a good photo, for each photo to make


@dataclass(frozen=True)
class Pasted:
    classes: dict[str, int]  # how many photos were made of each
    unused: dict[Path, str]  # defective photos that gave no defect, each with the reason


def write_test_set(
    photos: Sequence[Labelled],
    out: Path,
    count: int,
    bits: int | None = None,
    seed: int = 0,
    on_photo: Callable[[], None] = lambda: None,
) -> Pasted:
    """Write these photos and `count` pasted ones in the MVTec layout, whole or not at all."""
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} is in the way: give --out a new folder")
    real = [photo for photo in photos if not is_pasted(photo.label)]
    good = [photo.path for photo in real if photo.good]
    defects, unused = _cut_out_all([photo for photo in real if not photo.good], bits)
    if not good or not defects:
        raise InputError(
            f"pasting takes good photos and defects with masks, and there are {len(good)} and "
            f"{len(defects)}. The mask of test/crack/1.png is ground_truth/crack/1_mask.png."
        )
    defects = [defects[index] for index in np.random.default_rng(seed).permutation(len(defects))]

    def make(number: int) -> tuple[str, bytes, bytes]:
        rng = np.random.default_rng([seed, number])
        for turn in range(number, number + _TRIES):
            label, cutout = defects[turn % len(defects)]
            image, mask = paste_defect(read_image(good[rng.integers(len(good))], bits), cutout, rng)
            if mask.any():
                return label, encode_png(image), encode_png(mask * np.uint8(255))
        raise InputError("the defects do not show on the good photos: are their masks right?")

    made: Counter[str] = Counter()
    out.parent.mkdir(parents=True, exist_ok=True)
    with writing(out), tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        folder = Path(scratch, "set")
        for number, photo in enumerate(real):
            # Numbered, since photos from different lots may share a name.
            name = Path(f"{number}-{photo.path.name}")
            image_file, mask_file = _files(folder, "good" if photo.good else photo.label, name)
            shutil.copyfile(photo.path, image_file)
            if photo.mask:
                shutil.copyfile(photo.mask, mask_file.with_suffix(photo.mask.suffix))
        for number, (label, image, mask) in enumerate(in_order(make, range(count))):
            image_file, mask_file = _files(folder, f"{PASTED}_{label}", Path(f"{number}.png"))
            image_file.write_bytes(image)
            mask_file.write_bytes(mask)
            made[label] += 1
            on_photo()
        folder.replace(out.resolve())
    return Pasted(dict(sorted(made.items())), unused)


def _cut_out_all(
    photos: Sequence[Labelled], bits: int | None
) -> tuple[list[tuple[str, Cutout]], dict[Path, str]]:
    defects, unused = [], {}
    for photo in photos:
        if not photo.mask:
            unused[photo.path] = "it has no mask"
            continue
        image = read_image(photo.path, bits)
        if (mask := read_mask(photo, image.shape)).any():
            defects.append((photo.label, cut_out(image, mask)))
        else:
            unused[photo.path] = "its mask is empty"
    return defects, unused


def _files(folder: Path, label: str, name: Path) -> tuple[Path, Path]:
    """Where a photo and its mask go. Their folders are made."""
    photos, masks = folder / "test" / label, folder / "ground_truth" / label
    photos.mkdir(parents=True, exist_ok=True)
    masks.mkdir(parents=True, exist_ok=True)
    return photos / name, masks / f"{name.stem}_mask.png"
