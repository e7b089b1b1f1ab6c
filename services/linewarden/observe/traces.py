"""A part's way through the services, for their logs and as an OpenTelemetry trace.

Between services a trace is one string, a W3C traceparent. It is empty if nobody records the part,
and then every call here does next to nothing.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, Verdict, ViewResult
from linewarden.contract.verdicts import outcome_name
from linewarden.observe.logs import subject
from linewarden.observe.words import cause_name, stage_times

if TYPE_CHECKING:
    from linewarden.observe.otlp import Recorder, Span

log = logging.getLogger(__name__)

PartName: TypeAlias = tuple[str, str, int]  # line, part id and attempt

_recorder: "Recorder | None" = None


def start_tracing(service: str) -> None:
    """If the standard variables name an endpoint. Otherwise OpenTelemetry is never imported."""
    global _recorder
    switched_off = _setting("SDK_DISABLED") == "true" or _setting("TRACES_EXPORTER") == "none"
    if switched_off or not _exporter_setting("ENDPOINT"):
        return
    if (protocol := _exporter_setting("PROTOCOL")) not in ("", "grpc"):
        log.error("traces are off: they are sent as OTLP over grpc, and not as %r", protocol)
        return
    from linewarden.observe.otlp import Recorder

    _recorder = Recorder(service)


def flush_traces() -> None:
    """Blocks for a moment at most. A process that exits in the usual way does this by itself."""
    if _recorder:
        _recorder.flush()


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _exporter_setting(name: str) -> str:
    return _setting(f"EXPORTER_OTLP_TRACES_{name}") or _setting(f"EXPORTER_OTLP_{name}")


class Step:
    """What one service does for one part, from now until `end`."""

    def __init__(self, what: str, name: PartName, parent: str, *, first: bool = False) -> None:
        """Only a part's `first` step is recorded without a parent."""
        self._span: Span | None = None
        self.trace = ""  # the parent of the steps that follow
        self.fields: dict[str, object] = {"line": name[0], "part_id": name[1], "attempt": name[2]}
        if _recorder and (parent or first):
            self._span = _recorder.begin(what, parent, self.fields, serves_caller=first)
        if self._span:
            self.trace = self._span.traceparent
            self.fields["trace_id"] = self.trace.split("-")[1]

    def examined(self, result: ViewResult) -> None:
        """Right after a view's last stage. Its stages are laid back from now, end to end."""
        if not self._span:
            return
        self._span.note({"view": result.name})
        _note_cause(self._span, result)
        end_ns = time.time_ns()
        for stage, ms in reversed(stage_times(result.timings)):
            start_ns = end_ns - round(ms * 1e6)
            self._span.add_past(stage, start_ns, end_ns, beside=stage == "queue")
            end_ns = start_ns

    def decided(self, verdict: Verdict) -> None:
        if self._span:
            self._span.note({"outcome": outcome_name(verdict.outcome), "recipe": verdict.recipe})
            self._span.note({"recipe_version": verdict.recipe_version})
            _note_cause(self._span, verdict)

    def fail(self, reason: str) -> None:
        if self._span:
            self._span.fail(reason)

    def end(self) -> None:
        if self._span:
            self._span.end()


def _note_cause(span: "Span", result: Verdict | ViewResult) -> None:
    if result.cause:
        span.note({"cause": cause_name(result.cause)})
    if result.outcome == OUTCOME_NOT_DECIDABLE:  # a defect is no failure of the plant's
        span.fail(result.reason)


@contextmanager
def following(what: str, name: PartName, trace: str) -> Iterator[Step]:
    """A step of a part that some gateway took in. What is logged meanwhile names the part."""
    step = Step(what, name, trace)
    outer = subject.set(step.fields)
    try:
        yield step
    except BaseException as error:
        step.fail(str(error) or type(error).__name__)
        raise
    finally:
        subject.reset(outer)
        step.end()
