"""The ledger of `serve` as `verify` reads it: no row is missing, and each is as it was written."""

from contextlib import suppress
from itertools import chain, takewhile

from linewarden.archive.layout import PARTS, Day
from linewarden.archive.ledger_file import LedgerFile, Row, row_checksum
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.quality.audit import Audit, Recorded


class LedgerRecord:
    def __init__(self, ledger: LedgerFile, audit: Audit) -> None:
        self._ledger, self._audit = ledger, audit
        self._spans: dict[Day, tuple[int, int]] = {}  # of the rows of archived parts
        self._end = 0  # the last position that was surveyed
        self._readable = True

    def survey(self) -> set[Day]:
        try:
            self._survey()
        except InputError as error:
            self._audit.fault(str(error))
            self._readable = False
        return set(self._spans)

    def parts_of(self, day: Day) -> dict[str, Recorded]:
        if not self._readable:
            return {}
        first, last = self._spans.get(day, (self._end + 1, 0))
        surveyed = takewhile(
            lambda row: row.position <= last, self._ledger.rows(first - 1, day.line)
        )
        folders, parts = tuple(map(day.folder, PARTS)), {}
        for row in chain(surveyed, self._ledger.rows(self._end, day.line)):
            with suppress(InputError, ValueError):  # which the survey has reported
                if (verdict := row.verdict()).archive_location.startswith(folders):
                    parts[verdict.archive_location] = Recorded.of(verdict, due=not row.waiting)
        return parts

    def may_lack(self, verdict: Verdict) -> bool:
        """A part is archived from its row, and no row expires."""
        return not self._readable

    def _survey(self) -> None:
        audit, (last, unchecked) = self._audit, self._ledger.extent()
        overruled: dict[tuple[str, str, int], Row] = {}  # until what overruled each is seen
        since = str(audit.selection.since.date()) if audit.selection.since else ""
        for row in self._ledger.rows():
            name = row.line, row.part_id, row.attempt
            verdict = _unaltered(row, unchecked)
            previous, self._end = self._end, row.position
            if verdict is None:
                audit.fault(f"{_describe(row)} was altered")
            elif verdict.provisional:
                overruled.pop(name, None)
            if str(row.decide_time) >= since:
                self._require_none_between(previous, row.position)
            if verdict is None or not audit.selection.covers(day := Day.of(verdict)):
                continue
            audit.tally.verdicts += 1
            audit.tally.unchecked += row.checksum is None
            if row.overruled:
                overruled[name] = row
            if verdict.archive_location:
                self._spans[day] = self._spans.get(day, (row.position,))[0], row.position
        self._require_none_between(self._end, last + 1)
        for row in overruled.values():
            audit.fault(f"{_describe(row)} is marked as overruled, and nothing overruled it")

    def _require_none_between(self, earlier: int, later: int) -> None:
        if later == earlier + 2:
            self._audit.fault(f"row {later - 1} of the ledger is missing")
        elif later > earlier + 2:
            self._audit.fault(f"rows {earlier + 1} to {later - 1} of the ledger are missing")


def _unaltered(row: Row, unchecked: int) -> Verdict | None:
    """Its verdict, if that has its checksum and says what the other columns do."""
    try:
        verdict = row.verdict()
        outcome, time = outcome_name(verdict.outcome), verdict.decide_time.ToJsonString()
    except (InputError, ValueError):
        return None
    said = verdict.line, verdict.part_id, verdict.attempt, outcome, time
    agrees = said == (row.line, row.part_id, row.attempt, row.outcome, row.decide_time)
    intact = row.position <= unchecked or row.checksum == row_checksum(row.position, row.blob)
    return verdict if agrees and intact else None


def _describe(row: Row) -> str:
    return f"row {row.position} of the ledger (part {row.part_id} of line {row.line})"
