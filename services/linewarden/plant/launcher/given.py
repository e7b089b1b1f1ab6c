"""The recipes that `up` is given, brought into the plant.

It works on Redis and the bucket as a gateway would, so it needs no token.
"""

import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

from linewarden.contract.errors import InputError
from linewarden.gateway.recipes.changeovers import Changeovers
from linewarden.gateway.recipes.depot import recipe_files
from linewarden.gateway.recipes.history import Author
from linewarden.gateway.recipes.rollout import Rollout
from linewarden.gateway.requests import Refused
from linewarden.plant.launcher.folder import read
from linewarden.plant.member import ROLES, open_depot, read_reports
from linewarden.plant.queues import Queues
from linewarden.plant.rollout import RolloutStore
from linewarden.plant.settings import Settings
from linewarden.recipe.load import Recipe

log = logging.getLogger(__name__)

GIVEN_FILE = "given.json"  # where the rollout's `given` lay beside format 1


async def roll_out(recipes: Sequence[Recipe], settings: Settings) -> None:
    """Returns once every active version is prepared."""
    file, author = settings.folder / GIVEN_FILE, Author.starting("up")
    given, filed = {recipe.spec.name: recipe.version for recipe in recipes}, read(file)
    async with AsyncExitStack() as stack:
        queues = Queues(settings)
        stack.push_async_callback(queues.close)
        rollouts = RolloutStore(settings.ledger_url.get_secret_value())
        stack.push_async_callback(rollouts.close)
        reports = partial(read_reports, queues)
        changeovers = Changeovers(rollouts, open_depot(settings), reports, ROLES)
        try:
            if filed:
                await rollouts.change(lambda rollout: _with_given(rollout, filed))
                file.unlink()
            for recipe in recipes:
                await changeovers.push(recipe_files(recipe))
            rollout = await changeovers.change(lambda rollout: rollout.as_given(given, author))
            for version in sorted(rollout.active()):
                await _prepare(changeovers, rollout, version)
        except (Refused, OSError) as error:
            raise InputError(f"the plant cannot run its recipes: {error}") from error
    for departure in rollout.departures():
        log.warning("%s", departure)


def _with_given(rollout: Rollout, given: dict[str, str]) -> Rollout:
    """A version that the ledger does not know was given to another ledger."""
    known = {name: version for name, version in given.items() if version in rollout.pushed}
    return rollout.model_copy(update={"given": known})


async def _prepare(changeovers: Changeovers, rollout: Rollout, version: str) -> None:
    try:
        await changeovers.prepare(version)
    except Refused as error:
        if version in rollout.given.values():
            raise
        # Only a running plant can be told to drop it, and until then its parts are rejects.
        log.warning("%s %s cannot run: %s", rollout.pushed[version].name, version, error)
