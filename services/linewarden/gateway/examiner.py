"""What the gateway needs of whoever examines views: its own threads, or a plant's queue."""

from collections.abc import Iterable
from typing import Protocol

from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.part import Part

# Of a part's time. A queue that is let fill to the deadline finishes every view just too late.
QUEUE_SHARE = 0.6
QUEUE_TOO_LONG = "the wait would outlast the deadline"

_LINGER_SHARE, _MAX_LINGER_S = 0.5, 0.025


def linger_s(wait_s: float) -> float:
    """How long results are left to gather, while a new view would wait this long in the queue.

    A batch shares the wake-ups, round trips and flush of all that follows, and so shortens the
    queue. Without a queue, no result waits.
    """
    return min(_LINGER_SHARE * wait_s, _MAX_LINGER_S)


class Examiner(Protocol):
    """It tells a part what comes of its views. No call blocks the event loop."""

    shared: bool  # other gateways may take some of a part's views

    def shortage(self, part: Part) -> str | None:
        """Why there is no room for more of this part's views, if that is known at once."""

    def examine(self, part: Part, views: Iterable[str], whole: bool) -> None:
        """Start on these of the part's frames. If it is `whole`, no others will follow."""

    async def recall(self, part: Part) -> None:
        """Give the part whatever views and results lie elsewhere: the gateway is to decide it."""

    def release(self, part: Part, verdict: Verdict | None) -> None:
        """The part has been answered, and its name has this verdict, unless that failed."""

    async def wait_for(self, line: str, part_id: str, attempt: int | None) -> None:
        """Until no other gateway has this attempt in flight or, without one, any of the part's."""
