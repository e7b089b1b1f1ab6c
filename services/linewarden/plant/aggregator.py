"""The aggregator stage: examined parts in, verdicts on record and out to their gateways."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from linewarden.archive.layout import assign_location, is_sampled
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.gateway.chores import chores, finish, repeat
from linewarden.gateway.examiner import linger_s
from linewarden.gateway.ledger import Ledger
from linewarden.gateway.part import conclude
from linewarden.gateway.recording import put_on_record
from linewarden.observe.traces import following
from linewarden.plant.load import Gauge, Load, cpu_meter
from linewarden.plant.member import Member, joining, open_ledger
from linewarden.plant.queue import Queue, Sending, answering, monotonic_at
from linewarden.plant.settings import Settings
from linewarden.plant.shadow import offering
from linewarden.recipe.load import Recipe

_BATCH = 32  # recorded together, so that they share a flush
_QUEUED_VIEWS = 2  # untaken, from which on the next batch is left to gather
_WAIT_MS = 200
_CLAIM_AFTER_MS = 200

Entries = list[tuple[bytes, Mapping[bytes, bytes]]]


@asynccontextmanager
async def working(settings: Settings) -> AsyncIterator[Gauge]:
    async with AsyncExitStack() as stack:
        ledger = await stack.enter_async_context(open_ledger(settings))
        member = await stack.enter_async_context(joining(settings, "aggregator", lambda r: r))
        aggregators = [Aggregator(member, q, ledger, settings.ok_sample) for q in member.queues]
        steps = (repeat(a.step, 0, f"aggregating queue {n}") for n, a in enumerate(aggregators))
        check = await stack.enter_async_context(chores(*steps))

        async def drain() -> None:
            await asyncio.gather(*(aggregator.drain() for aggregator in aggregators))

        stack.push_async_callback(finish, drain, "aggregating")
        busy = cpu_meter()  # waiting for a flush is not work: a longer wait makes a larger batch

        async def gauge() -> Load:
            member.check()
            check()
            return await member.queues.load("aggregator", busy())

        yield gauge


class Aggregator:
    def __init__(
        self, member: Member[Recipe], queue: Queue, ledger: Ledger, ok_sample: float
    ) -> None:
        self._member, self._queue = member, queue
        self._ledger, self._ok_sample = ledger, ok_sample
        self._turn = asyncio.Lock()
        self._claim_at = 0.0

    async def step(self) -> None:
        """Take a batch, and answer it. If this one dies with it, another claims it."""
        async with self._turn:
            entries, now_ms = await self._take()
            if entries:
                sendings = [Sending.parse(fields) for _, fields in entries]
                verdicts = await asyncio.gather(*(self._record(each, now_ms) for each in sendings))
                answers = []
                for sending, verdict in zip(sendings, verdicts, strict=True):
                    if verdict:
                        answers += offering(self._member.shelf.rollout, sending, verdict)
                        answers.append(answering(sending.name, sending.id, verdict))
                ids = [entry for entry, _ in entries]
                done = ("XACK", "examined", "aggregator", *ids), ("XDEL", "examined", *ids)
                queued = ("LLEN", "bell"), ("HGET", "capacity", "rate")
                *_, views, rate = await self._queue.call_all([*answers, *done, *queued])
                if views >= _QUEUED_VIEWS and len(entries) < _BATCH and float(rate or 0):
                    await asyncio.sleep(linger_s(views / float(rate)))

    async def drain(self) -> None:
        """Let the batch in hand finish, and take no other."""
        await self._turn.acquire()

    async def _take(self) -> tuple[Entries, int]:
        """Entries, and the queue's time just after."""
        me, entries = self._member.id, []
        if time.monotonic() >= self._claim_at:  # which also makes the stream, in a new queue
            self._claim_at = time.monotonic() + _CLAIM_AFTER_MS / 2000
            claimed = await self._queue.run("reclaim", me, _CLAIM_AFTER_MS, _BATCH)
            entries = [(id_, dict(zip(f[::2], f[1::2], strict=True))) for id_, f in claimed]
        wait = () if entries else ("BLOCK", _WAIT_MS)
        read = "XREADGROUP", "GROUP", "aggregator", me, "COUNT", _BATCH, *wait
        new, (seconds, micros) = await self._queue.call_all(
            [(*read, "STREAMS", "examined", ">"), ("TIME",)]
        )
        return entries + (new[0][1] if new else []), seconds * 1000 + micros // 1000

    async def _record(self, sending: Sending, now_ms: int) -> Verdict | None:
        """The verdict that stands, or None if the part is left to its gateways."""
        start, until = (monotonic_at(ms, now_ms) for ms in (sending.start_ms, sending.until_ms))
        recipe = self._member.shelf.held.get(sending.version)
        if recipe is None or now_ms >= sending.until_ms:
            return None
        name, tags, trace = sending.name, sending.tags, sending.trace
        verdict = conclude(name, recipe, sending.digests, sending.results, tags, start, trace)
        with suppress(OSError), following("aggregate", name, trace) as step:
            async with asyncio.timeout_at(until):
                frames = {}
                if verdict.outcome != OUTCOME_OK or is_sampled(verdict, self._ok_sample):
                    frames = await self._queue.frames(sending.frame_keys)
                    assign_location(verdict, frames)
                disposition = recipe.spec.rules.not_decidable
                standing = await put_on_record(self._ledger, verdict, frames, disposition)
            step.decided(standing)
            return standing
        return None
