"""A part is bad until every check of every view has passed it."""

import math
import time
from collections import Counter
from collections.abc import Iterable

from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_CHECK_FAILED,
    CAUSE_DEFECT,
    CAUSE_MISSING_VIEW,
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
    Cause,
    CheckResult,
    Verdict,
    ViewResult,
)
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import Check, RecipeSpec, View


def undecided_view(name: str, cause: Cause.ValueType, reason: str) -> ViewResult:
    return ViewResult(name=name, outcome=OUTCOME_NOT_DECIDABLE, cause=cause, reason=reason)


def decide(recipe: Recipe, results: Iterable[ViewResult]) -> Verdict:
    """The verdict on whichever views came, at most one result each. The caller names the part.

    A result holds the scores of its checks, or the cause of having none. Every outcome is set here.
    """
    spec = recipe.spec
    by_name = {result.name: result for result in results}
    verdict = Verdict(recipe=spec.name, recipe_version=recipe.version)
    verdict.decide_time.FromMicroseconds(time.time_ns() // 1000)
    for name, view in spec.views.items():
        verdict.views.append(
            by_name.get(name) or undecided_view(name, CAUSE_MISSING_VIEW, "the view is missing")
        )
        _judge_view(view, verdict.views[-1])

    rejected = [view for view in verdict.views if view.outcome != OUTCOME_OK]
    if not rejected:
        verdict.outcome, verdict.reason = OUTCOME_OK, "every check passed"
        return verdict
    rejected.sort(key=lambda view: view.outcome == OUTCOME_NOT_OK)  # NOT_DECIDABLE prevails
    verdict.outcome, verdict.cause = rejected[0].outcome, rejected[0].cause
    verdict.reason = "; ".join(f"{view.name}: {view.reason}" for view in rejected)
    verdict.disposition = _disposition(spec, rejected)
    return verdict


def _judge_view(view: View, result: ViewResult) -> None:
    for check in result.checks:
        check.outcome = OUTCOME_OK if check.score <= check.threshold else OUTCOME_NOT_OK
    failed = [check for check in result.checks if check.outcome != OUTCOME_OK]
    if result.cause not in (Cause.CAUSE_UNSPECIFIED, CAUSE_DEFECT):
        result.outcome = OUTCOME_NOT_DECIDABLE
    elif any(math.isnan(check.score) for check in result.checks):
        result.MergeFrom(undecided_view(result.name, CAUSE_CHECK_FAILED, "a score is not a number"))
    elif [check.name for check in result.checks] != list(view.checks):
        result.MergeFrom(undecided_view(result.name, CAUSE_CHECK_FAILED, "not every check ran"))
    elif failed:
        result.outcome, result.cause = OUTCOME_NOT_OK, CAUSE_DEFECT
        result.reason = ", ".join(_reason(view.checks[check.name], check) for check in failed)
    else:
        result.outcome = OUTCOME_OK


def _reason(check: Check, result: CheckResult) -> str:
    faults = [
        f"{result.counts[label]} {label} and not {' to '.join(map(str, dict.fromkeys(expected)))}"
        for label, expected in _miscounted(check, result).items()
    ]
    if check.kind != "anomaly":
        defects = Counter(finding.label for finding in result.findings if finding.disposition)
        faults += [f"{n} {label}" if n > 1 else label for label, n in defects.items()]
    if faults:
        return f"{result.name} found {', '.join(faults)}"
    return f"{result.name} scored {result.score:.3f}, over its threshold of {result.threshold:.3f}"


def _miscounted(check: Check, result: CheckResult) -> dict[str, tuple[int, int]]:
    """The expected count of each class that has another."""
    return {
        label: rule.count
        for label, rule in check.classes.items()
        if rule.count and rule.miscount(result.counts.get(label, 0))
    }


def _disposition(spec: RecipeSpec, views: Iterable[ViewResult]) -> str:
    """The gravest that a failed check asks for. A defect counts even if another view is missing."""
    asked = {
        disposition
        for view in views
        for result in view.checks
        if result.outcome == OUTCOME_NOT_OK
        for disposition in _asked(spec.views[view.name].checks[result.name], result)
    }
    return next(
        (name for name in spec.rules.dispositions if name in asked), spec.rules.not_decidable
    )


def _asked(check: Check, result: CheckResult) -> set[str]:
    asked = {finding.disposition for finding in result.findings if finding.disposition}
    asked |= {check.disposition_of(label) for label in _miscounted(check, result)}
    return asked or {check.disposition}
