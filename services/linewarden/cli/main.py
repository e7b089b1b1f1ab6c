"""The `linewarden` command."""

import io
import sys
from typing import cast

import typer

from linewarden.cli.archive import archive
from linewarden.cli.combine import combine
from linewarden.cli.demo import demo
from linewarden.cli.evaluate import evaluate
from linewarden.cli.inspect import inspect
from linewarden.cli.load import load
from linewarden.cli.locate import locate
from linewarden.cli.output import errors, printable
from linewarden.cli.paste import paste
from linewarden.cli.recipes import recipes
from linewarden.cli.replay import replay
from linewarden.cli.serve import serve
from linewarden.cli.service import service
from linewarden.cli.shadow import shadow
from linewarden.cli.status import status
from linewarden.cli.tokens import tokens
from linewarden.cli.train import train
from linewarden.cli.up import up
from linewarden.contract.errors import InputError

app = typer.Typer(
    help="Visual inspection for production lines: camera frames in, one verdict out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, train, inspect, evaluate, combine, locate, paste):
    app.command(rich_help_panel="With photos")(command)
for command in (serve, up, service, status, load, replay):
    app.command(rich_help_panel="With lines")(command)
groups = {"tokens": tokens, "recipes": recipes, "shadow": shadow, "archive": archive}
for name, group in groups.items():
    app.add_typer(group, name=name, rich_help_panel="With lines")


def main() -> None:
    # So that a class with a Chinese name cannot crash a terminal that is not UTF-8.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    # OpenVINO would import its model converter, which takes longer than all the rest of it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    try:
        app(prog_name="linewarden")
    except (InputError, OSError) as error:
        for line in f"error: {error}".split("\n"):
            errors.print(printable(line))
        sys.exit(2)
