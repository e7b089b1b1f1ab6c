"""The columns that the index and an exported table have in common."""

from datetime import UTC
from typing import Any

from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.observe.words import cause_name


def columns_of(verdict: Verdict) -> dict[str, Any]:
    return {
        "part_id": verdict.part_id,
        "attempt": verdict.attempt,
        "decide_time": verdict.decide_time.ToDatetime(UTC),
        "outcome": outcome_name(verdict.outcome),
        "cause": cause_name(verdict.cause) if verdict.cause else None,
        "disposition": verdict.disposition or None,
        "reason": verdict.reason,
        "recipe": verdict.recipe,
        "recipe_version": verdict.recipe_version,
        "tags": dict(sorted(verdict.tags.items())),
        "archive_location": verdict.archive_location or None,
    }
