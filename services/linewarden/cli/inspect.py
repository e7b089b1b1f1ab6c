"""`linewarden inspect`: a verdict for each part in some files."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from linewarden.access.credentials import Credentials
from linewarden.cli.connection import server_errors, with_credentials
from linewarden.cli.output import errors, printable, results
from linewarden.cli.starting import loading_for_good
from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.contract.verdicts import outcome_name, to_json
from linewarden.contract.writing import write_whole, writing
from linewarden.parallel import in_order

if TYPE_CHECKING:
    from linewarden.evaluation.parts import Part
    from linewarden.recipe.load import Recipe

SERVER_LINE = "inspect"  # so that trials stay out of the records of real lines

_STYLES = {"OK": "green", "NOT_OK": "bold red", "NOT_DECIDABLE": "bold yellow"}


@with_credentials
def inspect(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="The recipe's folder.")],
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="Images, or folders of them.", readable=False),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one Verdict a line.")] = False,
    server: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Ask a server that has the same recipe version."),
    ] = None,
    overlays: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Save each reject's frames with heat map and boxes."),
    ] = None,
    min_confidence: Annotated[
        float | None,
        typer.Option(metavar="X", help="List findings down to X too. No outcome changes."),
    ] = None,
    *,
    credentials: Credentials,
) -> None:
    """Judge parts from files. Exits 0 if all are OK, 1 if any is a reject, and 2 on an error.

    Each image is a part. With several views each folder is, its files named after the views.
    """
    with loading_for_good():
        from linewarden.datasets import find_images
        from linewarden.evaluation.parts import group_parts
        from linewarden.recipe.load import load_recipe

    if server is not None and overlays:
        raise InputError("--overlays needs heat maps, which a server does not send")
    if server is not None and min_confidence is not None:
        raise InputError("--min-confidence needs weaker findings, which a server does not send")
    loaded = load_recipe(recipe)
    images = []
    for path in paths:
        if not (found := find_images(path)):
            raise InputError(f"{path} holds no images")
        images += found
    parts = group_parts(images, list(loaded.spec.views))
    warn_of_strays(parts)

    if server is None:
        verdicts = _judge_here(loaded, parts, overlays, min_confidence)
    else:
        verdicts = _judge_on_server(loaded, parts, server, credentials)
    outcomes: Counter[str] = Counter()
    start = time.perf_counter()
    for verdict in verdicts:
        outcomes[outcome_name(verdict.outcome)] += 1
        if json:
            typer.echo(to_json(verdict).encode())  # bytes, as JSON is UTF-8 in any locale
        else:
            results.print(_describe(verdict))
            if min_confidence is not None:
                for line in _list_findings(verdict):
                    results.print(printable(line), style="dim")
    if not json:
        counts = ", ".join(f"{outcomes[name]} {name}" for name in _STYLES)
        noun, seconds = "part" if len(parts) == 1 else "parts", time.perf_counter() - start
        results.print(f"\n{len(parts)} {noun} in {seconds:.2f} s: {counts}", style="bold")
        if overlays and outcomes["OK"] < len(parts):
            results.print(printable(f"Overlays are in {overlays}"))
    raise typer.Exit(0 if outcomes["OK"] == len(parts) else 1)


def warn_of_strays(parts: Iterable["Part"]) -> None:
    for stray in (stray for part in parts for stray in part.strays):
        errors.print(printable(f"warning: {stray} is named after no view, and is not inspected"))


def _judge_here(
    recipe: "Recipe", parts: list["Part"], overlays: Path | None, min_confidence: float | None
) -> Iterable[Verdict]:
    from linewarden.archive.overlay import draw_overlay
    from linewarden.evaluation.parts import judge
    from linewarden.inspector import Inspector
    from linewarden.preprocess.decode import encode_png

    with loading_for_good():
        inspector = Inspector(recipe, min_confidence=min_confidence)
    if overlays:
        with writing(overlays):
            overlays.mkdir(parents=True, exist_ok=True)

    def judge_one(index: int) -> Verdict:
        verdict, examinations = judge(inspector, parts[index], images=bool(overlays))
        if overlays and verdict.outcome != OUTCOME_OK:
            for view, seen in examinations.items():
                if seen.image is not None:
                    picture = draw_overlay(seen.image, seen.result, seen.heat)
                    name = _overlay_name(index, parts[index].files[view][0])
                    write_whole(overlays / name, encode_png(picture))
        return verdict

    return in_order(judge_one, range(len(parts)))


def _judge_on_server(
    recipe: "Recipe", parts: list["Part"], address: str, credentials: Credentials
) -> Iterable[Verdict]:
    from linewarden.gateway.client import DEFAULT_TIMEOUT_S, Client

    name, timeout = recipe.spec.name, DEFAULT_TIMEOUT_S + recipe.spec.deadline_ms / 1000
    attempt = secrets.randbits(32)  # an attempt that was used before would get its old verdict

    def require_ours(version: str | None) -> None:
        if version != recipe.version:
            theirs = f"version {version} of" if version else "no"
            raise InputError(
                f"the server at {address} has {theirs} recipe {name}, and {recipe.folder} is "
                f"version {recipe.version}: serve this one, or name the one that is served"
            )

    def judge_one(part: "Part") -> Verdict:
        frames = {view: _frame_or_empty(part, view) for view in part.files}
        verdict = client.inspect(frames, part.id, attempt=attempt)
        require_ours(verdict.recipe_version)  # the server may have been restarted with another
        return verdict

    client = Client(
        address, line=SERVER_LINE, recipe=name, timeout=timeout, credentials=credentials
    )
    with server_errors(address), client:
        require_ours({info.name: info.version for info in client.recipes()}.get(name))
        yield from in_order(judge_one, parts)


def _frame_or_empty(part: "Part", view: str) -> Frame:
    """Every verdict is the server's own, and an empty frame gets NOT_DECIDABLE."""
    try:
        return part.frame(view)
    except Undecidable as error:
        errors.print(printable(f"warning: {part.id}: {view}: {error}"))
        return Frame()


def _overlay_name(index: int, file: Path) -> str:
    """Numbered, because folders reuse file names."""
    words = re.findall(r"\w+", f"{file.parent.name} {file.stem}")
    return f"{index + 1:04}-{'-'.join(words)[-64:]}.png"


def _describe(verdict: Verdict) -> Text:
    outcome = outcome_name(verdict.outcome)
    line = Text.assemble((f"{outcome:15}", _STYLES.get(outcome, "")), printable(verdict.part_id))
    if verdict.outcome != OUTCOME_OK:
        line.append(printable(f"  {verdict.reason} ({verdict.disposition})"), "dim")
    return line


def _list_findings(verdict: Verdict) -> Iterable[str]:
    for view in verdict.views:
        for check in view.checks:
            for finding in check.findings:
                box = finding.box
                yield (
                    f"{'':15}{view.name} / {check.name}: {finding.label} {finding.confidence:.3f}, "
                    f"{box.width}x{box.height} at {box.x},{box.y}"
                )
