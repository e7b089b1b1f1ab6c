"""A make-believe line: rendered bottles, sent to a real server at a steady pace."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import simplejpeg

from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.demo.render import render_empty_belt, render_mouth
from linewarden.gateway.client import AsyncClient
from linewarden.parallel import in_order

Truth: TypeAlias = Literal["good", "chip", "crack", "empty belt"]

LINE = "bottles"
TRAINING_PHOTOS = 160

_SHARES: dict[Truth, float] = {"good": 0.86, "chip": 0.06, "crack": 0.06, "empty belt": 0.02}
_PARTS_PER_SECOND = 20
_MAX_IN_FLIGHT = 4  # a machine that is too slow slows the line, and misses no deadline


@dataclass(frozen=True)
class Answer:
    truth: Truth
    verdict: Verdict
    round_trip_ms: float


def photograph_good_parts(folder: Path, on_photo: Callable[[], None]) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{seed:03}.jpg" for seed in range(TRAINING_PHOTOS)]
    photos = in_order(lambda seed: _photograph(seed, "good"), range(TRAINING_PHOTOS))
    for path, photo in zip(paths, photos, strict=True):
        path.write_bytes(photo)
        on_photo()
    return paths


async def run_line(address: str, parts: int, on_answer: Callable[[Answer], None]) -> None:
    """Send so many parts, none of which was among the training photos."""
    lot = f"{datetime.now(UTC):%Y%m%d-%H%M%S}"
    truths = list(_SHARES)
    draws = np.random.default_rng(0).choice(len(truths), parts, p=list(_SHARES.values()))
    slots = asyncio.Semaphore(_MAX_IN_FLIGHT)

    async def send(number: int, truth: Truth) -> None:
        frame = await asyncio.to_thread(_photograph, TRAINING_PHOTOS + number, truth)
        start = time.perf_counter()
        verdict = await client.inspect(frame, f"{lot}-{number:04}", tags={"lot": lot})
        on_answer(Answer(truth, verdict, 1000 * (time.perf_counter() - start)))
        slots.release()

    async with AsyncClient(address, line=LINE) as client, asyncio.TaskGroup() as group:
        for number, draw in enumerate(draws):
            await slots.acquire()
            group.create_task(send(number, truths[draw]))
            await asyncio.sleep(1 / _PARTS_PER_SECOND)


def _photograph(seed: int, truth: Truth) -> bytes:
    image: Image
    if truth == "empty belt":
        image = render_empty_belt(seed)
    else:
        image = render_mouth(seed, None if truth == "good" else truth).image
    return bytes(simplejpeg.encode_jpeg(image, quality=92, colorsubsampling="420"))
