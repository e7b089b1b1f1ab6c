"""Recipes in the bucket, as recipes/v1/VERSION/ and the recipe's folder, with copies on disk."""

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


class Depot:
    """Calls block. Any number of processes may share the folder."""

    def __init__(self, store: ObjectStore, folder: Path) -> None:
        self._store, self._folder = store, folder

    def push(self, files: Mapping[str, bytes]) -> Recipe:
        """`InputError` says why these are not a whole recipe. Unlisted files are dropped."""

        def read(name: str) -> bytes:
            if name not in files:
                raise InputError(f"{name} is missing")
            return files[name]

        recipe = self._unpack(read)
        for name in (*recipe.checksums, SPEC_FILE, CHECKSUM_FILE):
            self._store.put(f"{RECIPES}/{recipe.version}/{name}", files[name])
        return recipe

    def fetch(self, version: str) -> Recipe:
        """From this machine's copy if it is whole, so that a restart needs no storage."""
        copy = self._folder / version
        if copy.exists():
            with suppress(InputError):
                if (recipe := load_recipe(copy)).version == version:
                    return recipe
            shutil.rmtree(copy, ignore_errors=True)

        def read(name: str) -> bytes:
            try:
                return self._store.get(f"{RECIPES}/{version}/{name}")
            except FileNotFoundError as error:
                raise InputError(f"the bucket has lost its {name}: push it again") from error

        if (recipe := self._unpack(read)).version != version:
            raise InputError("it was altered in the bucket: push it again")
        return recipe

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
            copy = self._folder / recipe.version
            try:
                new.rename(copy)
            except OSError:
                if not copy.is_dir():  # or else another process was first
                    raise
        return replace(recipe, folder=copy)
