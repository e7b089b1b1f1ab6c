"""`linewarden archive`: the archive as data sets and tables, and whether it is whole."""

import json
import shlex
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.cli.extras import require_archive
from linewarden.cli.output import printable, results
from linewarden.cli.source import (
    Damage,
    Lines,
    Marks,
    Outcomes,
    Recipes,
    Since,
    Source,
    Until,
    open_archive,
    select,
)
from linewarden.contract.errors import InputError

if TYPE_CHECKING:
    from linewarden.quality.audit import Tally
    from linewarden.quality.export import Exported

archive = typer.Typer(help="Export or verify what serve or a plant has kept.", no_args_is_help=True)

Format = StrEnum("Format", ["folders", "coco", "csv", "parquet"])


@archive.command()
def export(
    out: Annotated[Path, typer.Option(metavar="PATH", help="A new folder, or a table's file.")],
    source: Source = None,
    format: Annotated[
        Format | None,
        typer.Option(case_sensitive=False, help="By default folders, or as --out's suffix says."),
    ] = None,
    model_labels: Annotated[
        bool,
        typer.Option("--model-labels", help="Label unreviewed parts as they were judged."),
    ] = False,
    lines: Lines = None,
    since: Since = None,
    until: Until = None,
    outcomes: Outcomes = None,
    marks: Marks = None,
    recipes: Recipes = None,
) -> None:
    """Write photos for train, labelled by their reviews, or a table of verdicts.

    Exits 1 if something was left out as damaged.
    """
    from linewarden.quality.export import export_photos, export_table

    selection, damage = select(lines, since, until, outcomes, marks, recipes), Damage()
    kind = format or {".csv": Format.csv, ".parquet": Format.parquet}.get(out.suffix.lower())
    is_table = kind in (Format.csv, Format.parquet)
    if is_table and model_labels:
        raise InputError("--model-labels is for photos: a table has both outcomes and reviews")
    if kind == Format.parquet:
        require_archive()
    with open_archive(source) as opened:
        if is_table:
            rows = export_table(opened, selection, out, damage, parquet=kind == Format.parquet)
            results.print(printable(f"Wrote {_count(rows, 'verdict')} to {out}"))
        else:
            coco = kind == Format.coco
            _show(
                export_photos(opened, selection, out, damage, coco=coco, trust=model_labels), coco
            )
    raise typer.Exit(1 if damage.count else 0)


@archive.command()
def verify(
    source: Source = None,
    lines: Lines = None,
    since: Since = None,
    until: Until = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line for each fault, then one of totals.")
    ] = False,
) -> None:
    """Look for altered or missing records, frames and reviews. Exits 1 if it finds any."""
    from linewarden.quality.selection import NOTHING
    from linewarden.quality.verify import verify

    def report(fault: str) -> None:
        if as_json:
            typer.echo(json.dumps({"fault": fault}))
        else:
            results.print(printable(fault))

    with open_archive(source) as opened:
        tally = verify(opened, select(lines, since, until), report)
    if (lines or since or until) and not (tally.faults or tally.verdicts or tally.parts):
        raise InputError(NOTHING)
    has_record = bool(opened.ledger or opened.indexed)
    if as_json:
        own = {"removed": sorted(map(str, tally.removed)), "has_record": has_record}
        typer.echo(json.dumps(asdict(tally) | own))
    else:
        _sum_up(tally, has_record)
    raise typer.Exit(1 if tally.faults else 0)


def _show(exported: "Exported", coco: bool) -> None:
    from linewarden.quality.labels import UNREVIEWED

    sources = {"review": "by review", "model": "model-labelled", "": ""}
    results.print(f"Wrote the frames of {_count(exported.parts, 'part')}.")
    for folder, counts in exported.sets.items():
        results.print(printable(str(folder)), style="bold")
        for label in sorted(counts, key=lambda label: (label.folder, label.source)):
            row = f"{counts[label]:8}  {label.folder}  {sources[label.source]}"
            results.print(printable(row.rstrip()))
    labels = [label for counts in exported.sets.values() for label in counts]
    if any(label.name.startswith(UNREVIEWED) and not label.source for label in labels):
        results.print("Unreviewed parts have no label. Review them, or give --model-labels.")
    if exported.frameless:
        results.print(f"Left out, with no frame to save: {_count(exported.frameless, 'part')}.")
    if coco:
        results.print("The boxes are model-labelled: a review confirms a part, not its boxes.")
    if exported.unboxed:
        results.print(f"Not in COCO until you draw boxes: {_count(exported.unboxed, 'bad photo')}.")
    for folder, counts in exported.sets.items():
        if any(label.source for label in counts):
            command = f"linewarden train {shlex.quote(str(folder))} --out RECIPE"
            results.print(printable(f"Next: {command}"))


def _sum_up(tally: "Tally", has_record: bool) -> None:
    if not has_record:
        results.print("There is no ledger or index here, so only receipts vouch for the parts.")
    if tally.unchecked:
        results.print(f"Recorded without a checksum: {_count(tally.unchecked, 'verdict')}.")
    if tally.pending:
        results.print(f"Still on the way, and not wholly checked: {_count(tally.pending, 'part')}.")
    if tally.removed:
        first, last = min(tally.removed), max(tally.removed)
        results.print(f"The oldest days are gone, as if they had expired: {first} to {last}.")
    seen = {"verdict": tally.verdicts, "part": tally.parts}
    seen |= {"frame": tally.frames, "review": tally.reviews}
    found = _count(tally.faults, "fault") if tally.faults else "No fault"
    results.print(
        f"{found} in {', '.join(_count(n, noun) for noun, n in seen.items())}.", style="bold"
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
