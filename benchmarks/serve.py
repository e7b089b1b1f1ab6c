"""What `serve` costs: parts through gRPC, ledger and archive, beside the bare Inspector loop.

    python benchmarks/serve.py RECIPE FOLDER

RECIPE has one view, and FOLDER's images are sent round and round, so they set the share of rejects.
The server is a real process and the client shares its cores. CPU time is that of the inspecting
process alone, over all its threads.
"""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from driving import bare_loop, closed_loop, open_loop, read_frames, report, started, streamed

from linewarden.parallel import cpu_count


def main(
    recipe: Path,
    folder: Path,
    parts: Annotated[int, typer.Option(min=1, help="Parts in each run.")] = 1000,
    in_flight: Annotated[int, typer.Option(min=1)] = 8 * cpu_count(),
    rate: Annotated[
        float | None, typer.Option(min=1, help="Of the paced run. By default half the fastest.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Send pixels, and not files.")] = False,
) -> None:
    frames = read_frames(folder, parts, raw)
    serve = "-m", "linewarden", "serve", recipe, "--listen", "127.0.0.1:0"
    bare = bare_loop(recipe, frames)
    with started(*serve) as server:
        closed = asyncio.run(closed_loop(*server, frames, in_flight))
    with started(*serve) as server:
        stream = asyncio.run(streamed(*server, frames, in_flight))
    with started(*serve) as server:
        paced = asyncio.run(open_loop(*server, frames, rate or closed.rate / 2))
    report([bare, closed, stream, paced])


if __name__ == "__main__":
    typer.run(main)
