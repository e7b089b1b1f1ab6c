"""The parts in flight: one verdict for each name, by its deadline.

All of this runs on the event loop, and waits for workers and disks only under a timeout.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

from grpc import StatusCode

from linewarden.archive.layout import digest_frame
from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_PARTS_IN_FLIGHT, MAX_PROVISIONAL
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_CONFLICTING_VIEWS,
    CAUSE_OVERLOADED,
    OUTCOME_OK,
    Verdict,
)
from linewarden.gateway.ledger import Name
from linewarden.gateway.part import Part, name_taken
from linewarden.gateway.records import Records
from linewarden.gateway.requests import Delivery, Refused
from linewarden.gateway.workers import Workers


@dataclass(frozen=True)
class Capacity:
    """What may be in flight at once. A part past it is turned away as overloaded."""

    parts: int = MAX_PARTS_IN_FLIGHT
    frame_bytes: int = MAX_BYTES_IN_FLIGHT


class Inspections:
    def __init__(self, workers: Workers, records: Records, capacity: Capacity) -> None:
        self._workers, self._records, self._capacity = workers, records, capacity
        self._gathering: dict[Name, Part] = {}  # the sending that a name's next view joins
        self._deciding: dict[Name, Part] = {}  # the sending that its verdict comes from
        self._verdicts: dict[Name, asyncio.Future[Verdict]] = {}  # for the same names
        self._answers: set[asyncio.Task[Verdict]] = set()
        self._admitted: set[Part] = set()  # those that hold frames
        self._frame_bytes = 0
        self._draining = False

    def deliver(self, delivery: Delivery) -> asyncio.Task[Verdict]:
        """Take in views. The task gives their part's verdict or `Refused`: never cancel it."""
        arrival = time.monotonic()
        digests = {view: digest_frame(frame) for view, frame in delivery.frames.items()}
        part = self._gathering.get(delivery.name)
        if part is None or part.gathered.is_set() or arrival >= part.deadline.checks:
            part = self._open(delivery, arrival)
        elif part.disagrees_with(delivery, digests):
            # Two parts share a name, and nobody can say whose the remaining views are.
            part.conflicted = True
            reason = "other pixels or another recipe came under the part's name"
            part.give_up(CAUSE_CONFLICTING_VIEWS, reason, views=digests)
            raise name_taken("other pixels or another recipe")

        new = {view: frame for view, frame in delivery.frames.items() if view not in part.digests}
        part.note(digests, delivery.tags)
        if new and self._deciding.get(part.name) is part:
            size = sum(digests[view].size_bytes for view in new)
            if shortage := self._shortage(part, size):
                part.give_up(CAUSE_OVERLOADED, f"the queue is full: {shortage}", views=new)
            else:
                self._admitted.add(part)
                self._frame_bytes += size
                part.examine(new, self._workers)
        if delivery.whole or len(part.digests) == len(part.recipe.spec.views):
            part.stop_gathering()
        return part.answer

    async def wait_for(self, line: str, part_id: str, attempt: int | None) -> None:
        """Until this attempt has its verdict if it is in flight, or without one, all the part's."""
        verdicts = [
            verdict
            for name, verdict in self._verdicts.items()
            if name[:2] == (line, part_id) and attempt in (None, name.attempt)
        ]
        if verdicts:
            await asyncio.wait(verdicts)

    async def drain(self) -> None:
        """Refuse new parts, and answer those in flight. Their remaining views are still taken."""
        self._draining = True
        if self._answers:
            await asyncio.wait(self._answers)

    def _open(self, delivery: Delivery, arrival: float) -> Part:
        if self._draining:
            raise Refused(StatusCode.UNAVAILABLE, "the server is stopping")
        journal = self._records.journal
        if len(journal) >= MAX_PROVISIONAL and not journal.get(*delivery.name):
            raise Refused(StatusCode.UNAVAILABLE, "the ledger is failing, and the journal is full")
        part = Part(delivery, arrival)
        first = self._deciding.setdefault(part.name, part)
        if first.recipe is not part.recipe:
            raise name_taken(f"the recipe {first.recipe.spec.name}")
        if first is part:
            self._verdicts[part.name] = asyncio.create_task(self._decide(part))
        self._gathering[part.name] = part
        part.answer = asyncio.create_task(self._answer(part, self._verdicts[part.name]))
        self._answers.add(part.answer)
        part.answer.add_done_callback(self._forget)
        return part

    def _shortage(self, part: Part, size: int) -> str | None:
        if part not in self._admitted and len(self._admitted) >= self._capacity.parts:
            return f"{self._capacity.parts} parts are in flight"
        if self._frame_bytes + size > self._capacity.frame_bytes:
            return f"frames in flight would pass {self._capacity.frame_bytes / 2**20:g} MiB"
        if not self._workers.has_time(part.deadline.checks):
            return "the wait would outlast the deadline"
        return None

    async def _decide(self, part: Part) -> Verdict:
        """The verdict under this name: the one on record, or else this part's."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(part.deadline.checks):
                    with suppress(OSError):  # then recording will find it, or fail as well
                        if recorded := await self._records.get(*part.name):
                            return recorded
                    await part.examined.wait()
            part.stop_gathering()
            part.drop_work()
            disposition = part.recipe.spec.rules.not_decidable
            return await self._records.settle(
                part.verdict(), part.frames, part.deadline, disposition
            )
        finally:
            part.drop_work()
            self._frame_bytes -= sum(part.digests[view].size_bytes for view in part.frames)
            part.frames.clear()
            self._admitted.discard(part)
            del self._deciding[part.name], self._verdicts[part.name]

    async def _answer(self, part: Part, deciding: asyncio.Future[Verdict]) -> Verdict:
        try:
            verdict = await deciding
            if verdict.outcome == OUTCOME_OK and not part.gathered.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(part.deadline.checks):
                        await part.gathered.wait()
            part.require_subject_of(verdict)
            return verdict
        finally:
            if self._gathering.get(part.name) is part:
                del self._gathering[part.name]

    def _forget(self, answer: asyncio.Task[Verdict]) -> None:
        self._answers.remove(answer)
        with suppress(Refused, asyncio.CancelledError):  # its callers may all have gone
            answer.result()
