"""How a part's time is shared out, so that its answer leaves in time whatever hangs."""

from dataclasses import dataclass
from typing import Self

_RESERVE_SHARE = 0.2
_MAX_RESERVE_S = 0.5


@dataclass(frozen=True)
class Deadline:
    """When each step is given up, in seconds on the monotonic clock, which asyncio also uses."""

    start: float
    checks: float  # waiting for views, and for their results
    ledger: float
    journal: float  # what is left after this is for sending the answer
    end: float

    @classmethod
    def after(cls, start: float, deadline_ms: int) -> Self:
        end = start + deadline_ms / 1000
        reserve = min(_RESERVE_SHARE * (end - start), _MAX_RESERVE_S)
        return cls(start, end - reserve, end - 0.4 * reserve, end - 0.2 * reserve, end)
