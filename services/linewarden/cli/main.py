"""The `linewarden` command."""

import sys

import typer

from linewarden.cli.output import errors
from linewarden.contract.errors import InputError

app = typer.Typer(
    help="Visual inspection for production lines: camera frames in, one verdict out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _group() -> None:
    pass


def main() -> None:
    try:
        app(prog_name="linewarden")
    except (InputError, OSError) as error:
        errors.print(f"error: {error}")
        sys.exit(2)
