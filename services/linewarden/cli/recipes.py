"""`linewarden recipes`: what a running plant has, and what each line runs."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.cli.output import printable, results
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.errors import InputError

if TYPE_CHECKING:
    from linewarden.gateway.admin import RecipeAdmin

recipes = typer.Typer(
    help="Push, prepare, activate and roll back the recipes of a plant.", no_args_is_help=True
)

Server = Annotated[str, typer.Option(metavar="ADDRESS", help="Any gateway of the plant.")]
Line = Annotated[str, typer.Option(help="Only this line, and not the whole plant.")]
Version = Annotated[
    str, typer.Argument(metavar="RECIPE", help="A version that was pushed, or a folder to push.")
]


@recipes.command("list")
def list_versions(server: Server = DEFAULT_ADDRESS) -> None:
    """Show every version, and where it is active."""
    with _admin(server) as admin:
        _show(admin)


@recipes.command()
def push(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="A recipe folder.")],
    server: Server = DEFAULT_ADDRESS,
) -> None:
    """Store a recipe in the plant, and print its version."""
    with _admin(server) as admin:
        results.print(admin.push(recipe))


@recipes.command()
def prepare(recipe: Version, server: Server = DEFAULT_ADDRESS) -> None:
    """Have every replica load, warm and prove a version, so that activating it takes no time."""
    with _admin(server) as admin:
        admin.prepare(_version(admin, recipe))
        _show(admin)


@recipes.command()
def activate(recipe: Version, line: Line = "", server: Server = DEFAULT_ADDRESS) -> None:
    """Prepare a version if need be, and judge new parts by it."""
    with _admin(server) as admin:
        admin.activate(_version(admin, recipe), line)
        _show(admin)


@recipes.command()
def rollback(
    name: Annotated[str, typer.Argument(help="By default, the recipe activated last.")] = "",
    line: Line = "",
    server: Server = DEFAULT_ADDRESS,
) -> None:
    """Undo the last activation."""
    with _admin(server) as admin:
        admin.roll_back(line, name)
        _show(admin)


@recipes.command()
def retire(
    name: Annotated[str, typer.Argument(help="The recipe's name.")],
    line: Line = "",
    server: Server = DEFAULT_ADDRESS,
) -> None:
    """Stop running a recipe. Its versions stay in the plant."""
    with _admin(server) as admin:
        admin.retire(name, line)
        _show(admin)


@contextmanager
def _admin(address: str) -> Iterator["RecipeAdmin"]:
    import grpc

    from linewarden.gateway.admin import RecipeAdmin

    try:
        with RecipeAdmin(address) as admin:
            yield admin
    except grpc.RpcError as error:
        if error.code() == grpc.StatusCode.UNIMPLEMENTED:
            raise InputError(f"{address} is not a plant: `serve` keeps its recipes") from error
        raise InputError(f"the plant at {address}: {error.details()}") from error


def _version(admin: "RecipeAdmin", recipe: str) -> str:
    is_version = re.fullmatch("[0-9a-f]{16}", recipe) and not Path(recipe).exists()
    return recipe if is_version else admin.push(recipe)


def _show(admin: "RecipeAdmin") -> None:
    from rich.table import Table

    table = Table("recipe", "version", "pushed (UTC)", "prepared", "active for", box=None)
    table.columns[1].no_wrap = True
    for each in admin.versions():
        places = ["the plant"] * each.active_for_plant
        places += (f"line {printable(line)}" for line in each.active_for_lines)
        pushed = f"{each.push_time.ToDatetime():%Y-%m-%d %H:%M}"
        prepared = "yes" if each.prepared else "no"
        table.add_row(each.name, each.version, pushed, prepared, ", ".join(places))
    results.print(table)
