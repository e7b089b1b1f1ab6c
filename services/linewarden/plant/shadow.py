"""The plant's backlog for candidates. Aggregators offer parts, and preprocess replicas take them.

lua/queue/shadow_offer.lua lays out the keys.
"""

import json
from collections import Counter, deque
from collections.abc import Callable, Set
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.recipes.rollout import Rollout
from linewarden.gateway.shadow.backlog import Sort, Waiting, candidate_for, size_of
from linewarden.gateway.shadow.lane import shadowing
from linewarden.plant.connection import Command, script
from linewarden.plant.member import Member
from linewarden.plant.queue import Queue, Sending, sending_key
from linewarden.plant.queues import Queues

_LIFE_MS = 60_000


def offering(rollout: Rollout, sending: Sending, verdict: Verdict) -> list[Command]:
    """To go just before the command that answers the sending, which drops its frames."""
    if not (candidate := candidate_for(rollout, verdict, sending.digests)):
        return []
    sort = Sort.of(candidate, verdict)
    part = json.dumps(sort), candidate, verdict.SerializeToString(), size_of(verdict)
    frames = (sending.frame_keys[view.name] for view in verdict.views)
    start = *script("queue/shadow_offer"), sending_key(sending.name), sending.id
    return [(*start, *part, *sort.room, _LIFE_MS, *frames)]


def shadow_lane(
    member: Member[Any], has_spare: Callable[[], bool]
) -> AbstractAsyncContextManager[None]:
    member.tried = {}
    backlog = QueueBacklog(member.queues, has_spare)
    return shadowing(lambda: member.shelf.rollout, member.depot, backlog, member.tried)


class QueueBacklog:
    def __init__(self, queues: Queues, has_spare: Callable[[], bool]) -> None:
        self._queues, self._has_spare = queues, has_spare
        self._turns = deque(queues)

    async def take(self) -> Waiting | None:
        for _ in range(len(self._turns)):
            self._turns.rotate()
            with suppress(OSError):  # the replica's other chores tell of a queue that is down
                if self._has_spare() and (part := await _take(self._turns[0])):
                    return part
        return None

    async def sweep(self, candidates: Set[str]) -> Counter[Sort]:
        """What is left of other candidates is dropped as it is taken, or expires."""
        seen = Counter[Sort]()
        for reply in await self._queues.answers(lambda queue: queue.run("shadow_seen")):
            for sort, parts in zip(reply[::2], reply[1::2], strict=True):
                seen[Sort(*json.loads(sort))] += int(parts)
        return seen


async def _take(queue: Queue) -> Waiting | None:
    if not (entry := await queue.run("shadow_take")):
        return None
    words, _, blob = entry.partition(b"\n")
    (_, candidate, *keys), verdict = words.split(), Verdict.FromString(blob)
    blobs = await queue.call_all(("GETDEL", key) for key in keys)
    if None in blobs:
        return None
    views = (view.name for view in verdict.views)
    frames = dict(zip(views, map(Frame.FromString, blobs), strict=True))
    return Waiting(candidate.decode(), verdict, frames)
