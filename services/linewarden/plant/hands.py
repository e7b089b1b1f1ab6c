"""The threads of a preprocess replica. Each takes one view at a time, so none is hoarded."""

import asyncio
import json
import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

from linewarden.aggregator.rules import undecided_view
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED, ViewResult
from linewarden.gateway.ledger import Name
from linewarden.observe.traces import following
from linewarden.plant.connection import BlockingConnection, Command, script
from linewarden.plant.load import Stopwatch
from linewarden.plant.member import Offer

log = logging.getLogger(__name__)

MAX_TAKES = 2  # a view that this many workers took and never finished is set aside

_WAIT_S = 0.25
_RETRY_S = 0.05
_HUNG_S = 30.0  # past a view's deadline
_COST_WEIGHT = 1 / 16  # of the latest view, in the running mean

Examine = Callable[[str, str, Frame], ViewResult]
"""A version, a view and its frame in; the result out, whatever goes wrong."""


class _Job(NamedTuple):
    """What lua/queue/take.lua returns, and the frame."""

    line: bytes
    entry: bytes
    sending_key: bytes
    sending_id: bytes
    view: bytes
    version: bytes
    takes: int
    queue_ms: int
    left_ms: int
    name: bytes  # as JSON
    trace: bytes
    frame: bytes | None  # None if the part has been answered meanwhile


class Hands:
    """Those of one queue. A queue that freezes holds up no other's."""

    def __init__(
        self, queue_url: str, count: int, examine: Examine, offer: Offer, stopwatch: Stopwatch
    ) -> None:
        self._queue_url, self._examine, self._offer = queue_url, examine, offer
        self._threads = [
            threading.Thread(target=self._work, name="preprocess", daemon=True)
            for _ in range(count)
        ]
        self._stopwatch = stopwatch
        self._able, self._stopping = threading.Event(), threading.Event()
        self._hung_at: dict[int, float] = {}  # by thread, while it has a view
        self._cost_s = 0.02
        offer.worker = secrets.token_hex(8)
        for thread in self._threads:
            thread.start()

    def set_able(self, able: bool) -> None:
        """While it is not, views are left to other replicas."""
        able = able and not self._stopping.is_set()
        (self._able.set if able else self._able.clear)()
        self._offer.hands = len(self._threads) if able else 0
        self._offer.rate = self._offer.hands / self._cost_s

    def check(self) -> None:
        if not all(thread.is_alive() for thread in self._threads):
            raise RuntimeError("a preprocess thread has died")
        if any(time.monotonic() > limit for limit in list(self._hung_at.values())):
            raise RuntimeError("a view has hung a preprocess thread")

    async def stop(self) -> None:
        """Returns once the views in hand are finished."""
        self._stopping.set()
        self.set_able(False)
        for thread in self._threads:
            await asyncio.to_thread(thread.join, _HUNG_S)

    def _work(self) -> None:
        done: list[Command] = []
        with closing(BlockingConnection(self._queue_url)) as queue:
            while done or not self._stopping.is_set():
                try:
                    job, done = self._swap(queue, done), []
                except OSError:
                    # A view may have been given to this worker unheard. Under a new name it is as
                    # good as dead, and so its views are given out again.
                    self._offer.worker, done = secrets.token_hex(8), []
                    time.sleep(_RETRY_S)
                    continue
                if job:
                    done = [(*script("queue/finish"), *job[:5], self._result(job))]

    def _swap(self, queue: BlockingConnection, done: list[Command]) -> _Job | None:
        """Hand in the last view's result and wait for the next with its frame: one round trip."""
        if not self._able.wait(0 if done else _WAIT_S):
            if done:
                queue.call_all(done)
            return None
        worker = self._offer.worker
        hand = f"hand:{worker}:{threading.get_ident()}"
        take = ("BLPOP", "bell", _WAIT_S), (*script("queue/take"), worker, hand), ("GETDEL", hand)
        *_, taken, frame = queue.call_all([*done, *take])
        return _Job._make([*taken, frame]) if taken else None

    def _result(self, job: _Job) -> bytes:
        """Empty if the part has been answered meanwhile."""
        with following("preprocess", Name(*json.loads(job.name)), job.trace.decode()) as step:
            if (result := self._attempt(job)) is None:
                return b""
            step.examined(result)
        return result.SerializeToString()

    def _attempt(self, job: _Job) -> ViewResult | None:
        view = job.view.decode()
        if job.takes > MAX_TAKES:
            log.error("a frame is set aside: workers die on it")
            reason = f"the frame is set aside: {MAX_TAKES} workers stopped while they had it"
            return undecided_view(view, CAUSE_CHECK_FAILED, reason)
        start, me = time.monotonic(), threading.get_ident()
        if job.frame is None:
            return None
        self._hung_at[me] = start + job.left_ms / 1000 + _HUNG_S
        with self._stopwatch.working():
            result = self._examine(job.version.decode(), view, Frame.FromString(job.frame))
        del self._hung_at[me]
        self._cost_s += _COST_WEIGHT * (time.monotonic() - start - self._cost_s)
        result.timings.queue_ms = job.queue_ms
        return result
