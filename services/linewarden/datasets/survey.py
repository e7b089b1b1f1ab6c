"""The files of a data set that may have boxes: which are photos, and in which split.

No photo and no label is opened here, so a test split can be left unread.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

from linewarden.contract.limits import MAX_SPLIT_LIST_BYTES
from linewarden.datasets import names, yolo
from linewarden.datasets.examples import Problem
from linewarden.datasets.files import absolute, find_files, is_image, subfolders
from linewarden.datasets.formats import LABEL_SUFFIXES
from linewarden.datasets.layout import is_test_split
from linewarden.datasets.names import Split
from linewarden.recipe.parse import read_text

_NOT_PHOTOS = (*names.MASKS, "segmentationclass", "segmentationobject")
_UNLABELLED = ("unlabelled", "unlabeled")
_MAX_CLIMB = 2  # from x/train/images or x/images/train to x


@dataclass(frozen=True)
class Place:
    """Where a file lies, the same for x/images/train and x/labels/train."""

    split: Split | None = None
    folders: tuple[str, ...] = ()

    def within(self, folders: Iterable[str]) -> "Place":
        split, kept = self.split, list(self.folders)
        for name in folders:
            if named := names.split_of(name):
                split = named
            elif name.strip(".") and not (names.holds_images(name) or names.holds_labels(name)):
                kept.append(names.fold(name))
        return Place(split, tuple(kept))


class Survey:
    def __init__(self, data: Path, *, with_test: bool) -> None:
        self.data = data
        self._root, beside = _files_beside(absolute(data))
        self._places: dict[Path, Place] = {}
        self.own_split = self.place(data).split
        self.set_aside: list[Problem] = []  # folders that are not looked into

        def skip(folder: Path) -> bool:
            is_test = names.split_of(folder.name) == "test" or is_test_split(folder.resolve())
            if folder.name.casefold() in _UNLABELLED:
                self.set_aside.append(Problem(folder, "holds photos with no labels: left out"))
                return True
            return folder.name.casefold() in _NOT_PHOTOS or (is_test and not with_test)

        inside = find_files(data, skip)
        self.photos = [file for file in inside if not _is_text(file) and is_image(file)]
        self._by_name: dict[str, dict[Place, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for photo in self.photos:
            for name in {photo.name, photo.stem}:
                self._by_name[names.fold(name)][self.place(photo.parent)].append(photo)
        self._photo_folders = {self.place(photo.parent).folders for photo in self.photos}

        texts = [file for file in (*inside, *beside) if _is_text(file) and file.is_file()]
        notes = {file for file in texts if names.fold(file.stem) not in self._by_name}
        self.descriptions = sorted(filter(yolo.is_description, notes))
        lists = sorted(filter(_is_list, notes))
        others = {*self.descriptions, *lists}
        self.label_files = [
            file for file in texts if file.suffix.lower() in LABEL_SUFFIXES and file not in others
        ]
        self._named = _splits_by_name([f for f in self.label_files if f in notes], self._places)
        self._listed = self._read_splits(lists) if self.label_files else {}

    @property
    def splits(self) -> set[Split]:
        return {*filter(None, map(self.split_of_photo, self.photos)), *self._named.values()}

    def place(self, folder: Path) -> Place:
        if folder not in self._places:
            self._places[folder] = Place().within(absolute(folder).relative_to(self._root).parts)
        return self._places[folder]

    def place_of_labels(self, file: Path) -> Place:
        place = self.place(file.parent)
        return replace(place, split=place.split or self._named.get(file))

    def split_of_photo(self, photo: Path) -> Split | None:
        return self._listed.get(photo) or self.place(photo.parent).split

    def find(self, name: str, near: Place) -> list[Path]:
        """The photos that a file in this place may mean by this name: one, unless it is unclear."""
        path = PureWindowsPath(name)  # which takes either kind of slash
        wanted = near.within(path.parent.parts)
        by_place = self._by_name.get(names.fold(path.name), {})
        if not by_place and is_image(self._root / path.name):  # converted since it was labelled
            by_place = self._by_name.get(names.fold(path.stem), {})
        if wanted in by_place:
            return by_place[wanted]
        # A label among photos of its own does not mean a namesake in some other lot.
        prefix = wanted.folders if wanted.folders in self._photo_folders else ()
        shared = {
            place: len({*place.folders} & {*wanted.folders})
            for place in by_place
            if place.folders[: len(prefix)] == prefix
            and len({place.split, wanted.split} - {None}) < 2
        }
        most = max(shared.values(), default=0)
        return [photo for place in shared if shared[place] == most for photo in by_place[place]]

    def _read_splits(self, lists: Sequence[Path]) -> dict[Path, Split]:
        """The splits that lists and a data.yaml give to photos, whatever their folders."""
        sources = {file: named for file in lists if (named := names.split_of(file.stem))}
        for description in self.descriptions:
            for split, path in yolo.split_paths(description):
                if path.is_file() or not self.place(path).split:
                    sources.setdefault(path, split)
        listed: dict[Path, Split] = {}
        for split in ("validation", "train", "test"):  # the last wins a photo that is in several
            for source in (path for path in sources if sources[path] == split):
                listed |= dict.fromkeys(self._photos_in(source, split), split)
        return listed

    def _photos_in(self, source: Path, split: Split) -> Iterator[Path]:
        if source.is_dir():
            folder = absolute(source)
            yield from (photo for photo in self.photos if absolute(photo).is_relative_to(folder))
            return
        lines = read_text(source, MAX_SPLIT_LIST_BYTES).splitlines()
        for line in filter(None, map(str.strip, lines)):
            yield from self.find(line, Place(split))


def _files_beside(data: Path) -> tuple[Path, list[Path]]:
    """For one split or a folder of images: its data set's folder, and what there may label it."""
    folder, files = data, []
    for _ in range(_MAX_CLIMB):
        if not (names.split_of(folder.name) or names.holds_images(folder.name)):
            break
        came_from, folder = folder, folder.parent
        files += [file for file in sorted(folder.glob("[!.]*")) if _is_text(file)]
        for other in subfolders(folder):
            if names.holds_labels(other.name) and other != came_from:
                files += find_files(other, skip=lambda sub: False)
    return folder, files


def _splits_by_name(files: Sequence[Path], places: dict[Path, Place]) -> dict[Path, Split]:
    """Those of files such as instances_val.json. Unless one is for training, none is."""
    named = {
        file: split
        for file in files
        for word in re.split(r"[\W_]+", file.stem)
        if file.suffix.lower() != ".txt" and (split := names.split_of(word))
    }
    splits = {*named.values(), *(place.split for place in places.values())}
    return named if "train" in splits else {}


def _is_text(file: Path) -> bool:
    return file.suffix.lower() in LABEL_SUFFIXES or yolo.is_description(file)


def _is_list(file: Path) -> bool:
    """Such as val.txt, or anything else in Pascal VOC's ImageSets."""
    in_sets = "imagesets" in map(names.fold, file.parts[-3:-1])
    return file.suffix.lower() == ".txt" and bool(in_sets or names.split_of(file.stem))
