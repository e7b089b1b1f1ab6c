"""`linewarden load`: can a server keep up with these lines?"""

import json
import math
import signal
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linewarden.access.credentials import Credentials
from linewarden.cli.connection import Server, server_errors, with_credentials
from linewarden.cli.inspect import warn_of_strays
from linewarden.cli.output import errors, printable, progress_bar, results
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.errors import InputError, Undecidable

if TYPE_CHECKING:
    from linewarden.contract.v1.frame_pb2 import Frame
    from linewarden.contract.v1.inspection_pb2 import RecipeInfo
    from linewarden.gateway.pacing import Report

_MAX_LINES = 1000
_MAX_HELD_BYTES = 512 * 2**20  # frames are read beforehand, so that the disk has no say
_PATIENCE_S = 5.0  # past the deadline, before a call is given up


@with_credentials
def load(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Parts, as `inspect` takes.")],
    rate: Annotated[float, typer.Option(help="Parts a second, on each line.")] = 10,
    lines: Annotated[
        int | None,
        typer.Option(
            min=1, max=_MAX_LINES, help="How many: load-1, load-2 and so on. By default 1."
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(help="How long. Ctrl-C ends it sooner.")] = 30,
    recipe: Annotated[str, typer.Option(metavar="NAME", help="If the server has several.")] = "",
    line: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Send on this line, and into its records. Repeatable."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    server: Server = DEFAULT_ADDRESS,
    *,
    credentials: Credentials,
) -> None:
    """Replay a folder at line speed. Exits 0 if every part was judged in time, and 1 if not."""
    import asyncio

    if not (0 < rate < math.inf and 0 < seconds < math.inf):
        raise InputError("--rate and --seconds must be numbers above 0")
    if line and lines:
        raise InputError("give either --lines, or --line once for each line")
    names = list(dict.fromkeys(line or [])) or [f"load-{n + 1}" for n in range(lines or 1)]
    with server_errors(server), progress_bar() as bar:
        task = bar.add_task("Sending", total=len(names) * rate * seconds)
        run = _run(
            folder, server, credentials, names, recipe, rate, seconds, lambda: bar.advance(task)
        )
        report = asyncio.run(run)
    if as_json:
        typer.echo(json.dumps(asdict(report)))
    else:
        _show(report)
    if report.generator_behind:
        errors.print(
            "warning: this generator fell behind its own schedule, so the figures are not the "
            "server's alone. Give it a core of its own, or share the lines among several."
        )
    raise typer.Exit(1 if report.missed_deadlines or report.generator_behind else 0)


async def _run(
    folder: Path,
    server: str,
    credentials: Credentials,
    lines: list[str],
    recipe: str,
    rate: float,
    seconds: float,
    on_part: Callable[[], None],
) -> "Report":
    import asyncio
    import gc
    from contextlib import AsyncExitStack

    from linewarden.gateway.client import AsyncClient
    from linewarden.gateway.pacing import Pace, run_lines

    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(AsyncClient(server, line=line, credentials=credentials))
            for line in lines
        ]
        # This also opens each connection, and proves the token, before the clock starts.
        infos = [_choose(await client.recipes(), recipe, client.line) for client in clients]
        if len({(info.name, info.deadline_ms) for info in infos}) > 1:
            raise InputError("these lines differ in recipe or deadline: give each its own run")
        for client in clients:
            client.recipe, client.timeout = infos[0].name, infos[0].deadline_ms / 1000 + _PATIENCE_S
        parts, stop = _read_parts(folder, [view.name for view in infos[0].views]), asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop.set)
        gc.freeze()  # a full collection would stall the sending for tens of milliseconds
        stack.callback(gc.unfreeze)
        pace = Pace(rate, seconds, infos[0].deadline_ms)
        return await run_lines(clients, parts, pace, stop, on_part)


def _choose(served: list["RecipeInfo"], name: str, line: str) -> "RecipeInfo":
    fitting = [info for info in served if name in ("", info.name)]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise InputError(f"choose a --recipe among {', '.join(info.name for info in served)}")
    raise InputError(
        f"line {line} has no recipe{f' {name}' * bool(name)}: "
        f"see `linewarden recipes activate RECIPE --line {line}`"
    )


def _read_parts(folder: Path, views: list[str]) -> list[Mapping[str, "Frame"]]:
    from linewarden.datasets import find_images
    from linewarden.evaluation.parts import group_parts

    found = group_parts(find_images(folder), views)
    whole = [part for part in found if len(part.files) == len(views)]
    if not whole:
        wanted = f"no folder with an image for each of {', '.join(views)}"
        raise InputError(f"{folder} holds {wanted if found else 'no images'}")
    warn_of_strays(whole)
    if len(whole) < len(found):
        errors.print(f"warning: {len(found) - len(whole)} parts lack a view, and are left out")
    parts: list[Mapping[str, Frame]] = []
    held = 0
    for part in whole:
        if held > _MAX_HELD_BYTES:
            errors.print(f"warning: only the first {len(parts)} parts are held and sent")
            break
        try:
            parts.append({view: part.frame(view) for view in views})
        except Undecidable as error:
            raise InputError(f"{part.id}: {error}") from error
        held += sum(frame.ByteSize() for frame in parts[-1].values())
    return parts


def _show(report: "Report") -> None:
    def listed(counts: Mapping[str, int]) -> str:
        return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "none"

    def spread(percentiles: Mapping[str, float]) -> str:
        return "   ".join(f"{name} {ms:.1f}" for name, ms in percentiles.items()) or "none"

    lines = f"{report.lines} line{'s' * (report.lines > 1)}"
    results.print(
        f"{report.parts} parts in {report.seconds:.4g} s: {lines} at {report.rate:g} a second, "
        f"{report.megabytes_per_second:.3g} MB/s, tagged load={report.run}",
        style="bold",
    )
    rows = {
        "outcomes": listed(report.outcomes),
        "not decidable": listed(report.causes),
        "errors": listed(report.errors | ({"unsent": report.unsent} if report.unsent else {})),
        "latency, ms": spread(report.latency_ms),
        "sent late, ms": spread(report.send_lag_ms),
    }
    for name, text in rows.items():
        results.print(printable(f"  {name:15}{text}"))
    missed = f"{report.missed_deadlines} missed the deadline of {report.deadline_ms:g} ms"
    results.print(missed, style="bold red" if report.missed_deadlines else "bold green")
