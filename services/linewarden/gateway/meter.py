"""What a gateway has answered, as metrics and as a line of the log for each reject."""

import logging
import time
from collections import Counter as Tally
from collections import deque
from typing import NamedTuple

from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Histogram

from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.contract.verdicts import is_challenge, outcome_name
from linewarden.gateway.deadline import Deadline
from linewarden.observe.labels import LineLabels
from linewarden.observe.readings import Reading, reading
from linewarden.observe.words import OWN_FAULTS, cause_name, stage_times

log = logging.getLogger("linewarden.verdicts")

_SECONDS = 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10
_OUTCOMES = {pb.CAUSE_UNSPECIFIED: pb.OUTCOME_OK, pb.CAUSE_DEFECT: pb.OUTCOME_NOT_OK}

_LATELY_S, _LATELY_PARTS = 30, 100
_UNWELL_SHARE = 0.1


class _Series(NamedTuple):
    """One line's. All begin at 0, since Prometheus sees no increase in a series' first value."""

    verdicts: dict[pb.Cause.ValueType, Counter]
    repeats: Counter
    misses: Counter
    late: Counter
    seconds: Histogram
    used: Histogram


class Meter:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._verdicts = self._counter(
            "verdicts", "New verdicts, but for challenge parts.", "line", "outcome", "cause"
        )
        self._repeats = self._counter(
            "repeats", "Verdicts given again: to a retry, or for another gateway's part.", "line"
        )
        self._misses = self._counter(
            "deadline_misses", "Parts with a view that was not examined in time.", "line"
        )
        self._late = self._counter("late_answers", "Answers that left after the deadline.", "line")
        self._seconds = self._histogram(
            "answer_seconds", "From a part's first view to its answer.", "line", _SECONDS
        )
        self._used = self._histogram(
            "deadline_used_ratio",
            "That as a share of its deadline.",
            "line",
            (0.1, 0.25, 0.5, 0.75, 1),
        )
        stages = self._histogram(
            "stage_seconds", "Time in each stage.", "stage", (0.001, 0.0025, *_SECONDS)
        )
        self._stages = {
            stage: stages.labels(stage)
            for stage in ("queue", "decode", "locate", "checks", "record")
        }
        self._refusals = self._counter("refusals", "Requests answered with a status code.", "code")
        for code in StatusCode:
            if code != StatusCode.OK:
                self._refusals.labels(code.name)
        self._labels = LineLabels(self._forget)
        self._lines: dict[str, _Series] = {}
        self._lately = deque[tuple[float, pb.Cause.ValueType]](maxlen=_LATELY_PARTS)

    def answered(self, verdict: pb.Verdict, deadline: Deadline, *, repeat: bool) -> None:
        label, now = self._labels.of(verdict.line), time.monotonic()
        line = self._lines.get(label) or self._lines.setdefault(label, self._series(label))
        if now > deadline.end:
            line.late.inc()
        if repeat:
            line.repeats.inc()
            return
        if not is_challenge(verdict) and (counter := line.verdicts.get(verdict.cause)):
            counter.inc()
        if any(view.cause == pb.CAUSE_DEADLINE_MISSED for view in verdict.views):
            line.misses.inc()
        seconds = now - deadline.start
        line.seconds.observe(seconds)
        line.used.observe(seconds / (deadline.end - deadline.start))
        for view in verdict.views:
            for stage, ms in stage_times(view.timings):
                self._stages[stage].observe(ms / 1000)
        self._stages["record"].observe(max(0, seconds - verdict.elapsed_ms / 1000))
        self._lately.append((now, verdict.cause))
        _log(verdict)

    def refused(self, code: StatusCode) -> None:
        self._refusals.labels(code.name).inc()

    async def read(self) -> Reading:
        """Whether parts are being judged, whatever the other components say of themselves."""
        since = time.monotonic() - _LATELY_S
        causes = Tally(cause for when, cause in self._lately if when > since)
        total = causes.total()
        failed = {cause: count for cause, count in causes.most_common() if cause in OWN_FAULTS}
        faults = [
            f"{count} of the last {total} got {cause_name(cause)}: {OWN_FAULTS[cause]}"
            for cause, count in failed.items()
            if sum(failed.values()) >= _UNWELL_SHARE * total
        ]
        passed = f"{causes[pb.CAUSE_UNSPECIFIED]} of the last {total} parts were OK"
        summary = passed if total else f"no part has come for {_LATELY_S} s"
        return reading(
            summary, faults, needs=("queue", "preprocess", "ledger", "archive", "recipes")
        )

    def _series(self, line: str) -> _Series:
        verdicts = {
            cause: self._verdicts.labels(
                line,
                outcome_name(_OUTCOMES.get(cause, pb.OUTCOME_NOT_DECIDABLE)),
                cause_name(cause),
            )
            for cause in pb.Cause.values()
        }
        counters = self._repeats.labels(line), self._misses.labels(line), self._late.labels(line)
        return _Series(verdicts, *counters, self._seconds.labels(line), self._used.labels(line))

    def _forget(self, line: str) -> None:
        del self._lines[line]
        counters = self._verdicts, self._repeats, self._misses, self._late
        for metric in (*counters, self._seconds, self._used):
            metric.remove_by_labels({"line": line})

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"linewarden_{name}", meaning, labels, registry=self.registry)

    def _histogram(
        self, name: str, meaning: str, label: str, buckets: tuple[float, ...]
    ) -> Histogram:
        name = f"linewarden_{name}"
        return Histogram(name, meaning, [label], buckets=buckets, registry=self.registry)


def _log(verdict: pb.Verdict) -> None:
    level = logging.DEBUG if verdict.outcome == pb.OUTCOME_OK else logging.INFO
    if log.isEnabledFor(level):
        fields = {
            "outcome": outcome_name(verdict.outcome),
            "cause": cause_name(verdict.cause),
            "recipe_version": verdict.recipe_version,
            "elapsed_ms": verdict.elapsed_ms,
        }
        log.log(level, "%s", verdict.reason or "every check passed", extra={"fields": fields})
