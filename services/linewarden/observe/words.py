"""A verdict's parts as metrics, logs and traces all name them."""

from linewarden.contract.v1.verdict_pb2 import Cause, StageTimings


def cause_name(cause: Cause.ValueType) -> str:
    """As DEADLINE_MISSED. An OK has NONE, and a cause from a later release is UNKNOWN."""
    if cause not in Cause.values():
        return "UNKNOWN"
    return Cause.Name(cause).removeprefix("CAUSE_") if cause else "NONE"


def stage_times(timings: StageTimings) -> list[tuple[str, float]]:
    """The stages that a view went through, in order, each with its milliseconds."""
    ran = (
        ("decode", timings.decode_ms),
        ("locate", timings.locate_ms),
        ("checks", timings.checks_ms),
    )
    stages = [(stage, ms) for stage, ms in ran if ms]
    return [("queue", timings.queue_ms), *stages] if stages else []
