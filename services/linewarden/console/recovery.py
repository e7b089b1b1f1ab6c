"""Reads from the archive what the ledger cannot give: reviews, and verdicts that have left it."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from itertools import islice
from typing import TypeVar

from linewarden.archive.archiver import Entry
from linewarden.archive.history import indexed_day
from linewarden.archive.layout import INDEX, REVIEWS, list_days
from linewarden.archive.store import ObjectStore
from linewarden.console.history import PAGE, History
from linewarden.console.sources import DAY_S, Sources
from linewarden.contract.errors import InputError
from linewarden.quality.reviews import Review, read_review, standing_keys

log = logging.getLogger(__name__)
T = TypeVar("T")

_LAST_CURSOR = "~"


def note_gap(history: History, after: str, before: str | None) -> None:
    """The verdicts between these cursors, if there are any, are only in the index."""
    with history.writing() as filing:
        filing.db.execute(
            "INSERT INTO gaps SELECT ?, ?, coalesce(max(time), 0) FROM lines",
            (after, before or _LAST_CURSOR),
        )


class Recovery:
    """It works beside the live feed, which never waits for it. Whatever it repeats is harmless."""

    def __init__(self, sources: Sources, history: History, stopped: threading.Event) -> None:
        self._sources, self._history, self._stopped = sources, history, stopped
        self._has_reviews = False

    def step(self) -> bool:
        """Says whether there may be more to do."""
        if not self._has_reviews:
            for reviews in self._gently(_reviews(self._sources.store)):
                with self._history.writing() as filing:
                    for review in reviews:
                        filing.review(review)
            self._has_reviews = True
        if not self._sources.indexed:
            return False
        with self._history.reading() as db:
            gap = db.execute("SELECT rowid, * FROM gaps ORDER BY rowid DESC").fetchone()
        if gap:
            self._fill(*gap)
        return bool(gap)

    def _fill(self, gap: int, after: str, before: str, since_s: float) -> None:
        """With no more than the history would keep."""
        sources = self._sources
        # A day early, as a journal that is merged late puts old verdicts after new ones.
        since = datetime.fromtimestamp(max(since_s - DAY_S, sources.oldest_s()), UTC).date()
        missed = (entry for entry in _indexed(sources.store, since) if after < entry[0] < before)
        for page in self._gently(islice(missed, sources.keep_parts)):
            with self._history.writing() as filing:
                for cursor, verdict in page:
                    filing.add(cursor, verdict)
                filing.trim(sources.keep_parts, sources.oldest_s(), 2 * PAGE)
        if not self._stopped.is_set():
            with self._history.writing() as filing:
                filing.db.execute("DELETE FROM gaps WHERE rowid = ?", (gap,))

    def _gently(self, items: Iterable[T]) -> Iterator[list[T]]:
        """In pages, with as much rest as work."""
        source, start = iter(items), time.thread_time()
        while page := list(islice(source, PAGE)):
            yield page
            if self._stopped.wait(time.thread_time() - start):
                return
            start = time.thread_time()


def _indexed(store: ObjectStore, since: date) -> Iterator[Entry]:
    """The newest day first. One that is damaged must not hide the rest."""
    for day in sorted(list_days(store, INDEX), key=lambda day: day.date, reverse=True):
        try:
            yield from indexed_day(store, day) if day.date >= since else ()
        except InputError as error:
            log.error("the console passes over a day of the index: %s", error)


def _reviews(store: ObjectStore) -> Iterator[Review]:
    """Those that stand, likewise."""
    for day in list_days(store, REVIEWS):
        for key in standing_keys(store, day).values():
            try:
                yield read_review(store, key)
            except InputError as error:
                log.error("the console passes over a review: %s", error)
