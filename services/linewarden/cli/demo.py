"""`linewarden demo`: the whole path on rendered bottles."""

import shlex
import statistics
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Group
from rich.live import Live
from rich.table import Column, Table

from linewarden.cli.output import printable, progress_bar, results
from linewarden.cli.train import report_training, train_with_progress
from linewarden.contract.verdicts import outcome_name

if TYPE_CHECKING:
    from linewarden.demo.line import Answer

_OUTCOMES = {"OK": "green", "NOT_OK": "red", "NOT_DECIDABLE": "yellow"}
_SCALE = 0.44  # ample for these defects, and it spares the search


def demo(
    out: Annotated[
        Path, typer.Option(metavar="FOLDER", help="Where photos, recipe and records go.")
    ] = Path("linewarden-demo"),
    parts: Annotated[int, typer.Option(min=1, max=100_000, help="How many parts to send.")] = 300,
    stay: Annotated[
        bool | None,
        typer.Option(help="Keep lines running for the console.", show_default="on a terminal"),
    ] = None,
) -> None:
    """Render bottle mouths, train on the good ones, and inspect a line of them over gRPC."""
    import asyncio

    from linewarden.demo.factory import run_factory
    from linewarden.demo.line import TRAINING_PHOTOS, photograph_good_parts, run_line
    from linewarden.gateway.console import console_address
    from linewarden.gateway.server import serving
    from linewarden.training.options import TrainOptions

    recipe, data, answers = out / "recipe", out / "data", list["Answer"]()
    results.print(f"1. Photographing {TRAINING_PHOTOS} good bottle mouths", style="bold")
    with progress_bar() as bar:
        task = bar.add_task("Rendering", total=TRAINING_PHOTOS)
        photos = photograph_good_parts(out / "good", lambda: bar.advance(task))

    results.print("\n2. Training on them", style="bold")
    options = TrainOptions(name="bottle-mouth", scale=_SCALE)
    report_training(train_with_progress(photos, recipe, options))

    async def serve_and_send() -> None:
        urls = list[str]()
        server = serving([recipe], data, console=console_address(), on_console=urls.append)
        async with server as address:
            results.print(f"\n3. Sending {parts} new parts to {address} over gRPC", style="bold")
            results.print(f"The console is at {urls[0]}")
            with Live(console=results, get_renderable=lambda: _tally(list(answers), parts)):
                await run_line(address, parts, answers.append)
            _show_the_rejects(out, recipe, data)
            if sys.stdin.isatty() and results.is_terminal if stay is None else stay:
                results.print("\n4. Running three lines, until Ctrl-C", style="bold")
                results.print(f"Watch them at {urls[0]}. One has a worn mould, one a loose lamp.")
                with suppress(asyncio.CancelledError):  # as which Ctrl-C arrives
                    await run_factory(address)

    asyncio.run(serve_and_send())


def _show_the_rejects(out: Path, recipe: Path, data: Path) -> None:
    from linewarden.archive.source import ARCHIVE_FOLDER
    from linewarden.demo.line import LINE

    rejects = data / ARCHIVE_FOLDER / "rejects" / "v1" / f"line={LINE}"
    look = ["linewarden", "inspect", str(recipe), str(rejects), "--overlays", str(out / "overlays")]
    results.print(f"\n\nThe rejects' frames and verdicts are in\n  {printable(str(rejects))}")
    results.print(f"To see their heat maps:\n  {printable(shlex.join(look))}")


def _tally(answers: list["Answer"], parts: int) -> Group:
    counts = Counter((answer.truth, outcome_name(answer.verdict.outcome)) for answer in answers)
    columns = (Column(name, justify="right", style=style) for name, style in _OUTCOMES.items())
    table = Table("Really", *columns, box=None, pad_edge=False)
    for truth in ("good", "chip", "crack", "empty belt"):
        table.add_row(truth, *(str(counts[truth, outcome] or "-") for outcome in _OUTCOMES))
    passed = Counter(truth == "good" for truth, outcome in counts.elements() if outcome == "OK")
    good = sum(answer.truth == "good" for answer in answers)
    latency = statistics.median(answer.round_trip_ms for answer in answers) if answers else 0
    summary = (
        f"{len(answers)} of {parts} parts: {passed[False]} bad passed, "
        f"{good - passed[True]} good rejected, {latency:.0f} ms for the usual verdict"
    )
    return Group(table, "", summary)
