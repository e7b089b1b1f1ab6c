"""Finds what was altered in an archive, or has gone from it. docs/verify.md says what it cannot.

It goes through one line's day at a time, and reads each thing before whatever was written ahead of
it, so that a server may go on writing meanwhile.
"""

import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from linewarden.archive import layout
from linewarden.archive.layout import PARTS, RECEIPTS, REVIEWS, VERDICT_FILE, Day, list_days
from linewarden.archive.receipts import list_receipts
from linewarden.archive.retention import kept_from
from linewarden.archive.source import Archive
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.parallel import in_order
from linewarden.quality.audit import Audit, Record, Recorded, Tally
from linewarden.quality.reviews import read_review
from linewarden.quality.selection import Selection
from linewarden.quality.verify_ledger import LedgerRecord


@dataclass(frozen=True)
class _Expected:
    """A folder, and what speaks for it."""

    day: Day
    location: str
    receipts: Collection[str]
    recorded: Recorded | None


@dataclass
class _Found:
    faults: list[str] = field(default_factory=list)
    frames: int = 0
    pending: bool = False


def verify(
    archive: Archive, selection: Selection, report: Callable[[str], None], today: date | None = None
) -> Tally:
    """Each fault is reported as it is found. Only the selection's lines and days count."""
    store = archive.store
    audit = Audit(store, selection, today or datetime.now(UTC).date(), report)
    with tempfile.TemporaryDirectory() as scratch:
        record = _record_of(archive, audit, Path(scratch))
        days = record.survey() if record else set()
        days.update(list_days(store, *PARTS, RECEIPTS, REVIEWS))
        oldest = {root: _oldest(list_days(store, root)) for root in PARTS}
        for day in filter(selection.covers, sorted(days)):
            if day.date >= kept_from(store):
                # The oldest days of `serve` may be cleared away by hand, with their receipts.
                cleared = [r for r in PARTS if day.date < oldest[r].get(day.line, audit.today)]
                _verify_parts(audit, record, day, () if archive.indexed else tuple(cleared))
                _verify_reviews(audit, day)
    return audit.tally


def _record_of(archive: Archive, audit: Audit, scratch: Path) -> Record | None:
    if archive.indexed:
        from linewarden.quality.verify_index import IndexRecord  # it needs pyarrow

        return IndexRecord(audit, scratch)
    return LedgerRecord(archive.ledger, audit) if archive.ledger else None


def _oldest(days: list[Day]) -> dict[str, date]:
    return {day.line: day.date for day in reversed(days)}


def _verify_parts(audit: Audit, record: Record | None, day: Day, cleared: tuple[str, ...]) -> None:
    store, tally = audit.store, audit.tally
    receipts = {k: v for root in PARTS for k, v in list_receipts(store, day, root).items()}
    folders = [location for root in PARTS for location in store.folders(day.folder(root))]
    recorded = record.parts_of(day) if record else {}

    locations = {*receipts, *folders, *recorded}
    if gone := {each for each in locations if each.startswith(cleared) and each not in receipts}:
        tally.removed.add(day.date)
    parts = (
        _Expected(day, location, receipts.get(location, ()), recorded.get(location))
        for location in sorted(locations - gone)
    )
    for found in in_order(partial(_look_at, audit, record), parts):
        tally.parts += 1
        tally.frames += found.frames
        tally.pending += found.pending
        for fault in found.faults:
            audit.fault(fault, day)


def _look_at(audit: Audit, record: Record | None, part: _Expected) -> _Found:
    key = f"{part.location}/{VERDICT_FILE}"
    try:
        text = audit.store.get(key)
        verdict = layout.parse_verdict(text, key)
    except FileNotFoundError:
        due = part.recorded.due if part.recorded else audit.is_overdue(part.day)
        if not (due or part.receipts):
            return _Found(pending=True)
        return _Found([f"{key if audit.store.keys(part.location) else part.location} is missing"])
    except InputError as error:
        return _Found([str(error)])

    found = _compare(record, part, verdict, vouched=layout.checksum(text) in part.receipts)
    for view in (view for view in verdict.views if view.frame.archive_file):
        found.frames += 1
        try:
            layout.read_frame(audit.store, part.location, view.frame)
        except FileNotFoundError:
            found.faults.append(f"{part.location}/{view.frame.archive_file} is missing")
        except InputError as error:
            found.faults.append(str(error))
    return found


def _compare(record: Record | None, part: _Expected, verdict: Verdict, *, vouched: bool) -> _Found:
    """A reject that overrules a verdict comes to its folder, receipt and row in turn."""
    key, recorded = f"{part.location}/{VERDICT_FILE}", part.recorded
    agrees = recorded is not None and recorded.matches(verdict)
    if part.receipts and not vouched and not (agrees and verdict.provisional):
        return _Found([f"{key} was altered: its checksum is not the one on its receipt"])
    if not part.location == verdict.archive_location == layout.location_of(verdict):
        return _Found([f"{key} was altered or moved: it is not the verdict of its folder"])
    if agrees or record is None:
        return _Found()
    if recorded is None:
        if record.may_lack(verdict):
            return _Found(pending=True)
        return _Found([f"the record of {part.location} is missing"])
    if verdict.provisional != recorded.provisional and (vouched or not recorded.due):
        return _Found(pending=True)
    return _Found([f"{key} is not the verdict on record: one of them was altered"])


def _verify_reviews(audit: Audit, day: Day) -> None:
    receipts = list_receipts(audit.store, day, REVIEWS)
    listed = (key for key in audit.store.keys(day.folder(REVIEWS)) if key.endswith(".json"))
    for key in sorted({*receipts, *listed}):
        audit.tally.reviews += 1
        try:
            read_review(audit.store, key)
        except FileNotFoundError:
            audit.fault(f"{key} is missing", day)
        except InputError as error:
            audit.fault(str(error), day)
