"""Where a candidate and the active version disagree, and which of them was right."""

from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Literal, get_args

from linewarden.archive.store import ObjectStore
from linewarden.quality.reviews import Effect, Reviews, Truth, effect, truth
from linewarden.quality.shadow_results import Comparison, batches
from linewarden.recipe.schema import Strict

MAX_LISTED = 1000  # disagreements of each kind


class Disagreement(Comparison):
    kind: Effect


class ShadowReport(Strict):
    """docs/rollout.md explains each field."""

    format: Literal[1] = 1
    candidate: str
    against: tuple[str, ...]  # the active versions
    lines: tuple[str, ...]
    first: datetime | None  # of its batches
    last: datetime | None

    seen: int
    compared: int
    failed: int
    skipped: int
    coverage: float
    rejects_seen: int
    rejects_compared: int
    bad_rejects: int  # of those, the NOT_OK parts that are known to be bad
    challenges: int
    cpu_ms: float  # a part

    agreed: int
    false_rejects_left: int
    escapes_left: int
    new_escapes: int
    unreviewed_passes: int
    false_rejects_added: int
    unreviewed_rejects: int
    false_rejects_cured: int
    escapes_caught: int
    disagreements: tuple[Disagreement, ...]  # the gravest kind first

    def doubts(self) -> list[str]:
        """In words, whatever leaves open that the candidate passes bad parts, or cannot run."""
        counts = (
            (self.new_escapes, "bad part(s) that the active version rejected would pass"),
            (self.unreviewed_passes, "reject(s) that it would pass have not been reviewed"),
            (self.failed, "part(s) crashed or hung it"),
        )
        doubts = [f"{count} {what}" for count, what in counts if count]
        if not self.bad_rejects:  # a candidate that passes everything cures every false reject
            doubts.append("it has met no known defect: send a challenge part, or confirm a reject")
        return doubts


def shadow_report(
    store: ObjectStore, candidate: str, may_see: Callable[[str], bool] = lambda line: True
) -> ShadowReport:
    """Over all its time in shadow, on the lines asked for, with the reviews as they stand now."""
    reviews, counts = Reviews(store), Counter[str]()
    listed: defaultdict[Effect, list[Disagreement]] = defaultdict(list)
    places: set[tuple[str, str]] = set()
    times: list[datetime] = []
    for batch in batches(store, candidate):
        if tallies := [tally for tally in batch.tallies if may_see(tally.line)]:
            times.append(batch.time)
        for tally in tallies:
            places.add((tally.line, tally.active_version))
            counts.update(tally.model_dump(exclude={"line", "active_version"}))
        for part in (each for each in batch.comparisons if may_see(each.line)):
            passes, really = part.candidate == "OK", _really(part, reviews)
            counts["challenges"] += part.challenge
            counts["bad_rejects"] += part.active == "NOT_OK" and really == "bad"
            if passes == (part.active == "OK"):
                counts["escapes_left"] += passes and really == "bad"
                counts["false_rejects_left"] += not passes and really == "good"
            else:
                kind = effect(really, passes=passes)
                counts[kind] += 1
                if len(listed[kind]) < MAX_LISTED:
                    listed[kind].append(Disagreement(kind=kind, **dict(part)))

    compared, failed = counts["compared"], counts["failed"]
    seen = max(counts["seen"], compared + failed)  # another replica's count may be on its way
    return ShadowReport(
        candidate=candidate,
        against=tuple(sorted({version for _, version in places})),
        lines=tuple(sorted({line for line, _ in places})),
        first=min(times, default=None),
        last=max(times, default=None),
        seen=seen,
        compared=compared,
        failed=failed,
        skipped=seen - compared - failed,
        coverage=compared / max(seen, 1),
        rejects_seen=max(counts["rejects_seen"], counts["rejects_compared"]),
        rejects_compared=counts["rejects_compared"],
        bad_rejects=counts["bad_rejects"],
        challenges=counts["challenges"],
        cpu_ms=round(counts["cpu_us"] / 1000 / max(compared, 1), 2),
        agreed=compared - sum(counts[kind] for kind in get_args(Effect)),
        false_rejects_left=counts["false_rejects_left"],
        escapes_left=counts["escapes_left"],
        new_escapes=counts["new_escape"],
        unreviewed_passes=counts["unreviewed_pass"],
        false_rejects_added=counts["false_reject_added"],
        unreviewed_rejects=counts["unreviewed_reject"],
        false_rejects_cured=counts["false_reject_cured"],
        escapes_caught=counts["escape_caught"],
        disagreements=tuple(each for kind in get_args(Effect) for each in listed[kind]),
    )


def _really(part: Comparison, reviews: Reviews) -> Truth | None:
    """A confirmed NOT_DECIDABLE, such as an empty belt, is no defect, but it must not pass."""
    verdict = part.verdict()
    review = reviews.of(verdict)
    return truth(verdict, review) or ("bad" if review else None)
