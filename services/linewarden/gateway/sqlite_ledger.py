"""The embedded ledger."""

import asyncio
import re
import sqlite3
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from linewarden.archive.ledger_file import FORMAT, read_format, row_checksum
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.gateway.batches import Batches
from linewarden.gateway.ledger import Name, UnknownCursor, is_for_archive
from linewarden.gateway.sqlite import Connection

_FORMAT_1 = """
    CREATE TABLE ledger AS SELECT lower(hex(randomblob(8))) AS id;
    CREATE TABLE verdicts (
        position INTEGER PRIMARY KEY,
        line TEXT NOT NULL,
        part_id TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        outcome TEXT NOT NULL,
        decide_time TEXT NOT NULL,
        overruled INTEGER NOT NULL DEFAULT 0,
        verdict BLOB NOT NULL  -- a linewarden.v1.Verdict
    );
    CREATE UNIQUE INDEX by_name ON verdicts (line, part_id, attempt) WHERE NOT overruled;
    CREATE INDEX by_line ON verdicts (line, position);
    CREATE TABLE outbox (position INTEGER PRIMARY KEY);
    CREATE TABLE frames (
        position INTEGER NOT NULL,
        view TEXT NOT NULL,
        frame BLOB NOT NULL,  -- a linewarden.v1.Frame
        PRIMARY KEY (position, view)
    );
"""
_FORMAT_2 = """
    ALTER TABLE verdicts ADD COLUMN checksum BLOB;
    ALTER TABLE ledger ADD COLUMN last INTEGER;  -- position, so that lost rows leave a gap
    ALTER TABLE ledger ADD COLUMN unchecked INTEGER;  -- rows, at the start, with no checksum
    UPDATE ledger SET last = (SELECT coalesce(max(position), 0) FROM verdicts);
    UPDATE ledger SET unchecked = last;
"""
_STEPS = _FORMAT_1, _FORMAT_2  # each from the format before it
_OF_PART = "line = ? AND part_id = ? AND NOT overruled"

_Entry = tuple[Verdict, Mapping[str, Frame]]


class SqliteLedger:
    """A cursor is the ledger's random id and a position, so no other ledger will accept it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._id = ""
        self._writer = Connection(path)
        # Parts wait for lookups, so those never queue behind a watcher or the archiver.
        self._lookups, self._scans = Connection(path), Connection(path)
        self._recording = Batches[_Entry, Verdict](
            lambda entries: self._writer.commit(partial(_record, entries))
        )
        self._getting = Batches[tuple[str, str, int | None], Verdict | None](
            lambda names: self._lookups.run(lambda db: [_get(db, *name) for name in names])
        )

    async def open(self) -> None:
        self._id = await self._writer.run(self._prepare)
        await self.get("", "", None)  # connects now, and not while the first part waits

    async def close(self) -> None:
        await asyncio.gather(self._scans.close(), self._lookups.close())
        await self._writer.close()

    async def record(self, verdict: Verdict, frames: Mapping[str, Frame]) -> Verdict:
        return await self._recording.submit((verdict, dict(frames)))

    async def get(self, line: str, part_id: str, attempt: int | None) -> Verdict | None:
        return await self._getting.submit((line, part_id, attempt))

    async def after(self, cursor: str, line: str, limit: int) -> list[tuple[str, Verdict]]:
        position = self._position(cursor) if cursor else 0
        of_line = "AND line = :line" if line else ""
        query = f"""
            SELECT position, verdict FROM verdicts
            WHERE position > :position AND NOT overruled {of_line} ORDER BY position LIMIT :limit
        """
        values = {"position": position, "line": line, "limit": limit}

        def read(db: sqlite3.Connection) -> list[tuple[str, Verdict]]:
            entries = self._entries(db.execute(query, values))
            if not entries and position > _last_position(db):
                raise UnknownCursor
            return entries

        return await self._scans.run(read)

    async def end(self) -> str:
        return self._cursor(await self._scans.run(_last_position))

    async def unarchived(self, limit: int) -> list[tuple[str, Verdict]]:
        query = """
            SELECT position, verdict FROM outbox CROSS JOIN verdicts USING (position)
            ORDER BY outbox.position LIMIT ?
        """
        return await self._scans.run(lambda db: self._entries(db.execute(query, (limit,))))

    async def frames(self, cursor: str) -> dict[str, Frame]:
        query, values = (
            "SELECT view, frame FROM frames WHERE position = ?",
            [self._position(cursor)],
        )
        return await self._scans.run(
            lambda db: {view: Frame.FromString(frame) for view, frame in db.execute(query, values)}
        )

    async def mark_archived(self, cursors: Sequence[str]) -> None:
        positions = [(self._position(cursor),) for cursor in cursors]
        await self._writer.commit(partial(_leave_outbox, positions))

    async def backlog(self) -> tuple[int, float]:
        """How many parts the outbox has, and for how many seconds the oldest has waited."""
        query = """
            SELECT (SELECT count(*) FROM outbox), (julianday() - julianday(decide_time)) * 86400
            FROM verdicts WHERE position = (SELECT min(position) FROM outbox)
        """
        count, age_s = await self._scans.run(lambda db: db.execute(query).fetchone()) or (0, 0)
        return count, max(0.0, age_s)

    def _prepare(self, db: sqlite3.Connection) -> str:
        if steps := "".join(_STEPS[read_format(db, self._path) :]):
            db.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT}; COMMIT;")
        return str(db.execute("SELECT id FROM ledger").fetchone()[0])

    def _entries(self, rows: sqlite3.Cursor) -> list[tuple[str, Verdict]]:
        return [(self._cursor(position), Verdict.FromString(blob)) for position, blob in rows]

    def _cursor(self, position: int) -> str:
        return f"{self._id}-{position}"

    def _position(self, cursor: str) -> int:
        if match := re.fullmatch(self._id + r"-([0-9]{1,18})", cursor):
            return int(match[1])
        raise UnknownCursor


def _record(entries: Sequence[_Entry], db: sqlite3.Connection) -> list[Verdict]:
    """The verdict that stands for each. A new OK costs one statement."""
    position, stands = _last_position(db), []
    for verdict, frames in entries:
        if not _insert(db, position + 1, verdict):
            standing = _get(db, *Name.of(verdict))
            assert standing is not None
            if standing.provisional or not verdict.provisional:
                stands.append(standing)
                continue
            _overrule(db, standing, verdict)
            _insert(db, position + 1, verdict)
        position += 1
        stands.append(verdict)
        if is_for_archive(verdict):
            db.execute("INSERT INTO outbox VALUES (?)", (position,))
            blobs = ((position, view, frame.SerializeToString()) for view, frame in frames.items())
            db.executemany("INSERT INTO frames VALUES (?, ?, ?)", blobs)
    db.execute("UPDATE ledger SET last = ?", (position,))
    return stands


def _insert(db: sqlite3.Connection, position: int, verdict: Verdict) -> bool:
    """False if its name has a verdict already."""
    query = """
        INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?)
        ON CONFLICT (line, part_id, attempt) WHERE NOT overruled DO NOTHING
    """
    outcome, time = outcome_name(verdict.outcome), verdict.decide_time.ToJsonString()
    blob = verdict.SerializeToString()
    row = position, *Name.of(verdict), outcome, time, blob, row_checksum(position, blob)
    return db.execute(query, row).rowcount == 1


def _overrule(db: sqlite3.Connection, standing: Verdict, provisional: Verdict) -> None:
    name, of_name = Name.of(standing), f"{_OF_PART} AND attempt = ?"
    if standing.archive_location == provisional.archive_location:
        rows = db.execute(f"SELECT position FROM verdicts WHERE {of_name}", name)
        _leave_outbox(rows.fetchall(), db)
    db.execute(f"UPDATE verdicts SET overruled = 1 WHERE {of_name}", name)


def _leave_outbox(positions: Sequence[tuple[int]], db: sqlite3.Connection) -> None:
    db.executemany("DELETE FROM outbox WHERE position = ?", positions)
    db.executemany("DELETE FROM frames WHERE position = ?", positions)


def _get(db: sqlite3.Connection, line: str, part_id: str, attempt: int | None) -> Verdict | None:
    query = f"SELECT verdict FROM verdicts WHERE {_OF_PART}"
    if attempt is None:
        row = db.execute(f"{query} ORDER BY attempt DESC LIMIT 1", (line, part_id)).fetchone()
    else:
        row = db.execute(f"{query} AND attempt = ?", (line, part_id, attempt)).fetchone()
    return Verdict.FromString(row[0]) if row else None


def _last_position(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT last FROM ledger").fetchone()[0])
