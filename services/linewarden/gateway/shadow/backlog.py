"""Parts that have their verdicts, and wait for a candidate. What does not fit is skipped."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.gateway.part import same_frame
from linewarden.gateway.recipes.rollout import Rollout

# A recipe's own judgements. Any other cause tells of the server, or of the caller.
_JUDGED = {
    v.CAUSE_UNSPECIFIED,
    v.CAUSE_DEFECT,
    v.CAUSE_UNREADABLE_FRAME,
    v.CAUSE_WRONG_FRAME,
    v.CAUSE_BLANK_FRAME,
    v.CAUSE_PART_NOT_FOUND,
    v.CAUSE_SEVERAL_PARTS,
}


class Room(NamedTuple):
    parts: int
    bytes: int


MAX_BACKLOG = Room(512, 64 * 2**20)


class Sort(NamedTuple):
    """What parts are counted by."""

    candidate: str
    line: str
    active_version: str
    is_reject: bool

    @classmethod
    def of(cls, candidate: str, verdict: v.Verdict) -> Self:
        return cls(candidate, verdict.line, verdict.recipe_version, verdict.outcome != v.OUTCOME_OK)

    @property
    def room(self) -> Room:
        """Half is kept for rejects, since only they can show a new escape."""
        return MAX_BACKLOG if self.is_reject else Room(*(most // 2 for most in MAX_BACKLOG))


@dataclass(frozen=True)
class Waiting:
    candidate: str
    verdict: v.Verdict
    frames: Mapping[str, Frame]


class Backlog(Protocol):
    """Failure raises `OSError`."""

    async def take(self) -> Waiting | None:
        """The oldest part, if there is one and real views leave time for it."""

    async def sweep(self, candidates: Set[str]) -> Counter[Sort]:
        """The parts that came since the last call, skipped or not. Only these candidates remain."""


def candidate_for(
    rollout: Rollout, verdict: v.Verdict, digests: Mapping[str, v.FrameDigest]
) -> str | None:
    """The version that is to judge these frames too, if the verdict is a recipe's on just them."""
    candidate = rollout.candidate(verdict.line, verdict.recipe)
    if candidate in (None, verdict.recipe_version) or verdict.cause not in _JUDGED:
        return None
    is_comparable = all(
        view.cause in _JUDGED
        and view.name in digests
        and same_frame(view.frame, digests[view.name])
        for view in verdict.views
    )
    return candidate if is_comparable else None


def size_of(verdict: v.Verdict) -> int:
    """In bytes, with its frames."""
    return verdict.ByteSize() + sum(view.frame.size_bytes for view in verdict.views)
