"""`linewarden shadow`: a candidate beside the active recipe, and the evidence for promoting it."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.access.credentials import Credentials
from linewarden.cli.connection import Server, with_credentials
from linewarden.cli.output import printable, results
from linewarden.cli.recipes import Line, Version, changing, pushed
from linewarden.cli.source import Lines, Source, open_archive
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.errors import InputError

if TYPE_CHECKING:
    from linewarden.quality.shadow_report import ShadowReport

shadow = typer.Typer(
    help="Try a candidate recipe on live parts without touching a verdict, and promote it.",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="The recipe's name, if several have candidates.")]

_SHOWN = 10  # parts. --json lists more.


@shadow.command()
@with_credentials
def start(
    recipe: Version, line: Line = "", server: Server = DEFAULT_ADDRESS, *, credentials: Credentials
) -> None:
    """Run a version beside the active one, in whatever time real parts leave."""
    with changing(server, credentials) as admin:
        admin.start_shadow(pushed(admin, recipe), line)


@shadow.command()
def report(
    source: Source = None,
    candidate: Annotated[
        str | None, typer.Option(metavar="VERSION", help="By default, the one that ran last.")
    ] = None,
    lines: Lines = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object, with the parts.")] = False,
) -> None:
    """Show where the candidate and the active version disagree, and which was right.

    Exits 1 unless the evidence is that it passes no bad part which the active version rejects.
    """
    from linewarden.quality.shadow_report import shadow_report
    from linewarden.quality.shadow_results import candidates

    with open_archive(source) as archive:
        known = candidates(archive.store)
        if not known:
            raise InputError("no candidate has results here yet: see `linewarden shadow start`")
        if candidate and candidate not in known:
            raise InputError(f"{candidate} has no results here. These have: {', '.join(known)}")
        found = shadow_report(
            archive.store, candidate or known[0], lambda line: not lines or line in lines
        )
    if as_json:
        typer.echo(json.dumps(found.model_dump(mode="json") | {"doubts": found.doubts()}))
    else:
        _show(found)
    raise typer.Exit(1 if found.doubts() else 0)


@shadow.command()
@with_credentials
def promote(
    name: Name = "", line: Line = "", server: Server = DEFAULT_ADDRESS, *, credentials: Credentials
) -> None:
    """Judge new parts by the candidate. `linewarden recipes rollback` undoes it."""
    with changing(server, credentials) as admin:
        admin.promote(line, name)


@shadow.command()
@with_credentials
def stop(
    name: Name = "", line: Line = "", server: Server = DEFAULT_ADDRESS, *, credentials: Credentials
) -> None:
    """End the candidate's run. Its results stay."""
    with changing(server, credentials) as admin:
        admin.stop_shadow(line, name)


def _show(found: "ShadowReport") -> None:
    def say(text: str = "", style: str | None = None) -> None:
        results.print(printable(text), style=style)

    if not found.seen:
        say(f"Candidate {found.candidate} has seen no part of these lines.")
        return
    say(f"Candidate {found.candidate} against {', '.join(found.against)}", "bold")
    span = f"{found.first:%Y-%m-%d %H:%M} to {found.last:%Y-%m-%d %H:%M} UTC"
    say(f"{span}, on {', '.join(found.lines)}")
    say(
        f"Compared {found.compared:,} of {found.seen:,} parts ({found.coverage:.1%}) and "
        f"{found.rejects_compared:,} of {found.rejects_seen:,} rejects, at {found.cpu_ms:g} CPU ms "
        f"each. {found.skipped:,} skipped, {found.failed:,} failed. "
        f"{found.challenges:,} challenge(s) compared."
    )
    say()
    for count, what in (
        (found.new_escapes, "new escapes: bad parts that only the candidate passes"),
        (found.escapes_caught, "escapes caught"),
        (found.escapes_left, "escapes left: bad parts that both pass"),
        (found.false_rejects_cured, "false rejects cured"),
        (found.false_rejects_added, "false rejects added"),
        (found.false_rejects_left, "false rejects left: good parts that both reject"),
        (found.unreviewed_passes, "not reviewed, and only the candidate passes them"),
        (found.unreviewed_rejects, "not reviewed, and only the candidate rejects them"),
    ):
        say(f"{count:8,}  {what}")
    say()
    for each in found.disagreements[:_SHOWN]:
        why = each.candidate_reason if each.active == "OK" else each.reason
        say(f"{each.kind.replace('_', ' '):18}  {each.line}  {each.part_id}  {why}")
    if (more := found.compared - found.agreed - _SHOWN) > 0:
        say(f"and {more:,} more disagreements")
    for doubt in found.doubts():
        say(f"Not shown to be safe: {doubt}.", "red")
    if not found.doubts():
        say(f"No new escape among {found.bad_rejects:,} known defect(s).", "green")
    if unseen := found.rejects_seen - found.rejects_compared:
        say(f"It may pass any of the {unseen:,} reject(s) that it missed: replay them.", "yellow")
