"""Adds verdicts to the index, keeps its files few, and removes old days. Calls block."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from functools import partial

from linewarden.archive.archiver import Entry
from linewarden.archive.index import PARQUET
from linewarden.archive.layout import DAILY, INDEX, LOOKUP, Day, line_folder, list_days
from linewarden.archive.lookup import RECORDS, ends_before
from linewarden.archive.retention import keep_from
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
        days[Day.of(verdict).folder(INDEX)].append((cursor, verdict))
        lines[line_folder(LOOKUP, verdict.line)].append((cursor, verdict))
    jobs: list[Job] = []
    for folders, kind in ((days, PARQUET), (lines, RECORDS)):  # rows before what points to them
        for folder, own in folders.items():
            append(store, folder, own, kind)
            jobs.append(partial(compact, store, folder, kind))
    return jobs


def upkeep_jobs(store: ObjectStore, today: date, keep_days: int | None) -> Iterator[Job]:
    """Remove the days before the last `keep_days` whole ones, and compact the other past days."""
    if keep_days:
        oldest = date.fromordinal(max(1, today.toordinal() - keep_days))
        keep_from(store, oldest)
        for root in DAILY:
            for day in list_days(store, root):
                if day.date < oldest:
                    yield partial(store.trim, day.folder(root))
        for folder in store.folders(LOOKUP):
            yield partial(_drop_first_run, store, folder, oldest)
    for day in list_days(store, INDEX):
        if day.date < today:
            yield partial(compact, store, day.folder(INDEX), PARQUET, finished=True)


def _drop_first_run(store: ObjectStore, folder: str, oldest: date) -> bool:
    for run in list_runs(store, folder)[:1]:
        if ends_before(store.get(run.key), oldest):
            store.delete(run.key)
            return True
    return False
