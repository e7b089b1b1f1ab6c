"""The ledger of `serve`, as others read it. gateway/sqlite_ledger.py has its tables."""

import hashlib
import json
import os
import sqlite3
import sys
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Verdict

FORMAT = 2

_PAGE = 1000  # rows in one transaction, so that a slow reader holds up no checkpoint


class Row(NamedTuple):
    position: int
    line: str
    part_id: str
    attempt: int
    outcome: str
    decide_time: str
    overruled: bool
    blob: bytes
    checksum: bytes | None
    waiting: bool  # for the archive

    def verdict(self) -> Verdict:
        try:
            return Verdict.FromString(self.blob)
        except (DecodeError, TypeError) as error:
            raise InputError(f"row {self.position} of the ledger is damaged") from error


def row_checksum(position: int, blob: bytes) -> bytes:
    return hashlib.sha256(position.to_bytes(8, signed=True) + blob).digest()[:16]


def read_format(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file."""
    found = int(db.execute("PRAGMA user_version").fetchone()[0])
    if not 0 <= found <= FORMAT:
        raise InputError(
            f"{path} has format {found}, and this linewarden knows format {FORMAT}: "
            "upgrade it, or choose another --data"
        )
    return found


class LedgerFile:
    """It writes nothing, and may be used while the server runs. A fault raises `InputError`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def extent(self) -> tuple[int, int]:
        """The last position that was given out, if known, and the last that needs no checksum."""
        with self._reading() as db:
            if read_format(db, self.path) < 2:
                return 0, sys.maxsize
            last, unchecked = db.execute("SELECT last, unchecked FROM ledger").fetchone()
            return int(last), int(unchecked)

    def rows(self, after: int = 0, line: str | None = None) -> Iterator[Row]:
        """In order, from a position on."""
        return self._rows(after, "TRUE" if line is None else "line = :line", line=line)

    def standing(
        self,
        lines: Collection[str],
        outcomes: Collection[str],
        since: datetime | None,
        until: datetime | None,
    ) -> Iterator[Row]:
        """Those that were not overruled. Times are in UTC, and take in their whole second."""
        # The plus keeps SQLite off the index of lines, from which it would sort for every page.
        condition = """
            NOT overruled AND substr(decide_time, 1, 19) BETWEEN :since AND :until
            AND (:lines = '[]' OR +line IN (SELECT value FROM json_each(:lines)))
            AND (:outcomes = '[]' OR outcome IN (SELECT value FROM json_each(:outcomes)))
        """
        return self._rows(
            0,
            condition,
            lines=json.dumps([*lines]),
            outcomes=json.dumps([*outcomes]),
            since=since.isoformat()[:19] if since else "",
            until=until.isoformat()[:19] if until else "~",
        )

    def _rows(self, after: int, condition: str, **values: object) -> Iterator[Row]:
        with self._reading() as db:
            checksum = "NULL" if read_format(db, self.path) < 2 else "checksum"
            query = f"""
                SELECT position, line, part_id, attempt, outcome, decide_time, overruled,
                       CAST(verdict AS BLOB), {checksum}, position IN outbox
                FROM verdicts WHERE position > :after AND {condition}
                ORDER BY position LIMIT {_PAGE}
            """
            while page := db.execute(query, values | {"after": after}).fetchall():
                yield from map(Row._make, page)
                after = page[-1][0]

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        if not self.path.is_file():
            raise InputError(f"{self.path} is missing")
        # A reader needs the log beside the file, and can make none in a read-only backup.
        frozen = not (Path(f"{self.path}-wal").exists() or os.access(self.path.parent, os.W_OK))
        uri = f"{self.path.absolute().as_uri()}?mode=ro&immutable={frozen:d}"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as db:
                yield db
        except (sqlite3.Error, TypeError) as error:
            raise InputError(f"{self.path} cannot be read: {error}") from error
