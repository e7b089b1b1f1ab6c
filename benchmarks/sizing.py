"""What a part costs each service of a plant, by the size of its frame and by its outcome.

    linewarden demo
    PYTHONPATH=tests tests/loopback-only python benchmarks/sizing.py linewarden-demo/recipe

The plant is a real `up` with TLS and a token. Frames are the demo's JPEGs, made larger with
comments, so that the pixels and the model's work stay the same and only the carrying grows. What
a service takes at rest is measured apart, and left out.
"""

import asyncio
import re
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from driving import cpu_times, role_of, started

from linewarden.access.credentials import Credentials
from linewarden.contract.verdicts import outcome_name
from linewarden.demo.line import Part, Truth
from linewarden.gateway.client import AsyncClient
from support.access import Authority, grant

CASES: list[tuple[Truth, float]] = [("good", 0), ("good", 1), ("good", 5), ("chip", 0), ("chip", 5)]
PHOTOS, IN_FLIGHT, SETTLE_S, REST_S = 10, 2, 3, 10
COMMENT = b"\xff\xfe\xff\xff" + bytes(0xFFFF - 2)


def padded(jpeg: bytes, megabytes: float) -> bytes:
    comments = max(0, round((megabytes * 1e6 - len(jpeg)) / len(COMMENT)))
    return jpeg[:2] + COMMENT * comments + jpeg[2:]


def spent(pid: int) -> Counter[str]:
    """CPU seconds so far, by service."""
    seconds = Counter({"client": time.process_time()})
    for process, used in cpu_times(pid).items():
        role = role_of(process)
        if role == "redis":
            role = Path(process.cwd()).name
        seconds[role] += used
    return seconds


async def send(client: AsyncClient, frames: list[bytes], parts: int) -> Counter[str]:
    run, numbers, outcomes = time.time_ns(), iter(range(parts)), Counter[str]()

    async def one_by_one() -> None:
        for number in numbers:
            verdict = await client.inspect(frames[number % len(frames)], f"{run}-{number}")
            outcomes[outcome_name(verdict.outcome)] += 1

    await asyncio.gather(*(one_by_one() for _ in range(IN_FLIGHT)))
    await asyncio.sleep(SETTLE_S)  # for the archiver
    return outcomes


async def measure(address: str, pid: int, credentials: Credentials, parts: int) -> None:
    photos = {t: [Part("", 1000 + n, t).photograph() for n in range(PHOTOS)] for t, _ in CASES}
    async with AsyncClient(address, line="sizing", credentials=credentials) as client:
        await send(client, photos["good"] + photos["chip"], 2 * PHOTOS)
        before = spent(pid)
        await asyncio.sleep(REST_S)
        rest = {role: (now - before[role]) / REST_S for role, now in sorted(spent(pid).items())}
        print(f"| CPU ms a part | {' | '.join(rest)} |")
        print(f"| at rest, ms a second | {' | '.join(f'{1000 * s:.1f}' for s in rest.values())} |")
        for truth, megabytes in CASES:
            frames = [padded(photo, megabytes) for photo in photos[truth]]
            before, start = spent(pid), time.monotonic()
            outcomes = await send(client, frames, parts)
            after, seconds = spent(pid), time.monotonic() - start
            costs = ((after[r] - before[r] - rest[r] * seconds) * 1000 / parts for r in rest)
            case = f"{len(frames[0]) / 1e6:.2f} MB, {dict(outcomes)}, {seconds:.0f} s"
            print(f"| {case} | {' | '.join(f'{ms:.1f}' for ms in costs)} |", flush=True)


def main(recipe: Path, parts: Annotated[int, typer.Option(min=1)] = 150) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # With a long deadline, so that a busy machine does the same work as an idle one.
        spec = shutil.copytree(recipe, folder / "recipe") / "recipe.yaml"
        spec.write_text(re.sub(r"deadline_ms: \d+", "deadline_ms: 30000", spec.read_text()))
        authority, tokens = Authority(folder), folder / "tokens.yaml"
        credentials = Credentials(grant(tokens, "sizing", "inspect"), authority.certificate)
        cert, key = authority.issue("gateway")
        secured = "--tokens", tokens, "--tls-cert", cert, "--tls-key", key
        up = "-m", "linewarden", "up", spec.parent, "--listen", "127.0.0.1:0", *secured
        with started(*up) as (address, pid):
            asyncio.run(measure(address, pid, credentials, parts))


if __name__ == "__main__":
    typer.run(main)
