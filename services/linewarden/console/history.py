"""The console's SQLite file: one writer, and readers that never wait for it."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from linewarden.console.filing import Filing

log = logging.getLogger(__name__)

FORMAT = 1
PAGE = 512  # verdicts in one transaction, for which a review may have to wait

_SCHEMA = Path(__file__).with_name("schema.sql")
_PRAGMAS = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;  -- a power cut takes the cursor back with the last parts
    PRAGMA secure_delete = OFF;
    PRAGMA journal_size_limit = 16777216;
"""


class History:
    """Calls block, and may come from any thread."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._db: sqlite3.Connection | None = None

    def close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()

    @contextmanager
    def writing(self) -> Iterator[Filing]:
        """One transaction. The first opens the file."""
        with self._lock:
            db = self._db = self._db or self._open()
            with db:
                db.execute("BEGIN IMMEDIATE")
                filing = Filing(db)
                yield filing
                filing.finish()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot."""
        if self._db is None:
            with self.writing():
                pass
        with closing(sqlite3.connect(self._path)) as db:
            db.execute("BEGIN")
            yield db

    def note(self, name: str) -> str:
        with self.reading() as db:
            row = db.execute("SELECT text FROM notes WHERE name = ?", (name,)).fetchone()
        return str(row[0]) if row else ""

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if (found := _format_of(self._path)) != FORMAT:
            if found != 0:
                log.warning("%s is damaged or of another format: building it again", self._path)
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        db = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        db.executescript(_PRAGMAS)
        if found != FORMAT:
            db.executescript(f"BEGIN; {_SCHEMA.read_text()} PRAGMA user_version = {FORMAT}; COMMIT")
        return db


def _format_of(path: Path) -> int | None:
    try:
        with closing(sqlite3.connect(path)) as db:
            db.execute("SELECT count(*) FROM sqlite_schema")
            return int(db.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.OperationalError:  # locked or out of reach, which says nothing of the file
        raise
    except sqlite3.DatabaseError:
        return None
