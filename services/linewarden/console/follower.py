"""Keeps the history in step with the ledger and the archive, and feeds the drift monitor."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from linewarden.archive.archiver import Entry
from linewarden.console.history import PAGE, History
from linewarden.console.recovery import Recovery, note_gap
from linewarden.console.sources import Recipes, Sources
from linewarden.quality.drift import Alarm, Monitor

log = logging.getLogger(__name__)
Feed: TypeAlias = Callable[[str, int], list[Entry]]
"""The verdicts after a cursor, up to a limit."""

# The more parts come or go in one transaction, the fewer pages of the file each one changes.
POLL_S, _TRIM_EVERY_S = 1.0, 60.0
_RETRY_S = 2.0
_YIELD_EVERY = 32  # verdicts, which take the monitor under a millisecond


class Follower:
    """Two chores, each for a thread of its own, so that slow storage never holds up an alarm."""

    def __init__(self, feed: Feed, sources: Sources, history: History, recipes: Recipes) -> None:
        self._feed, self._sources, self._history, self._recipes = feed, sources, history, recipes
        self.monitor = self._resume_monitor()
        self.behind = True
        self.faults: dict[str, str] = {}  # by chore
        self._stopped = threading.Event()
        self._cursor: str | None = None
        self._unfiled: list[Entry] = []  # the monitor has seen these, and must not again
        self._cleared: list[tuple[Alarm, float]] = []
        self._gap_noted = False
        self._trim_at = 0.0

    def start(self) -> None:
        recover = Recovery(self._sources, self._history, self._stopped).step
        for step, doing in (self.follow, "following the ledger"), (recover, "reading the archive"):
            threading.Thread(None, self._repeat, "console", (step, doing), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def follow(self) -> bool:
        """File the ledger's next verdicts, and say whether there is more to do."""
        if not self._unfiled:
            page = self._next_page()
            self._observe(page)
            self._unfiled = page
        self.behind = len(self._unfiled) == PAGE
        trimming = time.monotonic() >= self._trim_at
        if not (self._unfiled or trimming):
            return False
        with self._history.writing() as filing:
            for cursor, verdict in self._unfiled:
                filing.add(cursor, verdict)
            for alarm, when in self._cleared:
                filing.cleared(alarm, when)
            if self._unfiled:
                filing.note("cursor", self._unfiled[-1][0])
                filing.note("monitor", self.monitor.save())
            sources = self._sources
            more = trimming and filing.trim(sources.keep_parts, sources.oldest_s(), 2 * PAGE)
        self._cursor = self._unfiled[-1][0] if self._unfiled else self._cursor
        self._unfiled, self._cleared = [], []
        if trimming and not more:
            self._trim_at = time.monotonic() + _TRIM_EVERY_S
        return self.behind or more

    def _next_page(self) -> list[Entry]:
        if self._cursor is None:
            self._cursor = self._history.note("cursor")
        if self._cursor:
            with suppress(LookupError):
                return self._feed(self._cursor, PAGE)
        page = self._feed("", PAGE)
        if self._sources.indexed and not self._gap_noted:
            note_gap(self._history, self._cursor, page[0][0] if page else None)
        self._gap_noted = not page  # an empty ledger gives no cursor to go on from
        return page

    def _observe(self, page: list[Entry]) -> None:
        for number, (_, verdict) in enumerate(page, 1):
            self._recipes(verdict.recipe_version)  # here, so that the monitor's lock never waits
            for change in self.monitor.observe(verdict):
                if not change.raised:
                    self._cleared.append((change.alarm, verdict.decide_time.ToMicroseconds() / 1e6))
            if number % _YIELD_EVERY == 0:
                time.sleep(0)  # gives the GIL to whoever waits for it

    def _resume_monitor(self) -> Monitor:
        try:
            return Monitor(self._recipes, self._history.note("monitor"))
        except (OSError, sqlite3.Error, ValueError) as error:
            log.error("the console's alarms start afresh: %s", error)
            return Monitor(self._recipes)

    def _repeat(self, step: Callable[[], bool], doing: str) -> None:
        """Whatever goes wrong is tried again. Catching up takes at most half a core."""
        pause = 0.0
        while not self._stopped.wait(pause):
            start = time.thread_time()
            try:
                pause = time.thread_time() - start if step() else POLL_S
            except Exception as error:
                if doing not in self.faults and not self._stopped.is_set():
                    known = isinstance(error, OSError | sqlite3.OperationalError)
                    log.error("the console fails at %s: %r", doing, error, exc_info=not known)
                self.faults[doing], pause = str(error) or type(error).__name__, _RETRY_S
            else:
                if self.faults.pop(doing, None):
                    log.warning("the console is %s again", doing)
