"""The parts in flight: one verdict for each name, by its deadline.

All of this runs on the event loop, and waits for workers and disks only under a timeout.
"""

import asyncio
import time
from contextlib import suppress

from grpc import StatusCode

from linewarden.archive.layout import digest_frame
from linewarden.contract.limits import MAX_PROVISIONAL
from linewarden.contract.v1.verdict_pb2 import CAUSE_OVERLOADED, OUTCOME_OK, Verdict
from linewarden.gateway.capacity import Capacity, Room
from linewarden.gateway.examiner import Examiner
from linewarden.gateway.ledger import Name
from linewarden.gateway.meter import Meter
from linewarden.gateway.part import Part, name_taken
from linewarden.gateway.records import Records
from linewarden.gateway.requests import Delivery, Refused
from linewarden.observe.logs import subject
from linewarden.recipe.load import Recipe


class Inspections:
    def __init__(self, examiner: Examiner, records: Records, capacity: Capacity) -> None:
        self._examiner, self._records = examiner, records
        self.room, self.meter = Room(capacity), Meter()
        self._gathering: dict[Name, Part] = {}  # the sending that a name's next view joins
        self._deciding: dict[Name, Part] = {}  # the sending that its verdict comes from
        self._verdicts: dict[Name, asyncio.Future[Verdict]] = {}  # for the same names
        self._answers: set[asyncio.Task[Verdict]] = set()
        self._draining = False

    def deliver(self, delivery: Delivery, traceparent: str = "") -> asyncio.Task[Verdict]:
        """Take in views. The task gives their part's verdict or `Refused`: never cancel it."""
        arrival = time.monotonic()
        digests = {view: digest_frame(frame) for view, frame in delivery.frames.items()}
        if not (part := self._open_part(delivery.name, arrival)):
            part = self._open(delivery, arrival, traceparent)
        elif part.disagrees_with(delivery, digests):
            part.give_up_as_conflicted(digests)
            raise name_taken("other pixels or another recipe")

        new = {view: frame for view, frame in delivery.frames.items() if view not in part.digests}
        part.note(digests, delivery.tags)
        if new and self._needs_examining(part, delivery):
            size = sum(digests[view].size_bytes for view in new)
            if shortage := self.room.shortage(part, size) or self._examiner.shortage(part):
                part.give_up(CAUSE_OVERLOADED, f"the queue is full: {shortage}", views=new)
            else:
                self.room.take(part, size)
                part.frames.update(new)
                self._examiner.examine(part, new, delivery.whole)
        if delivery.whole or len(part.digests) == len(part.recipe.spec.views):
            part.stop_gathering()
        return part.answer

    def recipe_of(self, name: Name) -> Recipe | None:
        """The version that a part began under, while more of its views may come."""
        part = self._open_part(name, time.monotonic())
        return part.recipe if part else None

    async def wait_for(self, line: str, part_id: str, attempt: int | None) -> None:
        """Until this attempt has its verdict if it is in flight, or without one, all the part's."""
        verdicts = [
            verdict
            for name, verdict in self._verdicts.items()
            if name[:2] == (line, part_id) and attempt in (None, name.attempt)
        ]
        if verdicts:
            await asyncio.wait(verdicts)
        await self._examiner.wait_for(line, part_id, attempt)

    async def drain(self) -> None:
        """Refuse new parts, and answer those in flight. Their remaining views are still taken."""
        self._draining = True
        if self._answers:
            await asyncio.wait(self._answers)

    def _open(self, delivery: Delivery, arrival: float, traceparent: str) -> Part:
        if self._draining:
            raise Refused(StatusCode.UNAVAILABLE, "the server is stopping")
        journal = self._records.journal
        if len(journal) >= MAX_PROVISIONAL and not journal.get(*delivery.name):
            raise Refused(StatusCode.UNAVAILABLE, "the ledger is failing, and the journal is full")
        part = Part(delivery, arrival, traceparent)
        first = self._deciding.setdefault(part.name, part)
        if first.recipe.spec.name != part.recipe.spec.name:
            raise name_taken(f"the recipe {first.recipe.spec.name}")
        part.follows = first is not part
        if first is part:
            self._verdicts[part.name] = asyncio.create_task(self._decide(part))
        self._gathering[part.name] = part
        part.answer = asyncio.create_task(self._answer(part, self._verdicts[part.name]))
        self._answers.add(part.answer)
        part.answer.add_done_callback(self._forget)
        return part

    def _open_part(self, name: Name, now: float) -> Part | None:
        """The sending that a view of this name would join."""
        part = self._gathering.get(name)
        return part if part and not part.gathered.is_set() and now < part.deadline.checks else None

    def _needs_examining(self, part: Part, delivery: Delivery) -> bool:
        """A retry does not, unless only the examiner can tell whether all its views came again."""
        may_be_split = self._examiner.shared and len(part.recipe.spec.views) > 1
        return self._deciding.get(part.name) is part or (may_be_split and not delivery.whole)

    async def _decide(self, part: Part) -> Verdict:
        """The verdict under this name: the one on record, or else this part's."""
        subject.set(part.step.fields)
        try:
            async with part.while_there_is_time():
                with suppress(OSError):  # then recording will find it, or fail as well
                    if recorded := await self._records.get(*part.name):
                        part.follows = True
                        return recorded
                await part.examined.wait()
            if part.recorded:
                return part.recorded
            part.stop_gathering()
            part.examined.set()
            await self._examiner.recall(part)
            disposition = part.recipe.spec.rules.not_decidable
            return await self._records.settle(
                part.verdict(), part.frames, part.deadline, disposition
            )
        finally:
            part.examined.set()
            del self._deciding[part.name], self._verdicts[part.name]

    async def _answer(self, part: Part, deciding: asyncio.Future[Verdict]) -> Verdict:
        subject.set(part.step.fields)
        verdict = None
        try:
            verdict = await deciding
            self.meter.answered(verdict, part.deadline, repeat=part.follows)
            part.step.decided(verdict)
            if verdict.outcome == OUTCOME_OK and not part.gathered.is_set():
                async with part.while_there_is_time():
                    await part.gathered.wait()
                if not part.gathered.is_set():
                    await self._examiner.recall(part)
            part.require_subject_of(verdict)
            return verdict
        except Refused as refusal:
            self.meter.refused(refusal.code)
            part.step.fail(str(refusal))
            raise
        finally:
            part.step.end()
            if self._gathering.get(part.name) is part:
                del self._gathering[part.name]
            self._examiner.release(part, verdict)
            self.room.vacate(part)
            part.frames.clear()

    def _forget(self, answer: asyncio.Task[Verdict]) -> None:
        self._answers.remove(answer)
        with suppress(Refused, asyncio.CancelledError):  # its callers may all have gone
            answer.result()
