"""`linewarden recipes`: what a running server has, what each line runs, and who changed that."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.access.credentials import Credentials
from linewarden.cli.connection import Server, server_errors, with_credentials
from linewarden.cli.output import printable, results
from linewarden.contract.address import DEFAULT_ADDRESS

if TYPE_CHECKING:
    from linewarden.gateway.admin import RecipeAdmin

recipes = typer.Typer(
    help="Push, activate and roll back the recipes of a running server.", no_args_is_help=True
)

Line = Annotated[str, typer.Option(help="Only this line, and not the whole plant.")]
Version = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A version that was pushed, or a folder to push.")
]


@recipes.command("list")
@with_credentials
def list_versions(server: Server = DEFAULT_ADDRESS, *, credentials: Credentials) -> None:
    """Show every version, and where it is active or in shadow."""
    with _admin(server, credentials) as admin:
        _show(admin)


@recipes.command()
@with_credentials
def push(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A recipe folder.")],
    server: Server = DEFAULT_ADDRESS,
    *,
    credentials: Credentials,
) -> None:
    """Store a recipe in the archive, and print its version."""
    with _admin(server, credentials) as admin:
        results.print(admin.push(recipe))


@recipes.command()
@with_credentials
def prepare(recipe: Version, server: Server = DEFAULT_ADDRESS, *, credentials: Credentials) -> None:
    """Have every replica load, warm and prove a version, so that activating it takes no time."""
    with changing(server, credentials) as admin:
        admin.prepare(pushed(admin, recipe))


@recipes.command()
@with_credentials
def activate(
    recipe: Version, line: Line = "", server: Server = DEFAULT_ADDRESS, *, credentials: Credentials
) -> None:
    """Prepare a version if need be, and judge new parts by it."""
    with changing(server, credentials) as admin:
        admin.activate(pushed(admin, recipe), line)


@recipes.command()
@with_credentials
def rollback(
    name: Annotated[str, typer.Argument(help="By default, the recipe activated last.")] = "",
    line: Line = "",
    server: Server = DEFAULT_ADDRESS,
    *,
    credentials: Credentials,
) -> None:
    """Undo the last activation or promotion."""
    with changing(server, credentials) as admin:
        admin.roll_back(line, name)


@recipes.command()
@with_credentials
def retire(
    name: Annotated[str, typer.Argument(help="The recipe's name.")],
    line: Line = "",
    server: Server = DEFAULT_ADDRESS,
    *,
    credentials: Credentials,
) -> None:
    """Stop running a recipe. Its versions stay in the archive."""
    with changing(server, credentials) as admin:
        admin.retire(name, line)


@recipes.command()
@with_credentials
def history(
    line: Annotated[str, typer.Option(help="Only this line's changes, and the plant's.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many of the latest.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="One change a line.")] = False,
    server: Server = DEFAULT_ADDRESS,
    *,
    credentials: Credentials,
) -> None:
    """Show who changed what runs, and when."""
    from linewarden.contract.verdicts import to_json

    with _admin(server, credentials) as admin:
        changes = admin.changes(line, limit)
    for each in changes:
        who = each.who if each.authenticated else f"{each.who} (unproven)"
        place = f"line {each.line}" if each.line else "the plant"
        words = (
            f"{each.time.ToDatetime():%Y-%m-%d %H:%M:%S} UTC  {each.action:11} {each.name} "
            f"{each.previous_version or 'none'} -> {each.version or 'none'} for {place}, by {who}"
        )
        results.print(to_json(each) if as_json else printable(words))


@contextmanager
def changing(address: str, credentials: Credentials) -> Iterator["RecipeAdmin"]:
    """Afterwards it shows how things stand."""
    with _admin(address, credentials) as admin:
        yield admin
        _show(admin)


def pushed(admin: "RecipeAdmin", recipe: str) -> str:
    """The version of this name, or that of this folder once it is pushed."""
    from linewarden.gateway.recipes.depot import VERSION

    is_version = re.fullmatch(VERSION, recipe) and not Path(recipe).exists()
    return recipe if is_version else admin.push(recipe)


@contextmanager
def _admin(address: str, credentials: Credentials) -> Iterator["RecipeAdmin"]:
    from linewarden.gateway.admin import RecipeAdmin

    with server_errors(address), RecipeAdmin(address, credentials=credentials) as admin:
        yield admin


def _show(admin: "RecipeAdmin") -> None:
    from rich.table import Table

    def places(for_plant: bool, lines: Iterable[str]) -> str:
        return ", ".join(["the plant"] * for_plant + [f"line {printable(each)}" for each in lines])

    versions = admin.versions()
    table = Table("recipe", "version", "pushed (UTC)", "prepared", "active for", box=None)
    table.columns[1].no_wrap = True
    for each in versions:
        table.add_row(
            each.name,
            each.version,
            f"{each.push_time.ToDatetime():%Y-%m-%d %H:%M}",
            "yes" if each.prepared else "no",
            places(each.active_for_plant, each.active_for_lines),
        )
    results.print(table)
    for each in versions:
        if where := places(each.candidate_for_plant, each.candidate_for_lines):
            results.print(f" {each.name} {each.version} runs in shadow for {where}")
