"""What the plant costs, beside the bare Inspector loop and a stock Ray Serve chain.

    make bench-plant

or, in a network namespace with nothing but loopback, because stock Ray listens everywhere:

    python benchmarks/plant.py RECIPE FOLDER

All get the same model and frames. CPU time is that of every process of the system, Redis, MinIO,
Triton and Ray included, and not the client's.
"""

import asyncio
import re
import sys
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import psutil
import typer
from driving import (
    WARM_UP,
    Run,
    bare_loop,
    closed_loop,
    cpu_time_of,
    cpu_times,
    open_loop,
    read_frames,
    report,
    started,
)

from linewarden.cli.output import results
from linewarden.parallel import cpu_count

STOCK = Path(__file__).with_name("stock_serve.py")
CHAINS = {"stock Ray Serve": "0", "Ray Serve, throughput-optimised": "1"}
ROLES = r"service gateway|preprocess|aggregator|archiver|redis|minio|triton"
IDLE_S = 5


def role_of(process: psutil.Process) -> str:
    match = re.search(ROLES, " ".join(process.cmdline()[:6]))
    return match[0].removeprefix("service ") if match else "Ray and up"


def named(run: Run, system: str) -> Run:
    return replace(run, name=f"{system}: {run.name}")


def main(
    recipe: Path,
    folder: Path,
    parts: Annotated[int, typer.Option(min=1, help="Parts in each run.")] = 1500,
    in_flight: Annotated[int, typer.Option(min=1)] = 8 * cpu_count(),
    rate: Annotated[float, typer.Option(min=1, help="Of the paced run.")] = 40,
    chains: Annotated[bool, typer.Option(help="Measure Ray Serve's chains too.")] = True,
) -> None:
    if [name for name, link in psutil.net_if_stats().items() if link.isup] != ["lo"]:
        sys.exit("this needs a network of loopback alone: use `make bench-plant`")
    frames = read_frames(folder, parts, raw=False)
    bare, shares = bare_loop(recipe, frames), Counter[str]()

    with started("-m", "linewarden", "up", recipe, "--listen", "127.0.0.1:0") as (address, pid):
        before = cpu_times(pid)
        plant = named(asyncio.run(closed_loop(address, pid, frames, in_flight)), "plant")
        for process, seconds in cpu_times(pid).items():
            shares[role_of(process)] += (
                1000 * (seconds - before.get(process, 0)) / (parts + WARM_UP)
            )
        paced = named(asyncio.run(open_loop(address, pid, frames[: int(15 * rate)], rate)), "plant")
        idle = cpu_time_of(pid)
        time.sleep(IDLE_S)
        idle = (cpu_time_of(pid) - idle) / IDLE_S

    others = []
    for name, optimised in CHAINS.items() if chains else ():
        with started(STOCK, recipe, RAY_SERVE_THROUGHPUT_OPTIMIZED=optimised) as server:
            others.append(named(asyncio.run(closed_loop(*server, frames, in_flight)), name))

    report([bare, plant, paced, *others])
    expected = Counter(verdict.outcome for verdict in bare.verdicts)
    for run in [plant, *others]:
        if Counter(verdict.outcome for verdict in run.verdicts) != expected:
            sys.exit(f"{run.name} judged otherwise than the bare loop, so its cost means nothing")
    results.print("\nThe plant's parts per CPU second are")
    for other in [bare, *others]:
        results.print(f"  {other.cpu_ms / plant.cpu_ms:.2f} times those of {other.name}")
    spent = ", ".join(f"{role} {ms:.2f}" for role, ms in shares.most_common())
    results.print(f"Its CPU ms a part go on: {spent}.\nIdle, it takes {idle:.0%} of a core.")


if __name__ == "__main__":
    typer.run(main)
