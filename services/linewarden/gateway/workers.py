"""The threads that examine views, and the queue in front of them."""

import asyncio
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from linewarden.contract.frames import as_frame
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import ViewResult
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import decode
from linewarden.recipe.load import Recipe

# A queue that is let fill to the deadline finishes every view just too late.
_QUEUE_SHARE = 0.6
_COST_SAMPLES = 32


@dataclass
class Job:
    recipe: str
    view: str
    frame: Frame | None  # None once nobody wants the result, which also frees the pixels
    until: float  # on the monotonic clock
    on_result: Callable[[ViewResult], None]  # called on the event loop, and only before `until`


class Workers:
    def __init__(self, inspectors: Iterable[Inspector], count: int) -> None:
        self._inspectors = {inspector.recipe.spec.name: inspector for inspector in inspectors}
        self._count = count
        self._threads = ThreadPoolExecutor(count, "worker")
        self._costs: dict[tuple[str, str], deque[float]] = {}  # recent seconds, by recipe and view
        self._jobs = 0
        self._backlog_s = 0.0

    async def warm_up(self) -> None:
        """Run every view on every thread, so that no part pays for a first call."""
        for name, inspector in self._inspectors.items():
            for view in inspector.recipe.spec.views:
                arguments = inspector, view, _sample_frame(inspector.recipe, view)
                together = threading.Barrier(self._count)
                runs = (
                    self._threads.submit(_warm, together, *arguments) for _ in range(self._count)
                )
                seconds = await asyncio.gather(*map(asyncio.wrap_future, runs))
                self._costs[name, view] = deque([min(seconds)], _COST_SAMPLES)

    def has_time(self, until: float) -> bool:
        """Whether the queue is short enough for work that must be done by then."""
        wait = self._backlog_s / self._count
        return self._jobs < 2 * self._count or wait <= _QUEUE_SHARE * (until - time.monotonic())

    def submit(self, job: Job) -> None:
        loop = asyncio.get_running_loop()
        costs = self._costs[job.recipe, job.view]
        queued, expected = time.monotonic(), statistics.fmean(costs)
        self._jobs += 1
        self._backlog_s += expected

        def work() -> None:
            started, frame, result = time.monotonic(), job.frame, None
            if frame is not None and started < job.until:
                result = self._inspectors[job.recipe].examine(job.view, frame).result
                result.timings.queue_ms = round((started - queued) * 1000, 3)
            loop.call_soon_threadsafe(finish, result, time.monotonic() - started)

        def finish(result: ViewResult | None, seconds: float) -> None:
            self._jobs -= 1
            self._backlog_s -= expected
            if result is not None:
                costs.append(seconds)
                if job.frame is not None and time.monotonic() < job.until:
                    job.on_result(result)

        self._threads.submit(work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _warm(together: threading.Barrier, inspector: Inspector, view: str, frame: Frame) -> float:
    together.wait()  # so that each of these calls has a thread to itself
    inspector.examine(view, frame)
    start = time.monotonic()
    inspector.examine(view, frame)
    return time.monotonic() - start


def _sample_frame(recipe: Recipe, name: str) -> Frame:
    """A frame that gets through every stage: noise, with the template in the middle if any."""
    view = recipe.spec.views[name]
    height, width = view.frame.height[0], view.frame.width[0]
    channels = 3 if view.frame.color == "color" else 1
    pixels = np.random.default_rng(0).integers(0, 256, (height, width, channels), np.uint8)
    if view.locate:
        template = np.atleast_3d(decode(Frame(encoded=recipe.read(view.locate.template))))
        template = template[:height, :width, :channels]
        top, left = (height - template.shape[0]) // 2, (width - template.shape[1]) // 2
        pixels[top : top + template.shape[0], left : left + template.shape[1]] = template
    return as_frame(pixels)
