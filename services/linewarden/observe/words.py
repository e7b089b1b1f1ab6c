"""A verdict's parts as metrics, logs and traces all name them."""

from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.contract.v1.verdict_pb2 import Cause, StageTimings

OWN_FAULTS = {  # the causes that are no fault of a part's or a camera's
    pb.CAUSE_CHECK_FAILED: "a model fails",
    pb.CAUSE_DEADLINE_MISSED: "the workers are too slow, or hang",
    pb.CAUSE_OVERLOADED: "more parts come than the workers can take",
    pb.CAUSE_LEDGER_UNAVAILABLE: "the ledger is failing or too slow",
    pb.CAUSE_NO_WORKER: "no worker takes views",
    pb.CAUSE_ARCHIVE_FULL: "the archive's backlog is full",
}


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
