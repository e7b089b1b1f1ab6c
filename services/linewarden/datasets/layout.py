"""Splits, class folders and masks: which photos to learn from, and which to be measured on."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.datasets import names
from linewarden.datasets.boxes import refuse_box_labels
from linewarden.datasets.files import find_images, subfolders

_LOOSE = "(in no class folder)"


@dataclass(frozen=True)
class TrainingPhotos:
    good: list[Path]
    unused: dict[str, int]  # how many photos of each other class were left out


@dataclass(frozen=True)
class Labelled:
    path: Path
    label: str  # the name of its class folder
    good: bool
    mask: Path | None = None


def training_photos(data: Path, good: str | None = None) -> TrainingPhotos:
    """The good photos of a data set, a split or a bare folder. `good` names the good folder."""
    _require_folder(data)
    for folder in (_absolute(data), data.resolve()):
        if _is_test_split(folder) or _is_test_split(folder.parent):
            raise InputError(
                f"{data} is test data, which is never read for training: give the whole data set, "
                "or its train split"
            )
    split = _child(data, names.TRAIN) or data
    test = _child(split, names.TEST)
    photos = _read(split, good, lambda folder: folder == test or _is_test_split(folder.resolve()))
    unused = dict(Counter(photo.label for photo in photos if not photo.good))
    if all(not photo.good for photo in photos):
        raise InputError(
            f"{split} has no good photos: its name or the folders beside it mark "
            f"{_listed(list(unused))} as defective. If that is wrong, name the folder of good "
            "parts with --good NAME."
        )
    return TrainingPhotos([photo.path for photo in photos if photo.good], unused)


def evaluation_split(data: Path) -> Path:
    """A whole data set's test split, or else its validation split. Any other folder as it is."""
    _require_folder(data)
    split = _child(data, names.TEST) or _child(data, names.VALIDATION)
    if not split and (train := _child(data, names.TRAIN)):
        raise InputError(
            f"{data} has no test or val split. To measure on the training photos, which flatters "
            f"a recipe, give {train}."
        )
    return split or data


def labelled_photos(data: Path, good: str | None = None) -> list[Labelled]:
    """The photos of `evaluation_split`, each with its class and any mask of its defects."""
    photos = _read(evaluation_split(data), good, lambda folder: _is_train_split(folder.resolve()))
    for photo in photos:
        if photo.label == _LOOSE:
            raise InputError(f"{photo.path} lies beside the class folders: move it into one")
    by_stem, mask_folders = cache(_images_by_stem), cache(_mask_folders)

    def find_mask(photo: Labelled) -> Path | None:
        stem, folder = photo.path.stem, _absolute(photo.path.parent)
        places = [(folder, f"{stem}_mask")]
        for masks in mask_folders(folder, photo.label):
            places += [(masks, f"{stem}_mask"), (masks, stem)]
        return next(filter(None, (by_stem(place).get(name) for place, name in places)), None)

    return [photo if photo.good else replace(photo, mask=find_mask(photo)) for photo in photos]


def _read(folder: Path, good: str | None, skip: Callable[[Path], bool]) -> list[Labelled]:
    images = find_images(folder, lambda sub: sub.name.casefold() in names.MASKS or skip(sub))
    masks = {(image.parent, f"{image.stem}_mask") for image in images}
    paths = [image for image in images if (image.parent, image.stem) not in masks]
    if not paths:
        outside = " outside its test split" if _child(folder, names.TEST) else ""
        raise InputError(f"{folder} holds no photos{outside}")
    photos = list(_classify(folder, paths, good))
    if good and not any(photo.good for photo in photos):
        raise InputError(f"--good {good}: {folder} has no folder of photos with that name")
    refuse_box_labels(photo.path for photo in photos if photo.good)
    return photos


def _classify(folder: Path, paths: list[Path], good: str | None) -> Iterator[Labelled]:
    """Descend through lots and wrappers to the level at which folders are classes."""
    groups: dict[str, list[Path]] = defaultdict(list)
    routes = [path.parts[len(folder.parts) : -1] for path in paths]
    for path, route in zip(paths, routes, strict=True):
        groups[route[0] if route else _LOOSE].append(path)
    children = [name for name in groups if name != _LOOSE]
    good_below = any(_is_good(name, good) for name in set().union(*routes))
    wrapper = len(groups) == 1 and all(len(route) > 1 for route in routes)
    own = _own_class(_absolute(folder), good)

    if any(_is_good(name, good) for name in children) or (
        not (own or good_below) and all(map(names.is_bad, groups))
    ):
        for name, group in groups.items():
            yield from _in_class(folder / name, group, name, _is_good(name, good))
    elif own and not good_below:
        yield from _in_class(folder, paths, *own)
    elif wrapper or all(map(names.is_lot, children)):
        label = _absolute(folder).name
        yield from _in_class(folder, groups.pop(_LOOSE, []), label, not good)
        for name, group in groups.items():
            yield from _classify(folder / name, group, good)
    else:
        raise InputError(
            f"which photos in {folder} show good parts? It holds {_listed(children)}, which may "
            f"be classes. Name the good folder with --good NAME, or if all of them are good, say "
            f"--good {_absolute(folder).name}"
        )


def _in_class(folder: Path, paths: list[Path], label: str, good: bool) -> Iterator[Labelled]:
    """A class takes in its subfolders, but good/NG is not good."""
    for path in paths:
        inner = path.parts[len(folder.parts) : -1] if good else ()
        bad = next(filter(names.is_bad, inner), None)
        yield Labelled(path, bad or label, good and not bad)


def _own_class(folder: Path, good: str | None) -> tuple[str, bool] | None:
    """(label, good) if the folder is itself a class folder, or a lot in one."""
    if _is_good(folder.name, good):
        return folder.name, True
    if names.is_bad(folder.name):
        return folder.name, False
    is_split = folder.name.casefold() in names.TRAIN + names.VALIDATION + names.TEST
    if not is_split and any(_is_good(other.name, good) for other in subfolders(folder.parent)):
        return folder.name, False
    return _own_class(folder.parent, good) if names.is_lot(folder.name) else None


def _is_good(name: str, good: str | None) -> bool:
    return name.casefold() == good.casefold() if good else names.is_good(name)


def _mask_folders(folder: Path, label: str) -> list[Path]:
    """Where the masks of the photos in this folder may be."""
    split = next(parent for parent in (folder, *folder.parents) if parent.name == label).parent
    inner = folder.relative_to(split)
    places = [(folder, Path()), (split, inner), (split.parent, split.name / inner)]
    # Splits reuse file names, so masks that name no split belong to one alone.
    if split == (_child(split.parent, names.TEST) or _child(split.parent, names.VALIDATION)):
        places.append((split.parent, inner))
    return [masks / rest for root, rest in places if (masks := _child(root, names.MASKS))]


def _images_by_stem(folder: Path) -> dict[str, Path]:
    images = find_images(folder, skip=lambda sub: True) if folder.is_dir() else []
    return {image.stem: image for image in images}


def _require_folder(data: Path) -> None:
    if not data.is_dir():
        raise InputError(f"{data} {'is not a folder' if data.exists() else 'does not exist'}")
    for folder in (_absolute(data), _absolute(data).parent):
        if folder.name.casefold() in names.MASKS and _child(folder.parent, names.TEST):
            raise InputError(f"{data} holds a data set's masks, not its photos")


def _is_test_split(folder: Path) -> bool:
    return folder.name.casefold() in names.TEST and bool(_child(folder.parent, names.TRAIN))


def _is_train_split(folder: Path) -> bool:
    return folder.name.casefold() in names.TRAIN and bool(_child(folder.parent, names.TEST))


def _child(folder: Path, spellings: Sequence[str]) -> Path | None:
    return next((sub for sub in subfolders(folder) if sub.name.casefold() in spellings), None)


def _absolute(path: Path) -> Path:
    """With "." and ".." spelt out, and links left under the names that people gave them."""
    return Path(os.path.normpath(path.absolute()))


def _listed(folders: list[str]) -> str:
    return ", ".join(folders[:8]) + (", ..." if len(folders) > 8 else "")
