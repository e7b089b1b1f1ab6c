"""An SQLite file behind threads of its own, so that the event loop never waits for a disk."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Step: TypeAlias = Callable[[sqlite3.Connection], T]

_BUSY_S = 0.1  # short, because callers retry for as long as their own deadlines allow
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = OFF;  -- or dropping an archived frame would write it again as zeros
    PRAGMA journal_size_limit = 67108864;
"""


class Connection:
    """Runs steps one after another. SQLite's errors come out as `OSError`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "ledger")
        self._db: sqlite3.Connection | None = None

    async def run(self, step: Step[T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, step)

    async def commit(self, step: Step[T]) -> T:
        """The step as one transaction, which is durable on return."""
        return await self.run(lambda db: _transact(db, step))

    async def close(self) -> None:
        try:
            if self._db:
                await self.run(sqlite3.Connection.close)
        finally:
            self._thread.shutdown(wait=False)

    def _run(self, step: Step[T]) -> T:
        try:
            if self._db is None:
                db = sqlite3.connect(self._path, _BUSY_S, isolation_level=None)
                db.executescript(_PRAGMAS)
                self._db = db
            return step(self._db)
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from error


def _transact(db: sqlite3.Connection, step: Step[T]) -> T:
    with db:
        db.execute("BEGIN IMMEDIATE")
        return step(db)
