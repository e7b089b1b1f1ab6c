"""The threads that examine views, and the queue in front of them."""

import asyncio
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from linewarden.contract.frames import as_frame
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict, ViewResult
from linewarden.gateway.examiner import QUEUE_SHARE, QUEUE_TOO_LONG, linger_s
from linewarden.gateway.part import Part
from linewarden.inspector import Inspector
from linewarden.observe.traces import following
from linewarden.preprocess.decode import decode
from linewarden.recipe.load import Recipe

_COST_SAMPLES = 32
_THREADS_PER_CORE = 2  # so that no core idles while a thread waits for the GIL or for its model


@dataclass(frozen=True)
class Warm:
    """An inspector that has made its first calls."""

    inspector: Inspector
    costs: Mapping[str, deque[float]]  # recent seconds of a core, by view


class Workers:
    """The embedded `Examiner`."""

    shared = False

    def __init__(
        self, cores: int, loaded: Callable[[str], Warm], answered: Callable[[Part, Verdict], None]
    ) -> None:
        """`loaded` gives an active version. `answered` is shown a part before its frames go."""
        self._cores, self._loaded, self._answered = cores, loaded, answered
        self._threads = ThreadPoolExecutor(_THREADS_PER_CORE * cores, "worker")
        self._in_use: dict[Part, Warm] = {}  # so that a version lasts as long as its last part
        self._jobs = 0
        self._backlog_s = 0.0
        self._done: deque[Callable[[], None]] = deque()  # from the threads, for the loop to call
        self._lingering = False  # the loop will come for those by itself

    async def warm_up(self, inspector: Inspector) -> None:
        """Run every view on every core. It takes them all at once, so it is for the start."""

        def run(together: threading.Barrier) -> None:
            together.wait()  # so that each of these calls has a thread to itself
            for view in inspector.recipe.spec.views:
                inspector.examine(view, sample_frame(inspector.recipe, view))

        together = threading.Barrier(self._cores)
        runs = [self._threads.submit(run, together) for _ in range(self._cores)]
        await asyncio.gather(*map(asyncio.wrap_future, runs))

    def has_spare(self) -> bool:
        """Whether a core has no view to examine."""
        return self._jobs < self._cores

    def shortage(self, part: Part) -> str | None:
        wait, left = self._backlog_s / self._cores, part.deadline.checks - time.monotonic()
        has_time = self._jobs < 2 * self._cores or wait <= QUEUE_SHARE * left
        return None if has_time else QUEUE_TOO_LONG

    def examine(self, part: Part, views: Iterable[str], whole: bool) -> None:
        if part not in self._in_use:
            self._in_use[part] = self._loaded(part.recipe.version)
        for view in views:
            self._submit(part, view, self._in_use[part])

    async def recall(self, part: Part) -> None:
        self._collect()

    def release(self, part: Part, verdict: Verdict | None) -> None:
        """Queued work looks at its part before it runs."""
        if self._in_use.pop(part, None) and verdict:
            self._answered(part, verdict)

    async def wait_for(self, line: str, part_id: str, attempt: int | None) -> None:
        """There is no other gateway."""

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _submit(self, part: Part, view: str, warm: Warm) -> None:
        loop, costs = asyncio.get_running_loop(), warm.costs[view]
        queued, expected = time.monotonic(), statistics.fmean(costs)
        self._jobs += 1
        self._backlog_s += expected

        def is_wanted() -> bool:
            return not part.examined.is_set() and time.monotonic() < part.deadline.checks

        def work() -> None:
            started, frame, result = time.monotonic(), part.frames.get(view), None
            if frame is not None and is_wanted():
                with following("preprocess", part.name, part.trace) as step:
                    result = warm.inspector.examine(view, frame).result
                    result.timings.queue_ms = round((started - queued) * 1000, 3)
                    step.examined(result)
            seconds = (time.monotonic() - started) / self._sharers()
            self._done.append(partial(finish, result, seconds, is_wanted()))
            if not self._lingering:
                loop.call_soon_threadsafe(self._collect)

        def finish(result: ViewResult | None, seconds: float, wanted: bool) -> None:
            self._jobs -= 1
            self._backlog_s -= expected
            if result is not None:
                costs.append(seconds)
                if wanted:
                    part.add_result(result)

        self._threads.submit(work)

    def _sharers(self) -> float:
        """How many threads share each core just now."""
        return min(max(1, (self._jobs - len(self._done)) / self._cores), _THREADS_PER_CORE)

    def _collect(self) -> None:
        """Hand results to their parts. While views queue, come back later for the next."""
        while self._done:
            self._done.popleft()()
        if not self._lingering and self._jobs > 2 * self._cores:
            self._lingering = True
            pause_s = linger_s(self._backlog_s / self._cores)
            asyncio.get_running_loop().call_later(pause_s, self._stop_lingering)

    def _stop_lingering(self) -> None:
        self._lingering = False
        self._collect()


def warmed(inspector: Inspector) -> Warm:
    """Run on every view, so that no part pays for a first call."""
    costs = {}
    for view in inspector.recipe.spec.views:
        frame = sample_frame(inspector.recipe, view)
        inspector.examine(view, frame)
        start = time.monotonic()
        inspector.examine(view, frame)
        costs[view] = deque([time.monotonic() - start], _COST_SAMPLES)
    return Warm(inspector, costs)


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
