"""What people say of verdicts. A review is added beside the record, and never changes it.

    reviews/v1/line=LINE/date=2027-01-02/061502.123456-HASH/0001-CHECKSUM.json

The date and the folder are the verdict's, so the keys alone say which verdicts have reviews and
which review stands: the last. Calls block, and storage that fails raises `OSError`.
"""

import re
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Annotated, Literal, TypeAlias, get_args

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from linewarden.archive.layout import REVIEWS, Day, checksum, verdict_key
from linewarden.archive.receipts import leave_receipt
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, OUTCOME_OK, Verdict
from linewarden.contract.verdicts import is_challenge, outcome_name

Mark: TypeAlias = Literal["confirm", "false_reject", "escape"]
Truth: TypeAlias = Literal["good", "bad"]
Effect: TypeAlias = Literal[
    "new_escape",
    "unreviewed_pass",
    "false_reject_added",
    "unreviewed_reject",
    "false_reject_cured",
    "escape_caught",
]

MARKS: tuple[Mark, ...] = get_args(Mark)
MAX_NOTE, MAX_LABEL = 2000, 64  # characters

_FILE = re.compile(r"([0-9]{4,})-([0-9a-f]{32})\.json")
_DAYS_HELD = 256


class Review(BaseModel, frozen=True):
    format: Literal[1] = 1
    # The verdict that it is about:
    line: str
    part_id: str
    attempt: int
    decide_time: AwareDatetime
    outcome: str
    recipe: str
    recipe_version: str
    archive_location: str
    # and what is said of it:
    number: int  # counts the verdict's reviews, so that no clock decides which stands
    mark: Mark
    by: Annotated[str, Field(min_length=1)]
    time: AwareDatetime
    note: Annotated[str, Field(max_length=MAX_NOTE)] = ""
    label: Annotated[str, Field(max_length=MAX_LABEL)] = ""  # the kind of defect


def marks_for(verdict: Verdict) -> tuple[Mark, ...]:
    return "confirm", "escape" if verdict.outcome == OUTCOME_OK else "false_reject"


def truth(verdict: Verdict, review: Review | None) -> Truth | None:
    """What the part is known to be. That it was rightly NOT_DECIDABLE says nothing of it."""
    if is_challenge(verdict):
        return "bad"
    if review is None:
        return None
    if review.mark != "confirm":
        return "bad" if review.mark == "escape" else "good"
    if review.outcome == outcome_name(OUTCOME_NOT_DECIDABLE):
        return None
    return "good" if review.outcome == outcome_name(OUTCOME_OK) else "bad"


def effect(known: Truth | None, *, passes: bool) -> Effect:
    """What it means that another recipe passes a reject, or rejects a part that passed."""
    if known is None:
        return "unreviewed_pass" if passes else "unreviewed_reject"
    if known == "bad":
        return "new_escape" if passes else "escape_caught"
    return "false_reject_cured" if passes else "false_reject_added"


def add_review(
    store: ObjectStore, verdict: Verdict, mark: Mark, by: str, note: str = "", label: str = ""
) -> Review:
    """Store a review, which stands from now on. It is durable on return."""
    outcome = outcome_name(verdict.outcome)
    if mark not in marks_for(verdict):
        marks = " or ".join(marks_for(verdict))
        raise InputError(f"a part that is {outcome} may be marked {marks}, and not {mark}")
    folder = _folder(verdict)
    earlier = _listed(store, folder)
    try:
        review = Review(
            line=verdict.line,
            part_id=verdict.part_id,
            attempt=verdict.attempt,
            decide_time=verdict.decide_time.ToDatetime(UTC),
            outcome=outcome,
            recipe=verdict.recipe,
            recipe_version=verdict.recipe_version,
            archive_location=verdict.archive_location,
            number=earlier[-1][0] + 1 if earlier else 1,
            mark=mark,
            by=by,
            time=datetime.now(UTC),
            note=note,
            label=label.strip(),
        )
    except ValidationError as error:
        faults = (f"a review's {each['loc'][0]}: {each['msg']}" for each in error.errors())
        raise InputError("\n".join(faults)) from error
    data = f"{review.model_dump_json()}\n".encode()
    key = f"{folder}/{review.number:04}-{checksum(data)}.json"
    store.create(key, data)
    leave_receipt(store, key, data)
    return review


def read_review(store: ObjectStore, key: str) -> Review:
    data = store.get(key)
    if not key.endswith(f"-{checksum(data)}.json"):
        raise InputError(f"{key} was altered: its checksum is not the one in its name")
    try:
        review = Review.model_validate_json(data)
    except ValidationError as error:
        raise InputError(f"{key} is not a review of format 1: upgrade linewarden") from error
    subject = Verdict(line=review.line, part_id=review.part_id, attempt=review.attempt)
    subject.decide_time.FromDatetime(review.decide_time)
    if not key.startswith(f"{_folder(subject)}/"):
        raise InputError(f"{key} was moved: it is a review of another verdict")
    return review


def history(store: ObjectStore, verdict: Verdict) -> list[Review]:
    """A verdict's reviews, with the one that stands last."""
    return [read_review(store, key) for _, key in _listed(store, _folder(verdict))]


def standing_keys(store: ObjectStore, day: Day) -> dict[str, str]:
    """Of the reviews that stand for a day's verdicts, each under its `verdict_key`."""
    return {key.split("/")[-2]: key for _, key in _listed(store, day.folder(REVIEWS))}


class Reviews:
    """For going through many verdicts. It lists a day once, so it misses later reviews."""

    def __init__(self, store: ObjectStore) -> None:
        self._store = store
        self._standing = lru_cache(_DAYS_HELD)(partial(standing_keys, store))

    def of(self, verdict: Verdict) -> Review | None:
        keys = self._standing(Day.of(verdict))
        key = keys and keys.get(verdict_key(verdict))
        return read_review(self._store, key) if key else None


def _folder(verdict: Verdict) -> str:
    return f"{Day.of(verdict).folder(REVIEWS)}/{verdict_key(verdict)}"


def _listed(store: ObjectStore, folder: str) -> list[tuple[int, str]]:
    """Numbers and keys, in order."""
    named = ((_FILE.fullmatch(key.rpartition("/")[2]), key) for key in store.keys(folder))
    return sorted((int(match[1]), key) for match, key in named if match)
