"""Recipes in the store, as recipes/v1/VERSION/ and the recipe's folder, with copies on disk."""

import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.recipe.load import CHECKSUM_FILE, SPEC_FILE, Recipe, load_recipe, read_checksums

RECIPES = "recipes/v1"
VERSION = "[0-9a-f]{16}"

_UNLISTED = SPEC_FILE, CHECKSUM_FILE  # stored last, so that the checksums mark a version as whole


def recipe_files(recipe: Recipe) -> dict[str, bytes]:
    """All that makes up a version, by path."""
    files = {name: recipe.read(name) for name in recipe.checksums}
    return files | {name: (recipe.folder / name).read_bytes() for name in _UNLISTED}


class Depot:
    """Calls block. Any number of processes may share the folder."""

    def __init__(self, store: ObjectStore, folder: Path) -> None:
        self.store, self._folder = store, folder

    def push(self, files: Mapping[str, bytes]) -> Recipe:
        """`InputError` says why these are not a whole recipe. Unlisted files are dropped."""

        def read(name: str) -> bytes:
            if name not in files:
                raise InputError(f"{name} is missing")
            return files[name]

        recipe = self._unpack(read)
        self._upload(recipe, files)
        return recipe

    def keep(self, recipe: Recipe) -> None:
        """Copy a recipe's folder, to this machine alone until it is published."""
        copy = self._copy(recipe.version) or self._unpack(recipe_files(recipe).__getitem__)
        if copy.version != recipe.version:
            raise InputError(f"{recipe.folder} was edited after it was loaded: load it again")

    def publish(self, version: str) -> None:
        """Put this machine's copy in the store, if it has one and the store has none."""
        folder = f"{RECIPES}/{version}"
        is_stored = f"{folder}/{CHECKSUM_FILE}" in self.store.keys(folder)
        if not is_stored and (recipe := self._copy(version)):
            self._upload(recipe, recipe_files(recipe))

    def fetch(self, version: str) -> Recipe:
        """From this machine's copy if it is whole, so that a restart needs no storage."""
        if not re.fullmatch(VERSION, version):
            raise InputError(f"{version[:100]!r} is not a version")
        if recipe := self._copy(version):
            return recipe

        def read(name: str) -> bytes:
            try:
                return self.store.get(f"{RECIPES}/{version}/{name}")
            except FileNotFoundError as error:
                raise InputError(f"storage has lost its {name}: push it again") from error

        if (recipe := self._unpack(read)).version != version:
            raise InputError("it was altered in storage: push it again")
        return recipe

    def _copy(self, version: str) -> Recipe | None:
        """One that is damaged is removed."""
        copy = self._folder / version
        if copy.exists():
            with suppress(InputError):
                if (recipe := load_recipe(copy)).version == version:
                    return recipe
            shutil.rmtree(copy, ignore_errors=True)
        return None

    def _upload(self, recipe: Recipe, files: Mapping[str, bytes]) -> None:
        for name in (*recipe.checksums, *_UNLISTED):
            self.store.put(f"{RECIPES}/{recipe.version}/{name}", files[name])

    def _unpack(self, read: Callable[[str], bytes]) -> Recipe:
        self._folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=".") as scratch:
            new = Path(scratch, "recipe")
            new.mkdir()
            try:
                (new / CHECKSUM_FILE).write_bytes(read(CHECKSUM_FILE))
                # Reading the checksums proves that every name stays inside the folder.
                for name in (SPEC_FILE, *read_checksums(new / CHECKSUM_FILE)):
                    (new / name).parent.mkdir(parents=True, exist_ok=True)
                    (new / name).write_bytes(read(name))
                recipe = load_recipe(new)
            except InputError as error:
                raise InputError(str(error).replace(f"{new}/", "")) from error
            if known := self._copy(recipe.version):
                return known
            copy = self._folder / recipe.version
            try:
                new.rename(copy)
            except OSError:
                if not copy.is_dir():  # or else another process was first
                    raise
        return replace(recipe, folder=copy)
