"""Sending parts to a server, and what they cost it. The client shares the server's cores."""

import asyncio
import itertools
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil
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
WARM_UP = 30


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

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_s / len(self.verdicts)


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


@asynccontextmanager
async def connected(address: str, frames: list[Frame]) -> AsyncIterator[AsyncClient]:
    """On a line of its own, with the connection and the server warm."""
    async with AsyncClient(address, line=secrets.token_hex(4)) as client:
        for number, frame in enumerate(frames[:WARM_UP]):
            await client.inspect(frame, f"warm-up {number}")
        yield client


async def closed_loop(address: str, pid: int, frames: list[Frame], in_flight: int) -> Run:
    """As fast as the server answers."""
    run, parts = Run(f"calls, {in_flight} in flight"), enumerate(frames)

    async def send(client: AsyncClient) -> None:
        for number, frame in parts:
            start = time.perf_counter()
            run.note(await client.inspect(frame, str(number)), start)

    async with connected(address, frames) as client:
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

    async with connected(address, frames) as client:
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

    async with connected(address, frames) as client:
        with run.timed(lambda: cpu_time_of(pid)):
            async with asyncio.TaskGroup() as calls:
                start = time.perf_counter()
                for number in range(len(frames)):
                    due = start + number / rate
                    await asyncio.sleep(due - time.perf_counter())
                    calls.create_task(send(client, number, due))
    return run


def read_frames(folder: Path, parts: int, raw: bool) -> list[Frame]:
    if not (paths := find_images(folder)[:MAX_IMAGES]):
        raise typer.BadParameter(f"{folder} holds no images")
    images = [as_frame(read_image(path) if raw else path) for path in paths]
    return list(itertools.islice(itertools.cycle(images), parts))


@contextmanager
def started(*command: object, **environment: str) -> Iterator[tuple[str, int]]:
    """The address and process id of a Python program that takes --data and says where it listens.

    Its data lies under here, as /tmp may be no real disk.
    """
    with tempfile.TemporaryDirectory(prefix="linewarden-data-", dir=".") as data:
        argv = [sys.executable, *map(str, command), "--data", data]
        variables = os.environ | environment
        with subprocess.Popen(argv, env=variables, stdout=subprocess.PIPE, text=True) as server:
            try:
                lines = (line for line in server.stdout or () if line.startswith("listening on "))
                if not (line := next(lines, "")):
                    raise typer.Exit(2)
                yield line.split()[-1], server.pid
            finally:
                server.terminate()


def cpu_times(pid: int) -> dict[psutil.Process, float]:
    """Seconds, for a process and each one beneath it."""
    root, times = psutil.Process(pid), {}
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times[process] = sum(process.cpu_times()[:4])  # with its children that have ended
    return times


def cpu_time_of(pid: int) -> float:
    return sum(cpu_times(pid).values())


def report(runs: list[Run]) -> None:
    table = Table("", "parts/s", "of bare", "CPU ms", "p50 ms", "p99 ms", "outcomes", box=None)
    for run in runs:
        p50, p99 = np.percentile(run.latencies_s, [50, 99]) * 1000
        outcomes = Counter(outcome_name(verdict.outcome) for verdict in run.verdicts)
        table.add_row(
            run.name,
            f"{run.rate:.0f}",
            f"{run.rate / runs[0].rate:.0%}",
            f"{run.cpu_ms:.2f}",
            f"{p50:.1f}",
            f"{p99:.1f}",
            "\n".join(f"{count} {name}" for name, count in outcomes.most_common()),
        )
    results.print(table)
