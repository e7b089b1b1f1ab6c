"""The recipes of `serve`: those on its command line, and whatever was changed over to since."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from linewarden.archive.store import FolderStore, ObjectStore
from linewarden.contract.errors import InputError
from linewarden.gateway.chores import chores, persist, repeat
from linewarden.gateway.claims import by_name
from linewarden.gateway.recipes.changeovers import Changeovers
from linewarden.gateway.recipes.depot import Depot
from linewarden.gateway.recipes.history import Author
from linewarden.gateway.recipes.rollout import Rollout
from linewarden.gateway.recipes.service import RecipeService
from linewarden.gateway.recipes.shelf import FOLLOW_EVERY_S, Holding, Shelf
from linewarden.gateway.shadow.lane import shadowing
from linewarden.gateway.shadow.memory import MemoryBacklog
from linewarden.gateway.workers import Warm, Workers, warmed
from linewarden.inspector import Inspector
from linewarden.parallel import in_order
from linewarden.recipe.load import Recipe, load_recipe

log = logging.getLogger(__name__)

ROLLOUT_FILE, COPIES_FOLDER = "rollout.json", "recipes"

_STANDBY = 1  # each is a model in this process's memory
_PUBLISHING_S = 1.0  # that a start waits for the archive


@dataclass(frozen=True)
class Recipes:
    shelf: Shelf[Warm]
    depot: Depot
    workers: Workers
    service: RecipeService

    def catalog(self, line: str) -> dict[str, Recipe]:
        return {name: warm.inspector.recipe for name, warm in self.shelf.served(line).items()}

    def loaded(self, version: str) -> Inspector | None:
        """Any thread may ask."""
        warm = self.shelf.held.get(version)
        return warm.inspector if warm else None


@asynccontextmanager
async def running_recipes(
    given: Sequence[Inspector | Recipe | str | os.PathLike[str]],
    folder: Path,
    store: ObjectStore,
    cores: int,
) -> AsyncIterator[Recipes]:
    """Yields once what is active is warm. It needs sole use of the folder, and no working store."""
    rollouts, depot = FileRollouts(folder), Depot(store, folder / COPIES_FOLDER)
    proven = _prove(given, depot)
    versions = {inspector.recipe.spec.name: version for version, inspector in proven.items()}
    author = Author.starting("serve")
    rollout = await rollouts.change(lambda r: r.as_given(versions, author).with_standby(most=0))
    for departure in rollout.departures():
        log.warning("%s", departure)

    def prepare(recipe: Recipe) -> Warm:
        return warmed(proven.get(recipe.version) or Inspector(recipe))

    shelf = Shelf(rollouts, depot, prepare, lambda held: None)
    await shelf.catch_up()
    proven.clear()
    tried: dict[str, str] = {}

    async def holdings() -> list[Holding]:
        return [shelf.holding("gateway", "this machine", tried)]

    changeovers = Changeovers(rollouts, depot, holdings)
    backlog = MemoryBacklog(lambda: shelf.rollout, lambda: workers.has_spare())
    workers: Workers = Workers(cores, lambda version: shelf.held[version], backlog.offer)

    async def publish() -> None:
        for version in rollout.pushed:
            await asyncio.to_thread(depot.publish, version)
        await changeovers.file()

    async with AsyncExitStack() as stack:
        stack.callback(workers.close)
        for version in shelf.held:
            await workers.warm_up(shelf.held[version].inspector)
        publishing = asyncio.create_task(persist(publish, "putting recipes in the archive"))
        stack.callback(publishing.cancel)
        await asyncio.wait([publishing], timeout=_PUBLISHING_S)
        following = repeat(shelf.follow, FOLLOW_EVERY_S, "following the rollout")
        await stack.enter_async_context(chores(following))
        await stack.enter_async_context(shadowing(lambda: shelf.rollout, depot, backlog, tried))
        yield Recipes(shelf, depot, workers, RecipeService(changeovers))


def _prove(
    given: Sequence[Inspector | Recipe | str | os.PathLike[str]], depot: Depot
) -> dict[str, Inspector]:
    """Each loaded, by version, with a copy of its files in the data folder."""
    recipes = [
        each if isinstance(each, Inspector | Recipe) else load_recipe(each) for each in given
    ]
    by_name([each.recipe if isinstance(each, Inspector) else each for each in recipes])
    inspectors = list(in_order(lambda r: r if isinstance(r, Inspector) else Inspector(r), recipes))
    for inspector in inspectors:
        depot.keep(inspector.recipe)
    return {inspector.recipe.version: inspector for inspector in inspectors}


class FileRollouts:
    """The rollout in a folder that this process alone uses."""

    def __init__(self, folder: Path) -> None:
        self._write = partial(FolderStore(folder).put, ROLLOUT_FILE)
        self._turn = asyncio.Lock()
        file = folder / ROLLOUT_FILE
        try:
            self._rollout = Rollout.model_validate_json(
                file.read_bytes() if file.exists() else "{}"
            )
        except ValidationError as error:
            raise InputError(
                f"{file} is damaged, or of a later format. Restore it, or delete it to serve just "
                "what the command line gives."
            ) from error

    async def read(self) -> Rollout:
        return self._rollout

    async def change(self, change: Callable[[Rollout], Rollout]) -> Rollout:
        """A caller that is cancelled leaves it to finish, so that memory and disk agree."""
        return await asyncio.shield(self._change(change))

    async def _change(self, change: Callable[[Rollout], Rollout]) -> Rollout:
        async with self._turn:
            changed = change(self._rollout).with_standby(most=_STANDBY).next()
            await asyncio.to_thread(self._write, f"{changed.model_dump_json(indent=2)}\n".encode())
            self._rollout = changed
            return changed
