"""One sending of a part: its views as they arrive, and their results as they come."""

import asyncio
import time
from collections.abc import Container, Mapping

from grpc import StatusCode

from linewarden.aggregator.rules import decide, undecided_view
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_DEADLINE_MISSED,
    OUTCOME_OK,
    Cause,
    FrameDigest,
    Verdict,
    ViewResult,
)
from linewarden.gateway.deadline import Deadline
from linewarden.gateway.requests import Delivery, Refused
from linewarden.gateway.workers import Job, Workers


class Part:
    """The first sending of a name is examined. Any other is a retry, and is only compared."""

    answer: asyncio.Task[Verdict]  # for those who sent its views

    def __init__(self, first: Delivery, arrival: float) -> None:
        self.name, self.recipe = first.name, first.recipe
        self.deadline = Deadline.after(arrival, first.recipe.spec.deadline_ms)
        self.digests: dict[str, FrameDigest] = {}  # of every view that came
        self.frames: dict[str, Frame] = {}  # of those that there was room for
        self.conflicted = False
        self.gathered = asyncio.Event()  # it takes no more views
        self.examined = asyncio.Event()  # and waits for no more results
        self._tags: dict[str, str] = {}
        self._jobs: list[Job] = []
        self._results: dict[str, ViewResult] = {}

    def disagrees_with(self, delivery: Delivery, digests: Mapping[str, FrameDigest]) -> bool:
        """Whether a delivery under this name must be of another part."""
        return delivery.recipe is not self.recipe or any(
            not _same_frame(digests[view], mine) if view in digests else delivery.whole
            for view, mine in self.digests.items()
        )

    def note(self, digests: Mapping[str, FrameDigest], tags: Mapping[str, str]) -> None:
        if digests.keys() - self.digests.keys() or not self.digests:
            self._tags = {**tags, **self._tags}
            self.digests.update(digests)

    def examine(self, frames: Mapping[str, Frame], workers: Workers) -> None:
        self.frames.update(frames)
        for view, frame in frames.items():
            job = Job(self.recipe.spec.name, view, frame, self.deadline.checks, self._on_result)
            self._jobs.append(job)
            workers.submit(job)

    def stop_gathering(self) -> None:
        self.gathered.set()
        self._check_examined()

    def give_up(self, cause: Cause.ValueType, reason: str, *, views: Container[str]) -> None:
        """End now, with this as the result of these views and of any that has none."""
        for view in self.recipe.spec.views:
            if view in views or view not in self._results:
                self._results[view] = undecided_view(view, cause, reason)
        self.drop_work()
        self.gathered.set()
        self.examined.set()

    def drop_work(self) -> None:
        for job in self._jobs:
            job.frame = None
        self._jobs.clear()

    def verdict(self) -> Verdict:
        """The verdict on the results so far."""
        reason = f"it was not inspected within the deadline of {self.recipe.spec.deadline_ms} ms"
        late = self.digests.keys() - self._results.keys()
        missed = [undecided_view(view, CAUSE_DEADLINE_MISSED, reason) for view in late]
        verdict = decide(self.recipe, [*self._results.values(), *missed])
        verdict.line, verdict.part_id, verdict.attempt = self.name
        verdict.tags.update(self._tags)
        for view in verdict.views:
            if view.name in self.digests:
                view.frame.CopyFrom(self.digests[view.name])
        verdict.elapsed_ms = round((time.monotonic() - self.deadline.start) * 1000, 3)
        return verdict

    def require_subject_of(self, verdict: Verdict) -> None:
        """Refuse, unless the verdict under this name is about what this sending brought."""
        if verdict.recipe != self.recipe.spec.name:
            raise name_taken(f"the recipe {verdict.recipe}")
        judged = {view.name: view.frame for view in verdict.views if view.HasField("frame")}
        for view in judged.keys() & self.digests.keys():
            if not _same_frame(judged[view], self.digests[view]):
                raise name_taken(f"other pixels in the view {view}")
        if verdict.outcome == OUTCOME_OK and (
            self.conflicted or judged.keys() != self.digests.keys()
        ):
            raise name_taken("an OK, which is repeated only if every view comes again unchanged")

    def _on_result(self, result: ViewResult) -> None:
        self._results[result.name] = result
        self._check_examined()

    def _check_examined(self) -> None:
        if self.gathered.is_set() and self.digests.keys() <= self._results.keys():
            self.examined.set()


def name_taken(by: str) -> Refused:
    return Refused(
        StatusCode.ALREADY_EXISTS,
        f"this line, part id and attempt already have {by}. To inspect anew, raise the attempt",
    )


def _same_frame(one: FrameDigest, other: FrameDigest) -> bool:
    declared_alike = one.HasField("raw") == other.HasField("raw") and one.raw == other.raw
    return declared_alike and one.sha256 == other.sha256
