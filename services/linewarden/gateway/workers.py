"""The threads that examine views, and the queue in front of them."""

import asyncio
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from linewarden.contract.frames import as_frame
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict, ViewResult
from linewarden.gateway.examiner import QUEUE_SHARE, QUEUE_TOO_LONG
from linewarden.gateway.part import Part
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import decode
from linewarden.recipe.load import Recipe

_COST_SAMPLES = 32


class Workers:
    """The embedded `Examiner`."""

    shared = False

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
                arguments = inspector, view, sample_frame(inspector.recipe, view)
                together = threading.Barrier(self._count)
                runs = (
                    self._threads.submit(_warm, together, *arguments) for _ in range(self._count)
                )
                seconds = await asyncio.gather(*map(asyncio.wrap_future, runs))
                self._costs[name, view] = deque([min(seconds)], _COST_SAMPLES)

    def shortage(self, part: Part) -> str | None:
        wait, left = self._backlog_s / self._count, part.deadline.checks - time.monotonic()
        has_time = self._jobs < 2 * self._count or wait <= QUEUE_SHARE * left
        return None if has_time else QUEUE_TOO_LONG

    def examine(self, part: Part, views: Iterable[str], whole: bool) -> None:
        for view in views:
            self._submit(part, view)

    async def recall(self, part: Part) -> None:
        """The part has each result as soon as there is one."""

    def release(self, part: Part, verdict: Verdict | None) -> None:
        """Queued work looks at its part before it runs."""

    async def wait_for(self, line: str, part_id: str, attempt: int | None) -> None:
        """There is no other gateway."""

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _submit(self, part: Part, view: str) -> None:
        loop, recipe = asyncio.get_running_loop(), part.recipe.spec.name
        costs = self._costs[recipe, view]
        queued, expected = time.monotonic(), statistics.fmean(costs)
        self._jobs += 1
        self._backlog_s += expected

        def is_wanted() -> bool:
            return not part.examined.is_set() and time.monotonic() < part.deadline.checks

        def work() -> None:
            started, frame, result = time.monotonic(), part.frames.get(view), None
            if frame is not None and is_wanted():
                result = self._inspectors[recipe].examine(view, frame).result
                result.timings.queue_ms = round((started - queued) * 1000, 3)
            loop.call_soon_threadsafe(finish, result, time.monotonic() - started)

        def finish(result: ViewResult | None, seconds: float) -> None:
            self._jobs -= 1
            self._backlog_s -= expected
            if result is not None:
                costs.append(seconds)
                if is_wanted():
                    part.add_result(result)

        self._threads.submit(work)


def _warm(together: threading.Barrier, inspector: Inspector, view: str, frame: Frame) -> float:
    together.wait()  # so that each of these calls has a thread to itself
    inspector.examine(view, frame)
    start = time.monotonic()
    inspector.examine(view, frame)
    return time.monotonic() - start


def sample_frame(recipe: Recipe, name: str) -> Frame:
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
