"""What the gateway needs of a ledger."""

import hashlib
import json
from collections.abc import Mapping
from typing import NamedTuple, Protocol, Self

from linewarden.archive.archiver import Outbox
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict


class Name(NamedTuple):
    """What an inspection is known by."""

    line: str
    part_id: str
    attempt: int

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        return cls(verdict.line, verdict.part_id, verdict.attempt)


class UnknownCursor(LookupError):
    """A cursor that this ledger never gave out, or after which retention has left a gap."""


class NoRoom(Exception):
    """So much waits for the archive that this verdict was not recorded."""


def is_for_archive(verdict: Verdict) -> bool:
    """Rejects are, and an OK that was given a place as a sample."""
    return verdict.outcome != OUTCOME_OK or bool(verdict.archive_location)


def part_hash(line: str, part_id: str) -> str:
    """A short key for all the attempts of a part."""
    return hashlib.sha256(json.dumps([line, part_id]).encode()).hexdigest()[:32]


class Ledger(Outbox, Protocol):
    """Verdicts on disk, in order. No call blocks the event loop, and failure raises `OSError`."""

    async def record(self, verdict: Verdict, frames: Mapping[str, Frame]) -> Verdict:
        """Put a verdict on record, and return the one that now stands under its name.

        The first stands, except that a provisional verdict overrules one that is not. A reject
        enters the outbox with its frames, in place of an overruled one with its archive location.
        All of this is durable on return. A call that fails or is cancelled may still take effect.
        May raise `NoRoom`, but never for a NOT_DECIDABLE verdict without frames.
        """

    async def get(self, line: str, part_id: str, attempt: int | None) -> Verdict | None:
        """The verdict that stands. Without an attempt, that of the part's highest."""

    async def after(self, cursor: str, line: str, limit: int) -> list[tuple[str, Verdict]]:
        """The next verdicts that stand, each after its cursor. May raise `UnknownCursor`.

        An empty cursor means from the start, and an empty line means every line.
        """

    async def end(self) -> str:
        """The cursor after which only later verdicts come."""
