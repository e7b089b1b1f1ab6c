"""A recipe's folder, opened and proven whole."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_CHECKSUM_BYTES, MAX_RECIPE_YAML_BYTES
from linewarden.recipe.card import ModelCard, card_path, onnx_path
from linewarden.recipe.parse import parse_yaml, read_text, require_shorter, validate
from linewarden.recipe.schema import Check, RecipeSpec, Strict

SPEC_FILE = "recipe.yaml"
CHECKSUM_FILE = "checksums.json"

# Relative, and with no step that starts with a dot, so that it stays inside the folder.
_InnerPath = Annotated[str, Field(pattern=r"^\w[^/\\:]*(/\w[^/\\:]*)*$")]


class Checksums(Strict):
    format: Literal[1]
    sha256: dict[_InnerPath, str]


@dataclass(frozen=True)
class Recipe:
    folder: Path
    spec: RecipeSpec
    version: str
    checksums: Mapping[str, str]
    cards: Mapping[str, ModelCard]  # by model

    def read(self, name: str) -> bytes:
        """A file's bytes, as they were when this version was loaded."""
        return _read_checked(self.folder, name, self.checksums)

    def threshold(self, check: Check) -> float:
        calibration = self.cards[check.model].calibration
        return check.threshold or calibration.threshold(self.spec.check_budget)

    def confidences(self, check: Check) -> dict[str, float]:
        """What a finding of each class must exceed to count, in the model's order of classes."""
        return check.confidences(self.cards[check.model].classes, self.threshold(check))


def load_recipe(path: str | os.PathLike[str]) -> Recipe:
    """Open a recipe by its folder or its recipe.yaml. `InputError` names whatever is wrong."""
    folder = Path(path).parent if Path(path).name == SPEC_FILE else Path(path)
    source = str(folder / SPEC_FILE)
    text = _read_spec(folder / SPEC_FILE)
    spec = validate(RecipeSpec, parse_yaml(text, source) or {}, source)
    checksums = read_checksums(folder / CHECKSUM_FILE)
    for name in checksums:
        _read_checked(folder, name, checksums)
    for key, name in files_in_use(spec):
        if name not in checksums:
            raise InputError(f"{source}: {key}: the recipe was not trained with a file {name}")

    cards = {}
    for key, check in spec.checks():
        name = card_path(check.model)
        fields = _parse_json(_read_checked(folder, name, checksums), folder / name)
        card = validate(ModelCard, fields, str(folder / name))
        _require_suited(check, card, f"{source}: {key}")
        cards[check.model] = card
    version = digest((text + json.dumps(checksums, sort_keys=True)).encode())[:16]
    return Recipe(folder, spec, version, checksums, cards)


def files_in_use(spec: RecipeSpec) -> list[tuple[str, str]]:
    """(key, file) for each file that recipe.yaml names."""
    files = [(f"{key}.model", onnx_path(check.model)) for key, check in spec.checks()]
    for name, view in spec.views.items():
        if view.locate:
            files.append((f"views.{name}.locate.template", view.locate.template))
        if view.locate and view.locate.mask:
            files.append((f"views.{name}.locate.mask", view.locate.mask))
    return files


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _require_suited(check: Check, card: ModelCard, at: str) -> None:
    if check.kind != card.kind:
        raise InputError(f"{at}.kind: the model was trained to be of kind {card.kind}")
    if (check.region and (check.region.width, check.region.height)) != card.region_size:
        calibrated = "{}x{} pixels".format(*card.region_size) if card.region_size else "no"
        raise InputError(
            f"{at}.region: the model was calibrated with {calibrated} region. "
            "For another, train again with --region."
        )
    if unknown := check.classes.keys() - card.classes:
        raise InputError(
            f"{at}.classes.{min(unknown)}: the model's classes are {', '.join(card.classes)}"
        )
    if card.classes and all(check.rule(label).good for label in card.classes):
        raise InputError(f"{at}.classes: every class is good, so the check would pass any part")


def _read_spec(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path.parent} is not a recipe: it has no {SPEC_FILE}")
    return read_text(path, MAX_RECIPE_YAML_BYTES)  # so a BOM or CRLF makes no new version


def read_checksums(path: Path) -> dict[str, str]:
    if not path.is_file():
        raise InputError(f"{path} is missing")
    require_shorter(path, MAX_CHECKSUM_BYTES)
    return validate(Checksums, _parse_json(path.read_bytes(), path), str(path)).sha256


def _parse_json(data: bytes, path: Path) -> object:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged") from error


def _read_checked(folder: Path, name: str, checksums: Mapping[str, str]) -> bytes:
    if name not in checksums:
        raise InputError(f"{folder / CHECKSUM_FILE} was altered: it does not list {name}")
    if not (folder / name).is_file():
        raise InputError(f"{folder / name} is missing")
    data = (folder / name).read_bytes()
    if digest(data) != checksums[name]:
        raise InputError(f"{folder / name} was altered: only {SPEC_FILE} may be edited")
    return data
