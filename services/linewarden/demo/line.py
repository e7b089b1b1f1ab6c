"""A make-believe line: rendered bottles, sent to a real server at a steady pace."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import simplejpeg

from linewarden.access.credentials import Credentials
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.demo.render import USUAL, Station, render_empty_belt, render_mouth
from linewarden.gateway.client import AsyncClient
from linewarden.parallel import in_order

Truth: TypeAlias = Literal["good", "chip", "crack", "empty belt"]

LINE = "bottles"
TRAINING_PHOTOS = 160
SHARES: dict[Truth, float] = {"good": 0.86, "chip": 0.06, "crack": 0.06, "empty belt": 0.02}

_LOT_PARTS = 250
_MOULDS = 8
_MAX_IN_FLIGHT = 4  # a machine that is too slow slows the line, and misses no deadline


@dataclass(frozen=True)
class Part:
    id: str
    seed: int
    truth: Truth
    station: Station = USUAL
    tags: dict[str, str] = field(default_factory=dict)

    def photograph(self) -> bytes:
        if self.truth == "empty belt":
            image = render_empty_belt(self.seed, self.station)
        else:
            defect = None if self.truth == "good" else self.truth
            image = render_mouth(self.seed, defect, self.station).image
        return bytes(simplejpeg.encode_jpeg(image, quality=92, colorsubsampling="420"))


@dataclass(frozen=True)
class Answer:
    part: Part
    verdict: Verdict
    round_trip_ms: float

    @property
    def truth(self) -> Truth:
        return self.part.truth


def photograph_good_parts(
    folder: Path, on_photo: Callable[[], None], station: Station = USUAL
) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    parts = [Part(f"{seed:03}", seed, "good", station) for seed in range(TRAINING_PHOTOS)]
    paths = [folder / f"{part.id}.jpg" for part in parts]
    for path, photo in zip(paths, in_order(Part.photograph, parts), strict=True):
        path.write_bytes(photo)
        on_photo()
    return paths


def make_parts(series: int = 0, shares: dict[Truth, float] = SHARES) -> Iterator[Part]:
    """Parts without end, in lots. None is among the training photos, or in another series."""
    run, rng = f"{datetime.now(UTC):%m%d-%H%M%S}", np.random.default_rng(series)
    truths = list(shares)
    for number in count():
        lot = f"{run}-{series}{number // _LOT_PARTS:03}"
        shift = ("night", "early", "late")[datetime.now().astimezone().hour // 8]
        yield Part(
            f"{lot}-{number % _LOT_PARTS:03}",
            seed=(series << 32) + TRAINING_PHOTOS + number,
            truth=truths[rng.choice(len(truths), p=list(shares.values()))],
            tags={"lot": lot, "shift": shift, "mould": str(1 + number % _MOULDS)},
        )


async def run_line(address: str, parts: int, on_answer: Callable[[Answer], None]) -> None:
    """Send so many parts under the usual light."""
    await send_parts(address, LINE, islice(make_parts(), parts), on_answer, per_second=20)


async def send_parts(
    address: str,
    line: str,
    parts: Iterable[Part],
    on_answer: Callable[[Answer], None],
    per_second: float,
) -> None:
    slots = asyncio.Semaphore(_MAX_IN_FLIGHT)

    async def send(part: Part) -> None:
        frame = await asyncio.to_thread(part.photograph)
        start = time.perf_counter()
        verdict = await client.inspect(frame, part.id, tags=part.tags)
        on_answer(Answer(part, verdict, 1000 * (time.perf_counter() - start)))
        slots.release()

    client = AsyncClient(address, line=line, credentials=Credentials())  # not the shell's
    async with client, asyncio.TaskGroup() as group:
        for part in parts:
            await slots.acquire()
            group.create_task(send(part))
            await asyncio.sleep(1 / per_second)
