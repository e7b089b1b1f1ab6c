"""A plant gateway's `Examiner`: views go into the queue, and verdicts come back on record.

If none comes in time, the gateway takes what the queue has and decides the part itself.
"""

import asyncio
import json
import secrets
import time
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from redis import OutOfMemoryError

from linewarden.aggregator.rules import undecided_view
from linewarden.contract.v1.verdict_pb2 import CAUSE_NO_WORKER, CAUSE_OVERLOADED, Verdict
from linewarden.gateway.examiner import QUEUE_SHARE, QUEUE_TOO_LONG
from linewarden.gateway.part import Part, same_frame
from linewarden.plant.connection import Command, script
from linewarden.plant.queue import Queue, Sending, answering, flight_key, sending_key
from linewarden.plant.queues import Queues
from linewarden.recipe.load import Recipe

_LINGER_S = 1.0  # past a deadline, for which the queue keeps what nobody came to clear
_POLL_S = 0.02


@dataclass
class _Errand:
    """What the queue knows of one of this gateway's parts."""

    number: int
    queue: Queue
    submitted: asyncio.Task[None] | None = None  # its latest views, which follow the earlier ones
    sending_id: str = ""
    whole: bool = False  # no other gateway has any of its views


class Dispatcher:
    shared = True

    def __init__(self, queues: Queues, recipe_of: Callable[[str], Recipe | None]) -> None:
        self._queues, self._recipe_of = queues, recipe_of  # by version
        self._id, self._numbers = secrets.token_hex(8), count()
        self._errands: dict[Part, _Errand] = {}
        self._listening: dict[int, Part] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def shortage(self, part: Part) -> str | None:
        """Only the queue knows, and it says so in reply."""
        return None

    def examine(self, part: Part, views: Iterable[str], whole: bool) -> None:
        if (errand := self._errands.get(part)) is None:
            queue = self._queues.of(part.name.line)
            errand = self._errands[part] = _Errand(next(self._numbers), queue)
            self._listening[errand.number] = part
        errand.whole = whole
        submit = self._submit(part, errand, list(views), whole, errand.submitted)
        errand.submitted = self._start(submit)

    async def recall(self, part: Part) -> None:
        if (errand := self._errands.get(part)) is None:
            return
        deadline = part.deadline  # most of the time that is left is the ledger's
        until = deadline.checks + (deadline.ledger - deadline.checks) / 3
        with suppress(OSError):
            async with asyncio.timeout_at(until):
                key = sending_key(part.name)
                if errand.sending_id and (fields := await errand.queue.call("HGETALL", key)):
                    await self._adopt(part, errand, Sending.parse(fields))
                    return
        if not errand.whole:  # so that no camera is blamed for a view that another gateway has
            reason = "the queue cannot say whether it came"
            for view in part.recipe.spec.views.keys() - part.digests.keys():
                part.add_result(undecided_view(view, CAUSE_NO_WORKER, reason))

    def release(self, part: Part, verdict: Verdict | None) -> None:
        if errand := self._errands.pop(part, None):
            del self._listening[errand.number]
            if not part.recorded:
                self._start(self._end(part, errand, verdict))

    async def wait_for(self, line: str, part_id: str, attempt: int | None) -> None:
        key = flight_key(line, part_id)
        command = ("EXISTS", key) if attempt is None else ("SISMEMBER", key, attempt)
        with suppress(OSError):  # without the queue, no gateway has anything to wait for
            while await asyncio.wait_for(self._queues.of(line).call(*command), _LINGER_S):
                await asyncio.sleep(_POLL_S)

    async def listen(self, queue: Queue) -> None:
        """Wait a moment for verdicts, and give each to its part."""
        reply = await queue.call("BLMPOP", 1, 1, f"answers:{self._id}", "LEFT", "COUNT", 256)
        for answer in reply[1] if reply else ():
            number, vouched, blob = answer.split(b" ", 2)
            if part := self._listening.get(int(number)):
                part.hear(Verdict.FromString(blob), vouched=vouched == b"1")

    async def close(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_LINGER_S)

    async def _submit(
        self,
        part: Part,
        errand: _Errand,
        views: list[str],
        whole: bool,
        earlier: asyncio.Task[None] | None,
    ) -> None:
        if earlier:
            await earlier
        if not part.frames.keys() >= set(views):  # it was answered meanwhile
            return
        try:
            async with asyncio.timeout_at(part.deadline.checks):
                reply = await errand.queue.call_shared(*self._commands(part, errand, views, whole))
        except TimeoutError:
            return
        except OSError as error:
            if isinstance(error.__cause__, OutOfMemoryError):
                _turn_away(part, views, "the plant's frames in flight fill its memory")
            else:
                part.give_up(CAUSE_NO_WORKER, "the queue is out of reach", views=views)
            return
        if reply == b"overloaded":
            _turn_away(part, views, QUEUE_TOO_LONG)
        elif reply == b"no worker":
            part.give_up(CAUSE_NO_WORKER, "no worker is ready", views=views)
        else:
            sending_id, version, age_ms = reply
            errand.sending_id = sending_id.decode()
            joined = errand.sending_id != self._listener(errand)
            part.follows |= joined
            if joined and age_ms is not None:
                recipe = self._recipe_of(version.decode()) or part.recipe
                part.backdate(time.monotonic() - age_ms / 1000, recipe)

    def _commands(
        self, part: Part, errand: _Errand, views: list[str], whole: bool
    ) -> list[Command]:
        """Frames go beside the script and not through it, which would copy and hash each."""
        name, spec, deadline, now = part.name, part.recipe.spec, part.deadline, time.monotonic()
        life_ms = spec.deadline_ms + round(1000 * _LINGER_S)
        about = {
            "key": sending_key(name),
            "flight": flight_key(name.line, name.part_id),
            "listener": self._listener(errand),
            "name": json.dumps(name),
            "line": name.line,
            "attempt": name.attempt,
            "tags": json.dumps(part.tags),
            "trace": part.trace,
            "recipe": spec.name,
            "names_recipe": part.names_recipe,
            "version": part.recipe.version,
            "views": list(spec.views),
            "whole": whole,
            "views_held": len(part.digests),
            "spent_ms": round(1000 * (now - deadline.start)),
            "checks_ms": round(1000 * (deadline.checks - deadline.start)),
            "life_ms": life_ms,
            "may_wait_s": QUEUE_SHARE * (deadline.checks - now),
        }
        commands: list[Command] = []
        submit: list[object] = [*script("queue/submit"), json.dumps(about, ensure_ascii=False)]
        for view in views:
            key = f"frame:{about['listener']}:{view}"
            commands.append(("SET", key, part.frames[view].SerializeToString(), "PX", life_ms))
            submit += [view, part.digests[view].SerializeToString(), key]
        return [*commands, tuple(submit)]

    async def _adopt(self, part: Part, errand: _Errand, sending: Sending) -> None:
        """Take over what holds for this part: results of its own pixels, under its own version."""
        if sending.version != part.recipe.version:
            return
        if self._listener(errand) in sending.members:
            part.note(sending.digests, sending.tags)
        same = {
            view
            for view, digest in sending.digests.items()
            if view in part.digests and same_frame(digest, part.digests[view])
        }
        if sending.conflicted or same != sending.digests.keys() & part.digests.keys():
            part.give_up_as_conflicted(part.digests)
        for view in same & sending.results.keys():
            part.add_result(sending.results[view])
        elsewhere = {view: sending.frame_keys[view] for view in same - part.frames.keys()}
        part.frames.update(await errand.queue.frames(elsewhere))

    async def _end(self, part: Part, errand: _Errand, verdict: Verdict | None) -> None:
        if errand.submitted:
            await errand.submitted
        if errand.sending_id:
            with suppress(OSError):  # then it expires
                command = answering(part.name, errand.sending_id, verdict)
                await asyncio.wait_for(errand.queue.call(*command), _LINGER_S)

    def _listener(self, errand: _Errand) -> str:
        return f"{self._id}-{errand.number}"

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)
        return task


def _turn_away(part: Part, views: list[str], shortage: str) -> None:
    for view in views:
        part.frames.pop(view, None)
    part.give_up(CAUSE_OVERLOADED, f"the queue is full: {shortage}", views=views)
