"""A verdict goes on record with its frames, or else stops being one that needs them."""

from collections.abc import Mapping
from copy import copy

from linewarden.archive.layout import assign_location
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_ARCHIVE_FULL,
    CAUSE_NO_WORKER,
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
    Cause,
    Verdict,
)
from linewarden.gateway.ledger import Ledger, NoRoom, is_for_archive


async def put_on_record(
    ledger: Ledger, verdict: Verdict, frames: Mapping[str, Frame], disposition: str
) -> Verdict:
    """The verdict that now stands under this one's name.

    `disposition` is the recipe's for a part that is NOT_DECIDABLE.
    """
    if is_for_archive(verdict):
        assign_location(verdict, frames)
    if verdict.outcome == OUTCOME_NOT_OK and verdict.frames_not_kept:
        reason = "the queue lost some of the part's frames"
        verdict = undecided(verdict, CAUSE_NO_WORKER, reason, disposition)
    try:
        return await ledger.record(verdict, frames)
    except NoRoom:
        if verdict.outcome != OUTCOME_NOT_DECIDABLE:
            reason = "storage is down or too slow, and the backlog for the archive is full"
            verdict = undecided(verdict, CAUSE_ARCHIVE_FULL, reason, disposition)
        assign_location(verdict, {})
        return await ledger.record(verdict, {})


def undecided(verdict: Verdict, cause: Cause.ValueType, reason: str, disposition: str) -> Verdict:
    """A NOT_DECIDABLE copy, which still tells what the checks found."""
    reject = copy(verdict)
    if verdict.outcome != OUTCOME_NOT_DECIDABLE:
        reject.outcome, reject.cause = OUTCOME_NOT_DECIDABLE, cause
    reject.disposition = verdict.disposition or disposition
    reject.reason = reason if verdict.outcome == OUTCOME_OK else f"{reason}; {verdict.reason}"
    return reject
