"""Adds verdicts to the index, keeps its files few, and removes old days. Calls block."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial

from linewarden.archive.archiver import Entry
from linewarden.archive.index import PARQUET
from linewarden.archive.layout import INDEX, LOOKUP, REJECTS, SAMPLES, day_folder, line_folder
from linewarden.archive.lookup import RECORDS, ends_before
from linewarden.archive.runs import append, compact, list_runs
from linewarden.archive.store import ObjectStore

Job = Callable[[], object]
"""A short piece of work. It returns something true if it must be done again."""


def index_verdicts(store: ObjectStore, entries: Sequence[Entry]) -> list[Job]:
    """Index the next stretch of the ledger, and return the compactions that may now be due.

    Doing so again, with the same verdicts or with more, adds each only once.
    """
    days, lines = defaultdict[str, list[Entry]](list), defaultdict[str, list[Entry]](list)
    for cursor, verdict in entries:
        day = day_folder(INDEX, verdict.line, verdict.decide_time.ToDatetime())
        days[day].append((cursor, verdict))
        lines[line_folder(LOOKUP, verdict.line)].append((cursor, verdict))
    jobs: list[Job] = []
    for folders, kind in ((days, PARQUET), (lines, RECORDS)):  # rows before what points to them
        for folder, own in folders.items():
            append(store, folder, own, kind)
            jobs.append(partial(compact, store, folder, kind))
    return jobs


def upkeep_jobs(store: ObjectStore, today: date, keep_days: int | None) -> Iterator[Job]:
    """Remove the days before the last `keep_days` whole ones, and compact the other past days."""
    oldest = date.fromordinal(max(1, today.toordinal() - keep_days)) if keep_days else date.min
    if keep_days:
        for root in (REJECTS, SAMPLES, INDEX):
            for folder, day in _days(store, root):
                if day < oldest.isoformat():
                    yield partial(store.trim, folder)
        for folder in store.folders(LOOKUP):
            yield partial(_drop_first_run, store, folder, oldest)
    for folder, day in _days(store, INDEX):
        if day < today.isoformat():
            yield partial(compact, store, folder, PARQUET, finished=True)


def _days(store: ObjectStore, root: str) -> Iterator[tuple[str, str]]:
    for line in store.folders(root):
        for folder in store.folders(line):
            if match := re.fullmatch(rf"{root}/line=[^/]*/date=(\d{{4}}-\d\d-\d\d)", folder):
                yield folder, match[1]


def _drop_first_run(store: ObjectStore, folder: str, oldest: date) -> bool:
    for run in list_runs(store, folder)[:1]:
        if ends_before(store.get(run.key), oldest):
            store.delete(run.key)
            return True
    return False
