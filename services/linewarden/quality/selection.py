"""The verdicts and parts that a command asks for. Memory holds the listing of one line's day."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time

from linewarden.archive import layout
from linewarden.archive.history import indexed_day
from linewarden.archive.layout import Day, list_days, read_verdict, verdict_key_at
from linewarden.archive.source import Archive
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.quality.reviews import Review, Reviews, read_review, standing_keys

NOTHING = "nothing in the archive matches"

OnDamage = Callable[[str], None]


@dataclass(frozen=True)
class Selection:
    """What is left empty takes all."""

    lines: Collection[str] = ()
    since: datetime | None = None  # in UTC
    until: datetime | None = None  # and not included
    outcomes: Collection[str] = ()
    marks: Collection[str] = ()  # of the review that stands, or "none"
    recipes: Collection[str] = ()

    def covers(self, day: Day) -> bool:
        return (
            _among(day.line, self.lines)
            and (not self.since or self.since.date() <= day.date)
            and (not self.until or datetime.combine(day.date, time(), UTC) < self.until)
        )

    def takes(self, verdict: Verdict) -> bool:
        """Whatever its review."""
        moment = verdict.decide_time.ToDatetime(UTC)
        return (
            _among(verdict.line, self.lines)
            and (not self.since or self.since <= moment)
            and (not self.until or moment < self.until)
            and _among(outcome_name(verdict.outcome), self.outcomes)
            and _among(verdict.recipe, self.recipes)
        )

    def takes_review(self, review: Review | None) -> bool:
        return _among(review.mark if review else "none", self.marks)


@dataclass(frozen=True)
class Chosen:
    verdict: Verdict
    review: Review | None  # the one that stands

    def frames(self, store: ObjectStore) -> dict[str, Frame]:
        """By view, or `InputError` if one is altered or missing."""
        location = self.verdict.archive_location
        try:
            return layout.read_frames(store, location, self.verdict)
        except FileNotFoundError as error:
            raise InputError(f"a frame of {location} is missing") from error


def chosen_parts(store: ObjectStore, selection: Selection, damaged: OnDamage) -> Iterator[Chosen]:
    """Those that have a folder, by line and then by time."""
    for day in filter(selection.covers, list_days(store, *layout.PARTS, layout.SHADOW_PARTS)):
        reviewed = standing_keys(store, day)
        for location in _locations(store, day, reviewed):
            try:
                key = reviewed.get(verdict_key_at(location))
                review = read_review(store, key) if key else None
                if selection.takes_review(review):
                    verdict = _verdict_at(store, location)
                    if selection.takes(verdict):
                        yield Chosen(verdict, review)
            except FileNotFoundError:
                continue  # it is not yet whole
            except InputError as error:
                damaged(str(error))


def chosen_verdicts(archive: Archive, selection: Selection, damaged: OnDamage) -> Iterator[Chosen]:
    """Every verdict that stands, archived or not, if the archive has a ledger or an index."""
    store, reviews = archive.store, Reviews(archive.store)
    if archive.ledger:
        narrowed = selection.lines, selection.outcomes, selection.since, selection.until
        verdicts = (row.verdict() for row in archive.ledger.standing(*narrowed))
    elif archive.indexed:
        days = filter(selection.covers, list_days(store, layout.INDEX))
        verdicts = (each for day in days for _, each in indexed_day(store, day, selection.outcomes))
    else:
        yield from chosen_parts(store, selection, damaged)
        return
    for verdict in filter(selection.takes, verdicts):
        try:
            if selection.takes_review(review := reviews.of(verdict)):
                yield Chosen(verdict, review)
        except InputError as error:
            damaged(str(error))


def _locations(store: ObjectStore, day: Day, reviewed: Collection[str]) -> list[str]:
    """Without the folders of overruled verdicts, or those that only a candidate had kept."""
    rejects, samples = (store.folders(day.folder(root)) for root in layout.PARTS)
    kept = {verdict_key_at(location): location for location in (*samples, *rejects)}
    for location in store.folders(day.folder(layout.SHADOW_PARTS)):
        if (key := verdict_key_at(location)) in reviewed:
            kept.setdefault(key, location)

    names = Counter(map(_name_hash, kept))
    overruling = {}
    for location in rejects:
        if names[_name_hash(location)] > 1:
            with suppress(FileNotFoundError, InputError):
                if read_verdict(store, location).provisional:
                    overruling[_name_hash(location)] = location
    return [at for key, at in sorted(kept.items()) if overruling.get(_name_hash(key), at) == at]


def _verdict_at(store: ObjectStore, location: str) -> Verdict:
    verdict = read_verdict(store, location)
    if verdict.archive_location != location:
        raise InputError(f"{location} holds the verdict of another folder")
    return verdict


def _name_hash(location: str) -> str:
    return location.rpartition("-")[2]


def _among(name: str, names: Collection[str]) -> bool:
    return not names or name in names
