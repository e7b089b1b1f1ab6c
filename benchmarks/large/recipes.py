"""A server with many recipes, each with a model of its own in memory, and as many tokens."""

from functools import partial
from itertools import count
from pathlib import Path

from large.frames import USUAL, trained, variant
from large.timing import Rows, Server, Table, call, command, scratch_in, serving
from linewarden.access.callers import Caller, Role
from linewarden.access.tokens import add_token, new_secret
from linewarden.contract.v1.status_pb2 import GetStatusRequest
from linewarden.contract.v1.status_pb2_grpc import StatusServiceStub
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.channel import open_channel
from linewarden.gateway.client import Client
from support.waiting import eventually

_NAME = "product-0"


def _column(number: int, folder: Path) -> Rows:
    home, _ = trained(folder, USUAL)
    with scratch_in(folder) as scratch:
        names = [f"product-{each}" for each in range(number)]
        recipes = [variant(home / "recipe", scratch / name, name=name) for name in names]
        newer = variant(recipes[0], scratch / "newer", deadline_ms=5000)
        with serving(scratch / "data", *recipes) as server:
            yield "`serve`, until it listens", server.cost()
            stored = partial(scratch.glob, "data/archive/changes/*/*/*.json")  # after the recipes
            eventually(lambda: len([*stored()]) >= number)
            yield from _questions(server, home / "good/0.jpg")
            at = "--server", server.address
            yield "`status`", command("status", *at)
            yield "`recipes list`", command("recipes", "list", *at)
            yield "`recipes history`", command("recipes", "history", *at)
            yield from _changes(server, newer)
            yield "`recipes activate`", command("recipes", "activate", newer, *at)
        yield from _tokens(scratch / "tokens.yaml", names)


def _questions(server: Server, photo: Path) -> Rows:
    ids = map(str, count())
    with (
        Client(server.address, recipe=_NAME) as client,
        RecipeAdmin(server.address) as admin,
        open_channel(server.address, None) as channel,
    ):
        yield "`Inspect`, just after the start", call(lambda: client.inspect(photo, next(ids)))
        yield "`ListRecipes`", call(client.recipes)
        yield "`ListVersions`", call(admin.versions)
        yield "`ListChanges`", call(admin.changes)
        yield "`GetStatus`", call(partial(StatusServiceStub(channel).GetStatus, GetStatusRequest()))
    yield "`/metrics`", server.page("/metrics")
    yield "the console's list of changes", server.page("/api/rollout")


def _changes(server: Server, newer: Path) -> Rows:
    with RecipeAdmin(server.address) as admin:
        yield "`PushRecipe`", call(lambda: admin.push(newer), 1)
        version = admin.push(newer)
        yield "`PrepareRecipe`", call(lambda: admin.prepare(version), 1)
        yield "`StartShadow`", call(lambda: admin.start_shadow(version), 1)
        yield "`StopShadow`", call(admin.stop_shadow, 1)
        yield "`ActivateRecipe`", call(lambda: admin.activate(version), 1)
        yield "`RollBackRecipe`", call(admin.roll_back, 1)
        yield "`RetireRecipe`", call(lambda: admin.retire(_NAME), 1)


def _tokens(file: Path, names: list[str]) -> Rows:
    for name in names:
        add_token(file, Caller(name, frozenset([Role.READ]), None), new_secret(), None)
    at = "--tokens", file
    yield "`tokens add`", command("tokens", "add", "new", "--role", "read", "--all-lines", *at)
    yield "`tokens list`", command("tokens", "list", *at)
    yield "`tokens revoke`", command("tokens", "revoke", "new", *at)


TABLE: Table = {"1 recipe": partial(_column, 1), "50 recipes": partial(_column, 50)}
