"""A plant's index as `verify` reads it. The lookup lists the same verdicts, so each vouches for the
other. It is written second and read first, so it never has one that the index is yet to get.
"""

from array import array
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np

from linewarden.archive.index import read_rows, require_consistent
from linewarden.archive.layout import (
    INDEX,
    LOOKUP,
    Day,
    line_folder,
    list_days,
    list_lines,
    parse_verdict,
)
from linewarden.archive.lookup import dates_of, find_verdict, hash_id, read_records
from linewarden.archive.retention import kept_from
from linewarden.archive.runs import Run, read_runs
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.quality.audit import Audit, Recorded

_COLUMNS = "cursor", "part_id", "attempt", "archive_location", "verdict"


class IndexRecord:
    """A name is compared as 8 bytes: the hash of its part id, plus its attempt."""

    def __init__(self, audit: Audit, scratch: Path) -> None:
        self._audit, self._store, self._scratch = audit, audit.store, scratch
        self._names: dict[Day, Path] = {}  # a file of those that the lookup has
        self._reach: dict[str, str] = {}  # the last cursor in each line's lookup

    def survey(self) -> set[Day]:
        audit = self._audit
        for line in list_lines(self._store, LOOKUP):
            if not audit.selection.lines or line in audit.selection.lines:
                self._read_lookup(line)
        days = set(list_days(self._store, INDEX))
        # A lookup file outlasts the first days that it points to.
        first, kept = min((day.date for day in days), default=date.max), kept_from(self._store)
        for day in filter(audit.selection.covers, self._names):
            if day.date >= first or not audit.is_overdue(day):
                days.add(day)
            elif day.date >= kept:
                audit.tally.removed.add(day.date)
        return days

    def parts_of(self, day: Day) -> dict[str, Recorded]:
        audit, parts, reached = self._audit, {}, ""
        overdue, reach = audit.is_overdue(day), self._reach.get(day.line, "")
        indexed, expected = array("Q"), array("Q")  # and those of them that the lookup must have
        for run, data in read_runs(self._store, day.folder(INDEX)):
            try:
                if not run.checksum:
                    require_consistent(run, data)
                for row in read_rows(run, data, _COLUMNS):
                    if row["cursor"] <= reached:
                        continue
                    reached = row["cursor"]
                    audit.tally.verdicts += 1
                    audit.tally.unchecked += not run.checksum
                    indexed.append((hash_id(row["part_id"]) + row["attempt"]) % 2**64)
                    if overdue or reached <= reach:
                        expected.append(indexed[-1])
                    if location := row["archive_location"]:
                        verdict = parse_verdict(row["verdict"], run.key)
                        parts[location] = Recorded.of(verdict, due=overdue)
            except InputError as error:
                audit.fault(str(error), day)
        self._compare(day, indexed, expected)
        return parts

    def may_lack(self, verdict: Verdict) -> bool:
        """If it is new, or was overruled before it could be indexed."""
        if not self._audit.is_overdue(Day.of(verdict)):
            return True
        with suppress(OSError):
            standing = find_verdict(self._store, verdict.line, verdict.part_id, verdict.attempt)
            return bool(standing and standing.provisional and not verdict.provisional)
        return False

    def _read_lookup(self, line: str) -> None:
        for run, data in read_runs(self._store, line_folder(LOOKUP, line)):
            self._reach[line] = run.last
            try:
                self._note_names(line, run, data)
            except InputError as error:
                self._audit.fault(str(error))

    def _note_names(self, line: str, run: Run, data: bytes) -> None:
        records = read_records(run.unaltered(data))
        dates, names = dates_of(records), records["hash"] + records["attempt"]
        days = np.unique(dates).tolist()  # one that is out of range comes as a number
        if records.nbytes != len(data) or not all(isinstance(day, date) for day in days):
            raise InputError(f"{run.key} is damaged")
        for day in days:
            new = self._scratch / str(len(self._names))
            with self._names.setdefault(Day(line, day), new).open("ab") as file:
                file.write(names[dates == np.datetime64(day)].tobytes())

    def _compare(self, day: Day, indexed: "array[int]", expected: "array[int]") -> None:
        listed = np.fromfile(self._names[day], "<u8") if day in self._names else np.array([], "<u8")
        index, lookup = day.folder(INDEX), line_folder(LOOKUP, day.line)
        if count := len(np.setdiff1d(listed, np.array(indexed, "<u8"))):
            self._audit.fault(f"{index} is missing {count} of the verdicts in {lookup}", day)
        if count := len(np.setdiff1d(np.array(expected, "<u8"), listed)):
            self._audit.fault(f"{lookup} is missing {count} of the verdicts in {index}", day)
