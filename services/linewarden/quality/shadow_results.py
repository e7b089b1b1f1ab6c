"""What candidates made of live parts, as objects in the store.

    shadow/v1/results/candidate=VERSION/date=2027-01-02/061502.123456-RANDOM.json
    shadow/v1/parts/line=LINE/date=2027-01-02/...     shaped like rejects/

The second holds the OK parts that a candidate rejects, whose frames nothing else keeps.
"""

import secrets
from collections.abc import Iterator, Mapping
from copy import copy
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import ValidationError

from linewarden.archive.layout import assign_location, shadow_location_of, write_part
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Outcome, Verdict
from linewarden.contract.verdicts import CHALLENGE_TAG, is_challenge, outcome_name
from linewarden.recipe.schema import Strict

RESULTS = "shadow/v1/results"


class Comparison(Strict):
    """One part, as the active version and the candidate judged it."""

    line: str
    part_id: str
    attempt: int
    time: datetime  # of its verdict
    active_version: str
    active: str  # the outcomes, by name
    candidate: str
    reason: str
    candidate_reason: str
    challenge: bool
    location: str  # of its frames, if they are kept

    @classmethod
    def of(cls, verdict: Verdict, candidates: Verdict, location: str) -> Self:
        return cls(
            line=verdict.line,
            part_id=verdict.part_id,
            attempt=verdict.attempt,
            time=verdict.decide_time.ToDatetime(UTC),
            active_version=verdict.recipe_version,
            active=outcome_name(verdict.outcome),
            candidate=outcome_name(candidates.outcome),
            reason=verdict.reason,
            candidate_reason=candidates.reason,
            challenge=is_challenge(verdict),
            location=location,
        )

    def verdict(self) -> Verdict:
        """As much of the active version's as tells which part it was, and what is known of it."""
        verdict = Verdict(
            line=self.line,
            part_id=self.part_id,
            attempt=self.attempt,
            outcome=Outcome.Value(f"OUTCOME_{self.active}"),
            tags={CHALLENGE_TAG: "yes"} if self.challenge else {},
        )
        verdict.decide_time.FromDatetime(self.time)
        return verdict


class Tally(Strict):
    """A line's parts under one active version. Those neither compared nor failed were skipped."""

    line: str
    active_version: str
    seen: int = 0
    rejects_seen: int = 0
    compared: int = 0
    rejects_compared: int = 0
    failed: int = 0  # the candidate's process died on them
    cpu_us: int = 0  # that the candidate spent on those compared


class Batch(Strict):
    """Parts that both passed, and whose frames are gone, are only counted."""

    format: Literal[1] = 1
    candidate: str
    time: datetime
    tallies: tuple[Tally, ...]
    comparisons: tuple[Comparison, ...]

    def new_key(self) -> str:
        name = f"date={self.time:%Y-%m-%d/%H%M%S.%f}-{secrets.token_hex(4)}.json"
        return f"{_folder(self.candidate)}/{name}"


def keep_frames(store: ObjectStore, verdict: Verdict, frames: Mapping[str, Frame]) -> str:
    """Store an OK part with its verdict, and say where."""
    kept = copy(verdict)
    assign_location(kept, frames)
    kept.archive_location = shadow_location_of(kept)
    write_part(store, kept, frames)
    return kept.archive_location


def candidates(store: ObjectStore) -> list[str]:
    """The versions that have results, the one with the latest first."""

    def latest(folder: str) -> list[str]:
        keys = (key for day in store.folders(folder)[-1:] for key in store.keys(day))
        return [key.removeprefix(folder) for key in keys][-1:]

    folders = sorted(store.folders(RESULTS), key=latest, reverse=True)
    return [folder.rpartition("=")[2] for folder in folders]


def batches(store: ObjectStore, candidate: str) -> Iterator[Batch]:
    """The oldest first."""
    if not (candidate.isascii() and candidate.isalnum()):
        raise InputError(f"{candidate[:100]!r} is not a version")
    for key in store.keys(_folder(candidate)):
        try:
            yield Batch.model_validate_json(store.get(key))
        except ValidationError as error:
            raise InputError(f"{key} is damaged, or of a later format") from error


def _folder(candidate: str) -> str:
    return f"{RESULTS}/candidate={candidate}"
