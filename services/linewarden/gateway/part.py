"""One sending of a part: its views as they arrive, and their results as they come."""

import asyncio
import time
from collections.abc import AsyncIterator, Container, Mapping
from contextlib import asynccontextmanager, suppress

from grpc import StatusCode

from linewarden.aggregator.rules import decide, undecided_view
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_CONFLICTING_VIEWS,
    CAUSE_DEADLINE_MISSED,
    OUTCOME_OK,
    Cause,
    FrameDigest,
    Verdict,
    ViewResult,
)
from linewarden.gateway.deadline import Deadline
from linewarden.gateway.ledger import Name
from linewarden.gateway.requests import Delivery, Refused
from linewarden.observe.traces import Step
from linewarden.recipe.load import Recipe

_CONFLICT = "other pixels or another recipe came under the part's name"


class Part:
    """The first sending of a name decides its verdict. Any other is a retry, and is compared."""

    answer: asyncio.Task[Verdict]  # for those who sent its views

    def __init__(self, first: Delivery, arrival: float, traceparent: str = "") -> None:
        self.name, self.recipe = first.name, first.recipe
        self.step = Step("inspect", first.name, traceparent, first=True)
        self.trace = self.step.trace
        self.names_recipe = first.names_recipe
        self.deadline = Deadline.after(arrival, first.recipe.spec.deadline_ms)
        self.digests: dict[str, FrameDigest] = {}  # of every view that came
        self.frames: dict[str, Frame] = {}  # of those that there was room for
        self.tags: dict[str, str] = {}
        self.recorded: Verdict | None = None  # if another put its name's verdict on record
        self.follows = False  # an earlier sending, here or elsewhere, whose verdict it repeats
        self.conflicted = False
        self.gathered = asyncio.Event()  # it takes no more views
        self.examined = asyncio.Event()  # and waits for no more results
        self._results: dict[str, ViewResult] = {}
        self._timer: asyncio.Timeout | None = None

    @asynccontextmanager
    async def while_there_is_time(self) -> AsyncIterator[None]:
        """Cut short, without an error, when the time for views and checks is up."""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(self.deadline.checks) as self._timer:
                    yield
        finally:
            self._timer = None

    def backdate(self, start: float, recipe: Recipe) -> None:
        """Its first view came to another gateway, at this time and under this version."""
        self.recipe = recipe
        self.deadline = Deadline.after(min(start, self.deadline.start), recipe.spec.deadline_ms)
        if self._timer and not self._timer.expired():
            self._timer.reschedule(self.deadline.checks)

    def disagrees_with(self, delivery: Delivery, digests: Mapping[str, FrameDigest]) -> bool:
        """Whether a delivery under this name must be of another part."""
        return delivery.recipe.spec.name != self.recipe.spec.name or any(
            not same_frame(digests[view], mine) if view in digests else delivery.whole
            for view, mine in self.digests.items()
        )

    def note(self, digests: Mapping[str, FrameDigest], tags: Mapping[str, str]) -> None:
        if digests.keys() - self.digests.keys() or not self.digests:
            self.tags = {**tags, **self.tags}
            self.digests = {**digests, **self.digests}

    def add_result(self, result: ViewResult) -> None:
        self._results.setdefault(result.name, result)
        self._check_examined()

    def stop_gathering(self) -> None:
        self.gathered.set()
        self._check_examined()

    def give_up(self, cause: Cause.ValueType, reason: str, *, views: Container[str]) -> None:
        """End now, with this as the result of these views and of any that has none."""
        for view in self.recipe.spec.views:
            if view in views or view not in self._results:
                self._results[view] = undecided_view(view, cause, reason)
        self.gathered.set()
        self.examined.set()

    def give_up_as_conflicted(self, views: Container[str]) -> None:
        """Two parts share a name, and nobody can say whose the remaining views are."""
        self.conflicted = True
        self.give_up(CAUSE_CONFLICTING_VIEWS, _CONFLICT, views=views)

    def hear(self, recorded: Verdict, *, vouched: bool) -> None:
        """Another has put its name's verdict on record, and may vouch that all its views came."""
        self.recorded = recorded
        if vouched:
            self.note(_judged(recorded), {})
        self.gathered.set()
        self.examined.set()

    def verdict(self) -> Verdict:
        """The verdict on the results so far."""
        start, results = self.deadline.start, self._results
        return conclude(self.name, self.recipe, self.digests, results, self.tags, start, self.trace)

    def require_subject_of(self, verdict: Verdict) -> None:
        """Refuse, unless the verdict under this name is about what this sending brought."""
        if verdict.recipe != self.recipe.spec.name:
            raise name_taken(f"the recipe {verdict.recipe}")
        judged = _judged(verdict)
        for view in judged.keys() & self.digests.keys():
            if not same_frame(judged[view], self.digests[view]):
                raise name_taken(f"other pixels in the view {view}")
        if verdict.outcome == OUTCOME_OK and (
            self.conflicted or judged.keys() != self.digests.keys()
        ):
            raise name_taken("an OK, which is repeated only if every view comes again unchanged")

    def _check_examined(self) -> None:
        if self.gathered.is_set() and self.digests.keys() <= self._results.keys():
            self.examined.set()


def conclude(
    name: Name,
    recipe: Recipe,
    digests: Mapping[str, FrameDigest],
    results: Mapping[str, ViewResult],
    tags: Mapping[str, str],
    start: float,
    trace: str = "",
) -> Verdict:
    """The verdict on the views that came, as of now. `start` is on the monotonic clock."""
    reason = f"it was not inspected within the deadline of {recipe.spec.deadline_ms} ms"
    late = digests.keys() - results.keys()
    missed = [undecided_view(view, CAUSE_DEADLINE_MISSED, reason) for view in late]
    verdict = decide(recipe, [*results.values(), *missed])
    verdict.line, verdict.part_id, verdict.attempt = name
    verdict.tags.update(tags)
    if trace:
        verdict.traceparent = trace
    for view in verdict.views:
        if view.name in digests:
            view.frame.CopyFrom(digests[view.name])
    verdict.elapsed_ms = round((time.monotonic() - start) * 1000, 3)
    return verdict


def conflicted_view(view: str) -> ViewResult:
    return undecided_view(view, CAUSE_CONFLICTING_VIEWS, _CONFLICT)


def name_taken(by: str) -> Refused:
    return Refused(
        StatusCode.ALREADY_EXISTS,
        f"this line, part id and attempt already have {by}. To inspect anew, raise the attempt",
    )


def same_frame(one: FrameDigest, other: FrameDigest) -> bool:
    declared_alike = one.HasField("raw") == other.HasField("raw") and one.raw == other.raw
    return declared_alike and one.sha256 == other.sha256


def _judged(verdict: Verdict) -> dict[str, FrameDigest]:
    return {view.name: view.frame for view in verdict.views if view.HasField("frame")}
