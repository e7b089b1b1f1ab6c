"""What `serve` costs: parts through gRPC, ledger and archive, beside the bare Inspector loop.

    python benchmarks/serve.py RECIPE FOLDER

RECIPE has one view, and FOLDER's images are sent round and round, so they set the share of rejects.
The server is a real process and the client shares its cores. CPU time is that of the inspecting
process alone, over all its threads, and is read from Linux's /proc.
"""

import asyncio
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from rich.table import Table

from linewarden.cli.output import results
from linewarden.contract.frames import as_frame
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.inspection_pb2 import InspectViewsRequest
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.datasets import find_images
from linewarden.gateway.client import AsyncClient
from linewarden.inspector import Inspector
from linewarden.parallel import cpu_count
from linewarden.preprocess.decode import read_image

MAX_IMAGES = 500


@dataclass
class Run:
    name: str
    wall_s: float = 0.0
    cpu_s: float = 0.0
    latencies_s: list[float] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)

    def note(self, verdict: Verdict, since: float) -> None:
        self.latencies_s.append(time.perf_counter() - since)
        self.verdicts.append(verdict)

    @contextmanager
    def timed(self, cpu_time: Callable[[], float]) -> Iterator[None]:
        wall, cpu = time.perf_counter(), cpu_time()
        yield
        self.wall_s, self.cpu_s = time.perf_counter() - wall, cpu_time() - cpu

    @property
    def rate(self) -> float:
        return len(self.verdicts) / self.wall_s


def bare_loop(recipe: Path, frames: list[Frame]) -> Run:
    inspector, run = Inspector(recipe), Run(f"bare loop, {cpu_count()} threads")

    def inspect(frame: Frame) -> None:
        start = time.perf_counter()
        run.note(inspector.inspect(frame), start)

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(inspector.inspect, frames[: 4 * cpu_count()]))
        with run.timed(time.process_time):
            list(pool.map(inspect, frames))
    return run


async def closed_loop(address: str, pid: int, frames: list[Frame], in_flight: int) -> Run:
    """As fast as the server answers."""
    run, parts = Run(f"calls, {in_flight} in flight"), enumerate(frames)

    async def send(client: AsyncClient) -> None:
        for number, frame in parts:
            start = time.perf_counter()
            run.note(await client.inspect(frame, str(number)), start)

    async with AsyncClient(address) as client:
        await client.recipes()
        with run.timed(lambda: cpu_time_of(pid)):
            await asyncio.gather(*(send(client) for _ in range(in_flight)))
    return run


async def streamed(address: str, pid: int, frames: list[Frame], in_flight: int) -> Run:
    """The same on one stream, which saves the cost of a call."""
    run, room, starts = Run(f"stream, {in_flight} in flight"), asyncio.Semaphore(in_flight), []

    async def views(client: AsyncClient) -> AsyncIterator[InspectViewsRequest]:
        for number, frame in enumerate(frames):
            await room.acquire()
            starts.append(time.perf_counter())
            yield client.view("", frame, str(number))

    async with AsyncClient(address) as client:
        await client.recipes()
        with run.timed(lambda: cpu_time_of(pid)):
            async for answer in client.inspect_views(views(client)):
                run.note(answer.verdict, starts[int(answer.verdict.part_id)])
                room.release()
    return run


async def open_loop(address: str, pid: int, frames: list[Frame], rate: float) -> Run:
    """At a line's fixed pace. Latency counts from when a part was due, so stalls are not hidden."""
    run = Run(f"calls, {rate:.0f} parts/s")

    async def send(client: AsyncClient, number: int, due: float) -> None:
        run.note(await client.inspect(frames[number], str(number)), due)

    async with AsyncClient(address) as client:
        await client.recipes()
        with run.timed(lambda: cpu_time_of(pid)):
            async with asyncio.TaskGroup() as calls:
                start = time.perf_counter()
                for number in range(len(frames)):
                    due = start + number / rate
                    await asyncio.sleep(due - time.perf_counter())
                    calls.create_task(send(client, number, due))
    return run


@contextmanager
def serve(recipe: Path) -> Iterator[tuple[str, int]]:
    """A server's address and process id. Its data lies under here, as /tmp may be no real disk."""
    with tempfile.TemporaryDirectory(prefix="linewarden-data-", dir=".") as data:
        options = [str(recipe), "--listen", "127.0.0.1:0", "--data", data]
        command = [sys.executable, "-m", "linewarden", "serve", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                if not (server.stdout and (line := server.stdout.readline())):
                    raise typer.Exit(2)
                yield line.split()[-1], server.pid
            finally:
                server.terminate()


def cpu_time_of(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def report(runs: list[Run]) -> None:
    table = Table("", "parts/s", "of bare", "CPU ms", "p50 ms", "p99 ms", "outcomes", box=None)
    for run in runs:
        p50, p99 = np.percentile(run.latencies_s, [50, 99]) * 1000
        outcomes = Counter(outcome_name(verdict.outcome) for verdict in run.verdicts)
        table.add_row(
            run.name,
            f"{run.rate:.0f}",
            f"{run.rate / runs[0].rate:.0%}",
            f"{run.cpu_s / len(run.verdicts) * 1000:.2f}",
            f"{p50:.1f}",
            f"{p99:.1f}",
            "\n".join(f"{count} {name}" for name, count in outcomes.most_common()),
        )
    results.print(table)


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
    if not (paths := find_images(folder)[:MAX_IMAGES]):
        raise typer.BadParameter(f"{folder} holds no images")
    images = [as_frame(read_image(path) if raw else path) for path in paths]
    frames = list(itertools.islice(itertools.cycle(images), parts))
    bare = bare_loop(recipe, frames)
    with serve(recipe) as server:
        closed = asyncio.run(closed_loop(*server, frames, in_flight))
    with serve(recipe) as server:
        stream = asyncio.run(streamed(*server, frames, in_flight))
    with serve(recipe) as server:
        paced = asyncio.run(open_loop(*server, frames, rate or closed.rate / 2))
    report([bare, closed, stream, paced])


if __name__ == "__main__":
    typer.run(main)
