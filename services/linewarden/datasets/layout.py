"""Splits, class folders and masks: which photos to learn from, and which to be measured on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeAlias

from linewarden.contract.errors import InputError
from linewarden.datasets import names
from linewarden.datasets.examples import Labelled, Problem
from linewarden.datasets.files import absolute, find_images, subfolders
from linewarden.datasets.names import Naming, Split

LOOSE = "(in no class folder)"

_Test: TypeAlias = Callable[[Path], bool]

_MANY_CLASSES = 4  # with no good name among so many, and a defect's, they are all defects


def photos_to_learn(data: Path, naming: Naming) -> tuple[list[Labelled], list[Labelled]]:
    """The photos of the train split, and those of the validation split if there is one."""
    data = _unwrapped(data)
    train, validation = _child(data, "train"), _child(data, "validation")
    split = train or data
    test = _child(split, "test")
    photos = _read(split, naming, lambda folder: folder == test or is_test_split(folder.resolve()))
    require_good_answered(split, photos, naming)
    if not (train and validation and find_images(validation, _is_masks)):
        return photos, []
    known = {names.fold(photo.label): photo.good for photo in photos}
    try:
        return photos, _read(validation, replace(naming, known=known), is_test_split)
    except InputError:
        if all(photo.good for photo in photos):  # an anomaly check has no use for them
            return photos, []
        raise


def photos_passed_over(data: Path, *, validated: bool) -> Iterator[Problem]:
    """Those beside the train split, but for tests, masks and a validation split that is in use."""
    data = _unwrapped(data)
    if not (train := _child(data, "train")):
        return
    used = train, _child(data, "validation") if validated else None

    def skip(folder: Path) -> bool:
        is_test = names.split_of(folder.name) == "test" or is_test_split(folder.resolve())
        return folder in used or is_test or _is_masks(folder)

    places = Counter(photo.relative_to(data).parts[0] for photo in find_images(data, skip))
    for name, count in places.items():
        photos = f", with {count} photo{'s' * (count > 1)}" * (data / name).is_dir()
        yield Problem(data / name, f"is outside the train split{photos}: left out")


def photos_to_measure(data: Path, naming: Naming) -> tuple[Path, list[Labelled]]:
    """The test split, or else the validation split, or any other folder as it is, and its photos.

    Each has its class and any mask of its defects.
    """
    data = _unwrapped(data)
    split = _child(data, "test") or _child(data, "validation") or data
    if split == data and (train := _child(data, "train")):
        raise InputError(
            f"{data} has no test or val split. To measure on the training photos, which flatters "
            f"a recipe, give {train}."
        )
    photos = _read(split, naming, lambda folder: _is_split(folder.resolve(), "train", "test"))
    require_good_answered(split, photos, naming)
    for photo in photos:
        if photo.label == LOOSE:
            raise InputError(f"{photo.path} lies beside the class folders: move it into one")
    find_mask = _mask_finder()
    return split, [each if each.good else replace(each, mask=find_mask(each)) for each in photos]


def require_photo_folder(data: Path) -> None:
    if not data.is_dir():
        raise InputError(f"{data} {'is not a folder' if data.exists() else 'does not exist'}")
    for folder in (absolute(data), absolute(data).parent):
        if _is_masks(folder) and _child(folder.parent, "test"):
            raise InputError(f"{data} holds a data set's masks, not its photos")


def require_good_answered(folder: Path, photos: Sequence[Labelled], naming: Naming) -> None:
    found = any(each.good or any(map(naming.is_good, each.box_labels)) for each in photos)
    if naming.good not in (None, names.NO_GOOD_CLASS) and not found:
        raise InputError(f"--good {naming.good}: {folder} has no folder of photos with that name")


def is_test_split(folder: Path) -> bool:
    return _is_split(folder, "test", beside="train")


def listed(classes: Sequence[str]) -> str:
    return ", ".join(classes[:8]) + (", ..." if len(classes) > 8 else "")


def _read(folder: Path, naming: Naming, skip: _Test) -> list[Labelled]:
    images = find_images(folder, lambda sub: _is_masks(sub) or skip(sub))
    masks = {(image.parent, names.composed(f"{image.stem}_mask")) for image in images}
    paths = [image for image in images if (image.parent, names.composed(image.stem)) not in masks]
    if not paths:
        outside = " outside its test split" if _child(folder, "test") else ""
        raise InputError(f"{folder} holds no photos{outside}")
    # A folder may hold a subfolder for each of thousands of parts, so it is listed once.
    return list(_classify(folder, paths, naming, cache(partial(_holds_good, naming))))


def _classify(
    folder: Path, paths: list[Path], naming: Naming, holds_good: _Test
) -> Iterator[Labelled]:
    """Descend through lots and wrappers to the level at which folders are classes."""
    groups: dict[str, list[Path]] = defaultdict(list)
    routes = [path.parts[len(folder.parts) : -1] for path in paths]
    for path, route in zip(paths, routes, strict=True):
        groups[route[0] if route else LOOSE].append(path)
    children = [name for name in groups if name != LOOSE]
    good_below = any(map(naming.is_good, set().union(*routes)))
    wrapper = len(groups) == 1 and all(len(route) > 1 for route in routes)
    own = _own_class(absolute(folder), naming, holds_good)
    only_defects = (
        all(map(naming.is_bad, groups))
        or (len(children) >= _MANY_CLASSES and any(map(naming.is_bad, children)))
        or (len(children) > 1 and naming.good == names.NO_GOOD_CLASS)
    )
    # A data set may be named after defects, and then its classes are still its subfolders.
    in_one_class = own and (own[1] or not only_defects or _has_good_beside(folder, holds_good))

    if any(map(naming.is_good, children)) or (only_defects and not (in_one_class or good_below)):
        for name, group in groups.items():
            yield from _in_class(folder / name, group, name, naming.is_good(name))
    elif own and not good_below:
        yield from _in_class(folder, paths, *own)
    elif wrapper or all(map(names.is_lot, children)):
        label = absolute(folder).name
        yield from _in_class(folder, groups.pop(LOOSE, []), label, not naming.good)
        for name, group in groups.items():
            yield from _classify(folder / name, group, naming, holds_good)
    else:
        raise InputError(
            f"which photos in {folder} show good parts? It holds {listed(children)}, which may "
            f"be classes. Name the good folder with --good NAME. If all of them are good, say "
            f"--good {absolute(folder).name}, and if none is, --good {names.NO_GOOD_CLASS}"
        )


def _in_class(folder: Path, paths: list[Path], label: str, good: bool) -> Iterator[Labelled]:
    """A class takes in its subfolders, but good/NG is not good."""
    for path in paths:
        inner = path.parts[len(folder.parts) : -1] if good else ()
        bad = next(filter(names.is_bad, inner), None)
        yield Labelled(path, bad or label, good and not bad)


def _own_class(folder: Path, naming: Naming, holds_good: _Test) -> tuple[str, bool] | None:
    """(label, good) if the folder is itself a class folder, or a lot in one."""
    if naming.is_good(folder.name):
        return folder.name, True
    if naming.is_bad(folder.name) or _has_good_beside(folder, holds_good):
        return folder.name, False
    return _own_class(folder.parent, naming, holds_good) if names.is_lot(folder.name) else None


def _has_good_beside(folder: Path, holds_good: _Test) -> bool:
    return not names.split_of(absolute(folder).name) and holds_good(absolute(folder).parent)


def _holds_good(naming: Naming, folder: Path) -> bool:
    return any(naming.is_good(each.name) for each in subfolders(folder))


def _mask_finder() -> Callable[[Labelled], Path | None]:
    """It lists no folder twice."""
    by_stem = cache(_images_by_stem)
    masks_in = cache(lambda folder: list(filter(_is_masks, subfolders(folder))))
    held_out_in = cache(lambda folder: _child(folder, "test") or _child(folder, "validation"))

    @cache
    def mask_folders(folder: Path, label: str) -> list[Path]:
        split = next(parent for parent in (folder, *folder.parents) if parent.name == label).parent
        inner = folder.relative_to(split)
        places = [(folder, Path()), (split, inner), (split.parent, split.name / inner)]
        # Splits reuse file names, so masks that name no split belong to one alone.
        if split == held_out_in(split.parent):
            places.append((split.parent, inner))
        return [masks / rest for root, rest in places for masks in masks_in(root)]

    def find(photo: Labelled) -> Path | None:
        stem, folder = names.composed(photo.path.stem), absolute(photo.path.parent)
        places = [(folder, f"{stem}_mask")]
        for masks in mask_folders(folder, photo.label):
            places += [(masks, f"{stem}_mask"), (masks, stem)]
        return next(filter(None, (by_stem(place).get(name) for place, name in places)), None)

    return find


def _images_by_stem(folder: Path) -> dict[str, Path]:
    images = find_images(folder, skip=lambda sub: True) if folder.is_dir() else []
    return {names.composed(image.stem): image for image in images}


def _unwrapped(data: Path) -> Path:
    """The data set in a folder that holds nothing else, as unpacking an archive leaves it."""
    inner = subfolders(data)
    wraps = len(inner) == 1 and _child(inner[0], "train") and not _images_by_stem(data)
    return inner[0] if wraps else data


def _is_masks(folder: Path) -> bool:
    return folder.name.casefold() in names.MASKS


def _is_split(folder: Path, split: Split, beside: Split) -> bool:
    return names.split_of(folder.name) == split and bool(_child(folder.parent, beside))


def _child(folder: Path, split: Split) -> Path | None:
    return next((sub for sub in subfolders(folder) if names.split_of(sub.name) == split), None)
