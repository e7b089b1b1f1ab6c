"""What YOLO's label files leave to other files: the names of the classes, and the splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_CLASS_LIST_BYTES
from linewarden.datasets import names
from linewarden.datasets.files import absolute
from linewarden.datasets.names import Split
from linewarden.recipe.parse import parse_yaml, read_text

_LISTS_OF_CLASSES = re.compile(r"(classes|labels|labelmap|obj)\.txt|.*\.(names|labels)")


def is_description(file: Path) -> bool:
    """Whether a file may be a data.yaml or a classes.txt."""
    return _is_yaml(file) or bool(_LISTS_OF_CLASSES.fullmatch(file.name.lower()))


def class_finder(descriptions: Sequence[Path]) -> Callable[[Path], list[str]]:
    """From a folder of labels to its classes by number, which are none if no file names them."""
    by_folder = defaultdict(list)
    for file in sorted(descriptions, key=lambda file: file.stem != "data"):
        by_folder[absolute(file.parent)].append(file)

    @cache
    def named_in(file: Path) -> list[str]:
        if not _is_yaml(file):
            lines = read_text(file, MAX_CLASS_LIST_BYTES).rstrip().splitlines()
            return [line.strip() for line in lines]
        return _in_order(fields["names"], file) if (fields := _fields(file)) else []

    @cache
    def find(folder: Path) -> list[str]:
        above = (absolute(folder), *absolute(folder).parents)
        nearest = [file for each in above for file in by_folder.get(each, [])]
        # LabelImg rewrites classes.txt as it goes, so a data.yaml is the more to be believed.
        files = chain(filter(_is_yaml, nearest), nearest, descriptions)
        return next(filter(None, map(named_in, files)), [])

    return find


def split_paths(file: Path) -> Iterator[tuple[Split, Path]]:
    """The folders and lists that a data.yaml gives for each split, as far as they exist here."""
    fields = _fields(file) if _is_yaml(file) else {}
    for key, value in fields.items():
        if split := names.split_of(key):
            for text in value if isinstance(value, list) else [value]:
                # The path is often that of another machine, so it is tried from each part on.
                parts = [part for part in re.split(r"[\\/]", str(text)) if part.strip(".")]
                tails = (file.parent.joinpath(*parts[start:]) for start in range(len(parts)))
                if path := next(filter(Path.exists, tails), None):
                    yield split, path


def _fields(file: Path) -> dict[str, Any]:
    """Those of a data.yaml, all as text, since a class may be called null or 7. Else nothing."""
    with file.open("rb") as stream:
        start = stream.read(MAX_CLASS_LIST_BYTES).replace(b"\0", b"")
    if not re.search(rb"""\bnames["']?\s*:""", start):
        return {}
    text = read_text(file, MAX_CLASS_LIST_BYTES)
    parse_yaml(text, str(file))  # refuses bombs and doubled keys
    fields = yaml.load(text, yaml.CBaseLoader)
    return fields if isinstance(fields, dict) and "names" in fields else {}


def _in_order(classes: Any, file: Path) -> list[str]:
    if isinstance(classes, dict):
        classes = [classes.get(str(number)) for number in range(len(classes))]
    if not (isinstance(classes, list) and all(each and isinstance(each, str) for each in classes)):
        raise InputError(f"{file}: names must be a list of classes, or number them from 0")
    return [each.strip() for each in classes]


def _is_yaml(file: Path) -> bool:
    return file.suffix.lower() in (".yaml", ".yml")
