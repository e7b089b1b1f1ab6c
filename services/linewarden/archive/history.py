"""Verdicts read back from the index. Calls block, and a damaged file raises `InputError`."""

from collections.abc import Collection, Iterator
from typing import Any

from linewarden.archive.archiver import Entry
from linewarden.archive.layout import INDEX, Day, parse_verdict
from linewarden.archive.runs import read_runs
from linewarden.archive.store import ObjectStore


def indexed_day(store: ObjectStore, day: Day, outcomes: Collection[str] = ()) -> Iterator[Entry]:
    """A day's verdicts in the ledger's order, without any that a provisional reject overruled.

    With `outcomes`, only those.
    """
    overruled_before = {
        (row["part_id"], row["attempt"]): row["cursor"]
        for row in _rows(store, day, "provisional")
        if row["provisional"]
    }
    for row in _rows(store, day, "outcome", "verdict"):
        stands = row["cursor"] >= overruled_before.get((row["part_id"], row["attempt"]), "")
        if stands and (not outcomes or row["outcome"] in outcomes):
            yield row["cursor"], parse_verdict(row["verdict"], day.folder(INDEX))


def _rows(store: ObjectStore, day: Day, *more: str) -> Iterator[dict[str, Any]]:
    from linewarden.archive.index import read_rows  # pyarrow is not in the base install

    reached = ""
    for run, data in read_runs(store, day.folder(INDEX)):
        for row in read_rows(run, data, ("cursor", "part_id", "attempt", *more)):
            if row["cursor"] > reached:
                reached = row["cursor"]
                yield row
