"""Writing a recipe, so that no interruption leaves half of one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from linewarden.contract.errors import InputError
from linewarden.contract.writing import writing
from linewarden.recipe.load import (
    CHECKSUM_FILE,
    SPEC_FILE,
    Checksums,
    Recipe,
    digest,
    load_recipe,
    read_checksums,
)
from linewarden.recipe.schema import RecipeSpec

_HEADER = """\
# A linewarden recipe. Edit this file to make a new version; the other files are checksummed.
# Each check's threshold follows from false_reject, the share of good parts that may be rejected.
"""
_CLASSES_HEADER = """\
# A class is a defect unless it has `good: true` or a `count`, such as 4 or [3, 5]. It may have its
# own `confidence` in place of the threshold, a `disposition`, and a `min_size` such as 12 px.
"""


def require_free(folder: Path) -> set[str]:
    """Refuse to write over anything but an earlier recipe, and say which files are that one's."""
    if folder.is_mount():
        raise InputError(f"{folder} is a mount point, and cannot be replaced: give a folder in it")
    if (folder / CHECKSUM_FILE).is_file():
        return set(read_checksums(folder / CHECKSUM_FILE))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not a recipe: choose another --out")
    return set()


def default_name(folder: Path) -> str:
    """A recipe is named after its folder, as far as a name may be spelt so."""
    return re.sub(r"^\W+|[^\w .()+-]", "", folder.resolve().name)[:64] or "recipe"


def save_recipe(folder: Path, spec: RecipeSpec, files: Mapping[str, bytes]) -> Recipe:
    """Write a recipe. It replaces an earlier one there, but keeps files that people added."""
    earlier = require_free(folder)
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    checksums = Checksums(format=1, sha256={name: digest(files[name]) for name in sorted(files)})
    contents = {
        **files,
        SPEC_FILE: _to_yaml(spec).encode(),
        CHECKSUM_FILE: checksums.model_dump_json(indent=2).encode(),
    }
    with (
        writing(folder),
        TemporaryDirectory(dir=target.parent, prefix=f".{target.name}-") as scratch,
    ):
        new, old = Path(scratch, "new"), Path(scratch, "old")
        for name, data in contents.items():
            _write(new / name, data)
        load_recipe(new)
        try:
            if target.exists():
                for entry in _files_other_than(earlier | contents.keys(), target):
                    (new / entry).parent.mkdir(parents=True, exist_ok=True)
                    os.link(target / entry, new / entry, follow_symlinks=False)
                target.rename(old)
            new.rename(target)
        except BaseException:
            if old.exists() and not target.exists():
                old.rename(target)
            raise
    return load_recipe(folder)


def _files_other_than(names: set[str], folder: Path) -> list[Path]:
    entries = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return [entry for entry in entries if entry.as_posix() not in names]


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _to_yaml(spec: RecipeSpec) -> str:
    fields = spec.model_dump(mode="json", exclude_none=True)
    for view in fields["views"].values():
        for side in ("width", "height"):
            _shorten_range(view["frame"], side)
        for check in view["checks"].values():
            for rule in check["classes"].values():
                _shorten_range(rule, "count")
            for key in ("classes", "ignore"):
                if not check[key]:
                    del check[key]
    # Unless it is escaped, this one character of a class's name would be read back as a space.
    unescaped = "\x85" not in spec.model_dump_json()
    body = yaml.safe_dump(fields, sort_keys=False, allow_unicode=unescaped, default_flow_style=None)
    has_classes = any(check.classes for _, check in spec.checks())
    return _HEADER + _CLASSES_HEADER * has_classes + body


def _shorten_range(fields: dict[str, Any], key: str) -> None:
    if key in fields and fields[key][0] == fields[key][1]:
        fields[key] = fields[key][0]
