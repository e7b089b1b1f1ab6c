"""The contract of a ledger, which both kinds keep."""

import asyncio
from functools import partial

import pytest

from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import (
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
    Verdict,
)
from linewarden.gateway.ledger import UnknownCursor
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.plant.ledger import RedisLedger

FRAMES = {"top": Frame(encoded=bytes(range(256)) * 100), "side": Frame(encoded=b"")}


@pytest.fixture(params=["sqlite", "redis"])
def check(request, tmp_path):
    """As a decorator, runs a coroutine on the ledger. Each use opens the same ledger anew."""

    async def run(steps):
        if request.param == "sqlite":
            ledger = SqliteLedger(tmp_path / "ledger.sqlite")
        else:
            server = request.getfixturevalue("real_ledger")
            server.restart()  # by SIGKILL
            ledger = RedisLedger(server.url, 2**30, 2**30)
        await ledger.open()
        try:
            return await steps(ledger)
        finally:
            await ledger.close()

    return lambda steps: asyncio.run(run(steps))


ok = partial(Verdict, line="1", part_id="A7", outcome=OUTCOME_OK)
not_ok = partial(ok, outcome=OUTCOME_NOT_OK)
provisional = partial(ok, outcome=OUTCOME_NOT_DECIDABLE, provisional=True)


async def verdicts_after(ledger, cursor="", line=""):
    return [verdict for _, verdict in await ledger.after(cursor, line, 100)]


def test_the_first_of_many_verdicts_stands(check):
    @check
    async def _(ledger):
        rivals = [not_ok(reason=str(n)) for n in range(20)]
        standing = await asyncio.gather(*(ledger.record(verdict, FRAMES) for verdict in rivals))

        assert standing == [await ledger.get("1", "A7", 0)] * 20
        assert await verdicts_after(ledger) == standing[:1]
        assert len(await ledger.unarchived(100)) == 1


def test_a_provisional_reject_overrules_once_and_for_all(check):
    @check
    async def _(ledger):
        await ledger.record(ok(), {})
        cursor = await ledger.end()

        for verdict in (provisional(), ok(), provisional(reason="again")):
            assert await ledger.record(verdict, {}) == provisional()
        assert await ledger.get("1", "A7", None) == provisional()
        assert await verdicts_after(ledger) == [provisional()]
        assert await verdicts_after(ledger, cursor) == [provisional()]


def test_an_overruled_reject_leaves_the_outbox_only_if_its_location_is_taken(check):
    @check
    async def _(ledger):
        earlier = not_ok(attempt=1, archive_location="earlier")
        rejects = [provisional(attempt=n, archive_location=str(n)) for n in range(2)]
        for verdict in (not_ok(archive_location="0"), earlier, *rejects):
            await ledger.record(verdict, FRAMES)

        assert [verdict for _, verdict in await ledger.unarchived(9)] == [earlier, *rejects]


def test_names_are_told_apart_by_every_byte(check):
    @check
    async def _(ledger):
        verdicts = [ok(attempt=10), ok(attempt=9), ok(line="01"), ok(part_id="a7"), ok(part_id="%")]
        for verdict in verdicts:
            assert await ledger.record(verdict, {}) == verdict

        assert await ledger.get("1", "A7", None) == ok(attempt=10)
        assert await ledger.get("1", "A7", 9) == ok(attempt=9)
        assert await ledger.get("1", "A7", 0) is None
        assert await ledger.get("1", "A", None) is None
        assert await verdicts_after(ledger, line="01") == [ok(line="01")]


def test_cursors_page_through_and_outlast_reopening(check):
    verdicts = [ok(part_id=str(n)) for n in range(12)]

    @check
    async def cursor(ledger):
        start = await ledger.end()
        for verdict in verdicts:
            await ledger.record(verdict, {})
        page = await ledger.after(start, "", 9)
        assert [verdict for _, verdict in page] == verdicts[:9]
        return page[-1][0]

    @check
    async def _(ledger):
        assert await verdicts_after(ledger, cursor) == verdicts[9:]
        assert await verdicts_after(ledger, await ledger.end()) == []
        for unknown in ("nonsense", cursor + "000"):
            with pytest.raises(UnknownCursor):
                await ledger.after(unknown, "", 1)


def test_rejects_stay_in_the_outbox_until_archived(check):
    @check
    async def _(ledger):
        for verdict in (not_ok(attempt=0), ok(attempt=1), not_ok(attempt=2)):
            await ledger.record(verdict, FRAMES)

    @check
    async def _(ledger):
        ((cursor, verdict),) = await ledger.unarchived(1)
        assert (verdict, await ledger.frames(cursor)) == (not_ok(), FRAMES)

        await ledger.mark_archived([cursor])

        assert [verdict for _, verdict in await ledger.unarchived(9)] == [not_ok(attempt=2)]
        assert await ledger.frames(cursor) == {}
        assert await ledger.get("1", "A7", 0) == not_ok()
