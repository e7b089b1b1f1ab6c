"""The backlog of `serve`, in its own memory."""

from collections import Counter, deque
from collections.abc import Callable, Set

from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.part import Part
from linewarden.gateway.recipes.rollout import Rollout
from linewarden.gateway.shadow.backlog import Sort, Waiting, candidate_for, size_of


class MemoryBacklog:
    def __init__(self, rollout: Callable[[], Rollout], has_spare: Callable[[], bool]) -> None:
        self._rollout, self._has_spare = rollout, has_spare
        self._waiting: deque[Waiting] = deque()
        self._bytes = 0
        self._seen = Counter[Sort]()

    def offer(self, part: Part, verdict: Verdict) -> None:
        """It copies no frame, and waits for nothing."""
        if part.follows or not (candidate := candidate_for(self._rollout(), verdict, part.digests)):
            return
        sort, size = Sort.of(candidate, verdict), size_of(verdict)
        self._seen[sort] += 1
        if len(self._waiting) < sort.room.parts and self._bytes + size <= sort.room.bytes:
            self._waiting.append(Waiting(candidate, verdict, dict(part.frames)))
            self._bytes += size

    async def take(self) -> Waiting | None:
        if not (self._waiting and self._has_spare()):
            return None
        part = self._waiting.popleft()
        self._bytes -= size_of(part.verdict)
        return part

    async def sweep(self, candidates: Set[str]) -> Counter[Sort]:
        if any(part.candidate not in candidates for part in self._waiting):
            self._waiting = deque(part for part in self._waiting if part.candidate in candidates)
            self._bytes = sum(size_of(part.verdict) for part in self._waiting)
        seen, self._seen = self._seen, Counter()
        return seen
