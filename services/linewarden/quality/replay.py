"""Archived parts, judged anew by any recipe. Nothing is recorded."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.inspector import Inspector
from linewarden.parallel import in_order
from linewarden.quality.reviews import Effect, Review, effect, truth
from linewarden.quality.selection import Chosen, OnDamage, Selection, chosen_parts

Skip = Literal["frames", "views"]  # some were not kept; the recipe has others


@dataclass(frozen=True)
class Change:
    before: Verdict
    after: Verdict
    review: Review | None
    effect: Effect | Literal["other_reject"]


@dataclass
class Totals:
    """The false rejects and escapes are among the parts that are known to be good or bad."""

    replayed: int = 0
    skipped: Counter[Skip] = field(default_factory=Counter)
    effects: Counter[str] = field(default_factory=Counter)
    known: Counter[str] = field(default_factory=Counter)  # by truth
    wrong_before: Counter[str] = field(default_factory=Counter)  # likewise
    wrong_after: Counter[str] = field(default_factory=Counter)


def replay(
    store: ObjectStore,
    selection: Selection,
    inspector: Inspector,
    totals: Totals,
    damaged: OnDamage,
) -> Iterator[Change]:
    """The parts whose outcome changes. `totals` counts all as they go by."""

    def judge(chosen: Chosen) -> tuple[Chosen, Verdict | Skip | InputError]:
        try:
            return chosen, _judge(store, chosen, inspector)
        except InputError as error:
            return chosen, error

    for chosen, after in in_order(judge, chosen_parts(store, selection, damaged)):
        if isinstance(after, InputError):
            damaged(str(after))
        elif isinstance(after, str):
            totals.skipped[after] += 1
        elif change := _compare(chosen, after, totals):
            totals.effects[change.effect] += 1
            yield change


def _judge(store: ObjectStore, chosen: Chosen, inspector: Inspector) -> Verdict | Skip:
    before, views = chosen.verdict, inspector.recipe.spec.views
    one_view = len(before.views) == len(views) == 1  # whatever each calls it
    if not one_view and {view.name for view in before.views} != views.keys():
        return "views"
    if before.frames_not_kept or not (frames := chosen.frames(store)):
        return "frames"
    after = inspector.inspect(next(iter(frames.values())) if one_view else frames, before.part_id)
    after.line, after.attempt = before.line, before.attempt
    after.tags.update(before.tags)
    return after


def _compare(chosen: Chosen, after: Verdict, totals: Totals) -> Change | None:
    before, known = chosen.verdict, truth(chosen.verdict, chosen.review)
    passed, passes = before.outcome == OUTCOME_OK, after.outcome == OUTCOME_OK
    totals.replayed += 1
    if known:
        totals.known[known] += 1
        totals.wrong_before[known] += passed == (known == "bad")
        totals.wrong_after[known] += passes == (known == "bad")
    if after.outcome == before.outcome:
        return None
    if passed == passes:
        return Change(before, after, chosen.review, "other_reject")
    return Change(before, after, chosen.review, effect(known, passes=passes))
