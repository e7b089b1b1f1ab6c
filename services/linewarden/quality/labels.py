"""What an archived frame may teach a model. None is called good without someone's word for it."""

import unicodedata
from dataclasses import dataclass
from typing import Literal

from linewarden.archive.overlay import fails_part
from linewarden.contract.v1.verdict_pb2 import (
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_OK,
    Finding,
    Verdict,
    ViewResult,
)
from linewarden.contract.verdicts import is_challenge, outcome_name
from linewarden.datasets import names
from linewarden.quality.reviews import Review, truth

TRAIN, UNLABELLED, GOOD, DEFECT = "train", "unlabelled", "good", "defect"
UNREVIEWED = "unreviewed"

_MAX_LETTERS = 48  # of four bytes each, they still fit a file's name


@dataclass(frozen=True)
class Label:
    name: str  # the class, or why there is none
    source: Literal["review", "model", ""] = ""

    @property
    def folder(self) -> str:
        return f"{TRAIN if self.source else UNLABELLED}/{self.name}"


def label_view(verdict: Verdict, view: ViewResult, review: Review | None, trust: bool) -> Label:
    """With `trust`, the model's word stands in for a review."""
    if is_challenge(verdict):
        return Label("challenge")  # the same few pieces, shift after shift
    if verdict.outcome == OUTCOME_NOT_DECIDABLE:
        return Label(outcome_name(verdict.outcome))  # the part may be good, and its frame blank
    passed = verdict.outcome == OUTCOME_OK
    if not (review or trust):
        return Label(f"{UNREVIEWED}-{'OK' if passed else 'rejects'}")
    source: Literal["review", "model"] = "review" if review else "model"
    if truth(verdict, review) == "good" if review else passed:
        return Label(GOOD, source)
    if view.outcome == OUTCOME_OK and not passed:
        return Label("other-views")  # of a bad part: nobody has said that this side is clean
    worst = max(defects(view), key=lambda finding: finding.confidence, default=Finding())
    return Label(defect_class((review.label if review else "") or worst.label), source)


def defects(view: ViewResult) -> list[Finding]:
    return [each for check in view.checks for each in check.findings if fails_part(each)]


def defect_class(label: str) -> str:
    """A name that `train` can take for nothing but a class of defect, whatever was typed."""
    name = file_name(label) or DEFECT
    # "defect-free_100" reads as good, and "defect-burr_at_100" as a lot.
    return next(
        (each for each in (name, f"{DEFECT}-{name}") if not _misleads(each)), f"class-{name}"
    )


def file_name(text: str) -> str:
    """Its letters and digits in any script, and nothing that a path or a shell would act on."""
    kept = (
        letter if letter == "-" or unicodedata.category(letter)[0] in "LMN" else " "
        for letter in unicodedata.normalize("NFC", text)
    )
    return "_".join("".join(kept).split())[-_MAX_LETTERS:].strip("_-")


def _misleads(name: str) -> bool:
    return bool(
        names.is_good(name)
        or names.is_lot(name)
        or names.split_of(name)
        or names.holds_labels(name)
        or names.is_pasted(name)
        or name.casefold() in names.MASKS
    )
