"""What a part is filed under, so that it can be found and counted without reading verdicts."""

import json
import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, Context
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK, Verdict
from linewarden.contract.verdicts import is_challenge
from linewarden.observe.words import cause_name

State: TypeAlias = Literal["ok", "sample", "not_ok", "not_decidable", "challenge"]
Fate: TypeAlias = Literal["passed", "failed", "held"]  # held: a reject whatever this check says

_THREE_DIGITS = Context(3, ROUND_CEILING)
_LEAST_SHARE = 0.01  # of its threshold, below which scores are not told apart


class Term(NamedTuple):
    facet: Literal["part", "cause", "defect", "tag", "score"]
    value: str | float = ""
    key: str = ""


def state_of(verdict: Verdict) -> State:
    if is_challenge(verdict):
        return "challenge"
    if verdict.outcome == OUTCOME_OK:
        return "sample" if verdict.archive_location else "ok"
    return "not_ok" if verdict.outcome == OUTCOME_NOT_OK else "not_decidable"


def terms_of(verdict: Verdict, state: State, label: str) -> list[Term]:
    terms = [Term("part"), *(Term("tag", value, key) for key, value in verdict.tags.items())]
    if state != "challenge":
        terms += _scores(verdict)
    if verdict.outcome != OUTCOME_OK:
        terms.append(Term("cause", cause_name(verdict.cause)))
        terms += (Term("defect", defect) for defect in defects_of(verdict, label))
    return terms


def defects_of(verdict: Verdict, label: str) -> list[str]:
    """Each kind once. A review's label prevails, and what has no class goes by its check."""
    if label:
        return [label]
    defects = []
    for view in verdict.views:
        for check in view.checks:
            if check.outcome == OUTCOME_NOT_OK:
                failing = (each.label for each in check.findings if each.disposition)
                where = f" ({view.name})" if len(verdict.views) > 1 else ""
                unnamed = f"{check.name} {'count' if check.counts else 'anomaly'}{where}"
                defects += [each for each in failing if each != "anomaly"] or [unnamed]
    return list(dict.fromkeys(defects))


@lru_cache(4096)
def score_key(version: str, view: str, check: str, threshold: float, fate: Fate) -> str:
    return json.dumps([version, view, check, threshold, fate])


def round_up(score: float) -> float:
    """To three digits. A threshold of three digits passes the result if it passes the score."""
    return float(_THREE_DIGITS.create_decimal(repr(score)))


def _scores(verdict: Verdict) -> Iterator[Term]:
    checks = [(view.name, check) for view in verdict.views for check in view.checks]
    failures = sum(check.outcome != OUTCOME_OK for _, check in checks)
    decided = verdict.outcome in (OUTCOME_OK, OUTCOME_NOT_OK)
    for view, check in checks:
        if math.isfinite(check.score):
            failed = check.outcome != OUTCOME_OK
            fate: Fate = "failed" if failed else "passed"
            if not decided or failures > failed:
                fate = "held"
            key = score_key(verdict.recipe_version, view, check.name, check.threshold, fate)
            yield Term("score", round_up(max(check.score, check.threshold * _LEAST_SHARE)), key)
