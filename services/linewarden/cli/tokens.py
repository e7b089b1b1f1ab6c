"""`linewarden tokens`: who may call a server, and for what."""

import json
from pathlib import Path
from typing import Annotated

import typer

from linewarden.access.callers import Caller, Role
from linewarden.cli.output import errors, printable, results
from linewarden.contract.errors import InputError

tokens = typer.Typer(
    help="Make, list and revoke tokens. A running server follows its file within seconds.",
    no_args_is_help=True,
)

File = Annotated[
    Path,
    typer.Option("--tokens", metavar="FILE", envvar="LINEWARDEN_TOKENS", help="The tokens file."),
]
Name = Annotated[str, typer.Argument(metavar="NAME", help="Whose it is, as records will say.")]


@tokens.command()
def add(
    name: Name,
    file: File,
    role: Annotated[list[Role], typer.Option(help="Repeat it for several.")],
    line: Annotated[list[str] | None, typer.Option(help="Repeat it for several.")] = None,
    all_lines: Annotated[
        bool, typer.Option("--all-lines", help="Every line, and the plant as a whole.")
    ] = False,
    note: Annotated[str | None, typer.Option(help="Kept beside it in the file.")] = None,
    secret_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the secret here, and not out.")
    ] = None,
    if_missing: Annotated[
        bool, typer.Option("--if-missing", help="Do nothing if the name has a token.")
    ] = False,
) -> None:
    """Make a token and print its secret, of which the file keeps only a hash."""
    from linewarden.access.tokens import add_token, new_secret, read_tokens, write_privately

    if bool(line) == all_lines:
        raise InputError("give either --line, once for each line, or --all-lines")
    if secret_file and secret_file.resolve() == file.resolve():
        raise InputError("--secret-file would overwrite the tokens file")
    if file.exists() and file.stat().st_size and name in (t.name for t in read_tokens(file)):
        if if_missing:
            return
        raise InputError(f"{file} has a token {name} already: revoke it, or choose another name")
    secret = new_secret()
    if secret_file:  # first, so that no token is ever left whose secret is lost
        write_privately(secret_file, f"{secret}\n")
    add_token(file, Caller(name, frozenset(role), frozenset(line) if line else None), secret, note)
    if not secret_file:
        results.print(secret)
        errors.print("Keep this secret: it is not stored, and cannot be shown again.", style="dim")


@tokens.command("list")
def list_tokens(
    file: File,
    as_json: Annotated[bool, typer.Option("--json", help="Print one token a line.")] = False,
) -> None:
    """Show each token's name, roles and lines. It also proves that a server would take the file."""
    from rich.table import Table

    from linewarden.access.tokens import read_tokens

    table = Table("name", "roles", "lines", "note", box=None)
    for token in read_tokens(file):
        if as_json:
            typer.echo(json.dumps(token.model_dump(mode="json", exclude={"sha256", "secret"})))
        lines = ", ".join(token.lines) if isinstance(token.lines, list) else "(all)"
        table.add_row(
            *map(printable, (token.name, ", ".join(token.roles), lines, token.note or ""))
        )
    if not as_json:
        results.print(table)


@tokens.command()
def revoke(name: Name, file: File) -> None:
    """Remove a token. Its open streams end too."""
    from linewarden.access.tokens import revoke_token

    revoke_token(file, name)
