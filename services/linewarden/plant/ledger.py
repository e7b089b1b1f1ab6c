"""The plant's ledger: a Redis that flushes each write to disk before it answers.

lua/ledger/common.lua lays out its keys.
"""

import re
import secrets
import time
from collections.abc import Mapping, Sequence

from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_ARCHIVE_FULL,
    CAUSE_OVERLOADED,
    OUTCOME_NOT_DECIDABLE,
    Verdict,
)
from linewarden.gateway.ledger import NoRoom, UnknownCursor, is_for_archive, part_hash
from linewarden.plant.connection import Connection, script
from linewarden.plant.durability import require_durable

FORMAT = 1

_CLAIM_AFTER_MS = 15_000  # far longer than an archiver that lives takes over a batch
_EXPIRE_BATCH = 500  # verdicts wait while a script runs


class RedisLedger:
    """A cursor is the ledger's id and a position, so no other ledger will accept it.

    The id starts with the time, so that the cursors of a replaced ledger sort before the new ones.
    Parts wait for the archive, and so do verdicts beyond `retained_bytes`. Once there are
    `backlog_bytes` of them, it has no room for an OK or a NOT_OK.
    """

    def __init__(
        self, url: str, backlog_bytes: float, retained_bytes: float, *, vouched: bool = False
    ) -> None:
        self._redis, self._vouched = Connection("ledger", url), vouched
        self._backlog_bytes, self._retained_bytes = int(backlog_bytes), int(retained_bytes)
        self._id, self._me = "", secrets.token_hex(8)

    async def open(self) -> None:
        await require_durable(self._redis, vouched=self._vouched)
        new_id = f"{time.time_ns() // 10**6:012x}{secrets.token_hex(2)}"
        found, ledger_id = await self._redis.run("open", FORMAT, new_id)
        if int(found) != FORMAT:
            raise InputError(
                f"the ledger has format {int(found)}, and this linewarden knows format {FORMAT}: "
                "upgrade it"
            )
        self._id = ledger_id.decode()

    async def close(self) -> None:
        await self._redis.close()

    async def record(self, verdict: Verdict, frames: Mapping[str, Frame]) -> Verdict:
        to_archive = is_for_archive(verdict)
        if not frames and _was_turned_away(verdict):
            # The index has it. A folder for each would let one flooding line fill the backlog.
            verdict.archive_location, to_archive = "", False
        blobs = (x for view, frame in frames.items() for x in (view, frame.SerializeToString()))
        command = (
            *script("ledger/record"),
            verdict.line,
            part_hash(verdict.line, verdict.part_id),
            verdict.attempt,
            verdict.SerializeToString(),
            "p" if verdict.provisional else "",
            verdict.archive_location,
            int(to_archive),
            self._room_for(verdict, frames),
            self._retained_bytes,
            2 * self._backlog_bytes,  # past which not even the plant's refusals are recorded
            *(blobs if to_archive else ()),
        )
        reply = await self._redis.call_shared(command)
        if reply == 0:
            raise NoRoom
        return verdict if reply == 1 else Verdict.FromString(reply)

    async def get(self, line: str, part_id: str, attempt: int | None) -> Verdict | None:
        name = part_hash(line, part_id), "" if attempt is None else attempt
        blob = await self._redis.call_shared((*script("ledger/get"), *name))
        return Verdict.FromString(blob) if blob else None

    async def after(self, cursor: str, line: str, limit: int) -> list[tuple[str, Verdict]]:
        position = self._position(cursor) if cursor else 0
        page = await self._redis.run("after", position, line, limit, int(bool(cursor)))
        if page is None:
            raise UnknownCursor
        return self._entries(page)

    async def end(self) -> str:
        return await self._noted_cursor("position")

    async def unarchived(self, limit: int) -> list[tuple[str, Verdict]]:
        """Each instance is given others, and in time those that a dead one was given."""
        return self._entries(await self._redis.run("unarchived", self._me, limit, _CLAIM_AFTER_MS))

    async def frames(self, cursor: str) -> dict[str, Frame]:
        blobs = await self._redis.call("HGETALL", f"ledger:frames:{self._position(cursor)}")
        return {view.decode(): Frame.FromString(blob) for view, blob in blobs.items()}

    async def mark_archived(self, cursors: Sequence[str]) -> None:
        await self._redis.run("archived", *map(self._position, cursors))

    async def backlog(self) -> tuple[int, float]:
        """How many parts the outbox has, and for how many seconds the oldest has waited."""
        count, age_ms = await self._redis.run("backlog")
        return count, age_ms / 1000

    async def lease(self, name: str, seconds: float) -> bool:
        """Take or renew the sole right to a chore, unless another instance has it."""
        return bool(await self._redis.run("lease", name, self._me, max(1, round(seconds * 1000))))

    async def indexed(self) -> str:
        """The cursor up to which the archive's index has every verdict."""
        return await self._noted_cursor("indexed")

    async def mark_indexed(self, cursor: str) -> None:
        await self._redis.run("indexed", self._position(cursor))

    async def expire(self, seconds: float) -> None:
        """Drop verdicts that are older than this or beyond its bytes, but only if indexed."""
        limits = seconds * 1000, self._retained_bytes, _EXPIRE_BATCH
        while await self._redis.run("expire", *limits) == _EXPIRE_BATCH:
            pass

    def _room_for(self, verdict: Verdict, frames: Mapping[str, Frame]) -> int:
        """The backlog at which this is refused. Undecided frames alone never stop the plant."""
        if verdict.outcome != OUTCOME_NOT_DECIDABLE:
            return self._backlog_bytes
        return self._backlog_bytes // 2 if frames else -1

    async def _noted_cursor(self, field: str) -> str:
        ledger_id, position = await self._redis.call("HMGET", "ledger", "id", field)
        if ledger_id != self._id.encode():
            raise RuntimeError(
                "the ledger has been replaced, and its positions mean other verdicts"
            )
        return self._cursor(int(position))

    def _entries(self, rows: list[list[bytes]]) -> list[tuple[str, Verdict]]:
        return [(self._cursor(int(entry[2:])), Verdict.FromString(blob)) for entry, blob in rows]

    def _cursor(self, position: int) -> str:
        return f"{self._id}-{position:015}"

    def _position(self, cursor: str) -> int:
        if match := re.fullmatch(self._id + r"-([0-9]{15})", cursor):
            return int(match[1])
        raise UnknownCursor


def _was_turned_away(verdict: Verdict) -> bool:
    return verdict.cause in (CAUSE_OVERLOADED, CAUSE_ARCHIVE_FULL) and not verdict.provisional
