"""The recipes that `up` is given, brought into the plant."""

import logging
from collections.abc import Sequence
from pathlib import Path

import grpc

from linewarden.contract.errors import InputError
from linewarden.gateway.admin import RecipeAdmin
from linewarden.plant.launcher.folder import read, write
from linewarden.recipe.load import Recipe

log = logging.getLogger(__name__)

GIVEN_FILE = "given.json"  # the version of each name that the last `up` was given


def roll_out(recipes: Sequence[Recipe], address: str, folder: Path) -> None:
    """Apply only what differs from the last command line, so that changeovers since then stand."""
    given = {recipe.spec.name: recipe.version for recipe in recipes}
    try:
        with RecipeAdmin(address) as admin:
            _apply(admin, recipes, read(folder / GIVEN_FILE))
            write(folder / GIVEN_FILE, given)
            _check(admin, given)
    except grpc.RpcError as error:
        raise InputError(f"the plant cannot run its recipes: {error.details()}") from error


def _apply(admin: RecipeAdmin, recipes: Sequence[Recipe], before: dict[str, str]) -> None:
    known = admin.versions()
    for recipe in recipes:
        version = admin.push(recipe.folder)
        is_new = all(each.version != version for each in known)  # as all are to an empty ledger
        if is_new or before.get(recipe.spec.name) != version:
            admin.activate(version)
    dropped = before.keys() - {recipe.spec.name for recipe in recipes}
    for each in known:
        if each.active_for_plant and each.name in dropped:
            admin.retire(each.name)


def _check(admin: RecipeAdmin, given: dict[str, str]) -> None:
    """Wait until every active version is prepared, and tell of what runs other than as given."""
    active = [each for each in admin.versions() if each.active_for_plant or each.active_for_lines]
    for each in active:
        try:
            admin.prepare(each.version)
        except grpc.RpcError as error:
            if each.version in given.values():
                raise
            # Only a running plant can be told to drop it, and until then its parts are rejects.
            log.warning("%s %s cannot run: %s", each.name, each.version, error.details())
    running = {each.name: each.version for each in active if each.active_for_plant}
    for name, version in given.items():
        if running.get(name) != version:
            change = f"changed to version {running[name]}" if name in running else "retired"
            log.warning("%s was %s after it was last given, and stays so", name, change)
