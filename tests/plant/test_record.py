"""The plant's ledger when it is away, full or old."""

import asyncio
import signal
import subprocess
import sys

import pytest
import redis
from grpc import StatusCode

from linewarden.archive.layout import read_part
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_ARCHIVE_FULL,
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
    Verdict,
)
from linewarden.gateway.ledger import NoRoom, UnknownCursor
from linewarden.plant.ledger import RedisLedger
from linewarden.plant.settings import open_bucket
from support.servers import refused
from support.toy import bad_png, good_png, toy_recipe
from support.waiting import eventually

SMALL_VERDICT_BYTES = 208  # as the ledger counts a line, a part id and an outcome


def with_ledgers(server, steps, count=1, limits=(2**30, 2**30)):
    async def run():
        ledgers = [RedisLedger(server.url, *limits) for _ in range(count)]
        try:
            for ledger in ledgers:
                await ledger.open()
            await steps(*ledgers)
        finally:
            for ledger in ledgers:
                await ledger.close()

    asyncio.run(run())


def archived(stages, verdict):
    bucket = open_bucket(stages.settings)
    eventually(lambda: any("verdict" in key for key in bucket.keys(verdict.archive_location)))
    return read_part(bucket, verdict.archive_location)


@pytest.mark.parametrize("fault", ["down", "frozen"])
def test_no_ok_is_sent_without_the_ledger_and_the_reject_then_stands(
    stages, connect, real_ledger, tmp_path, fault
):
    client = connect(stages.serve(toy_recipe(tmp_path / "r", deadline_ms=2000)))
    other = connect(stages.start("gateway"))
    stages.start("archiver")

    with getattr(real_ledger, fault)():
        told = client.inspect(good_png(), "A7")

    assert (told.outcome, told.provisional) == (OUTCOME_NOT_DECIDABLE, True)
    assert archived(stages, told) == (told, {"top": Frame(encoded=good_png())})
    assert other.get_verdict("A7") == other.inspect(good_png(), "A7") == told


def test_a_full_backlog_stops_the_plant_until_it_drains(stages, connect, recipe):
    client = connect(stages.serve(recipe, backlog_mib=2.5 * len(bad_png()) / 2**20))
    rejects = [client.inspect(bad_png(), str(number)) for number in range(3)]
    assert [verdict.outcome for verdict in rejects] == [OUTCOME_NOT_OK] * 3

    for part_id, frame in ("good", good_png()), ("bad", bad_png()):
        verdict = client.inspect(frame, part_id)
        assert (verdict.outcome, verdict.cause) == (OUTCOME_NOT_DECIDABLE, CAUSE_ARCHIVE_FULL)
        assert "storage is down" in verdict.reason
        assert verdict.frames_not_kept == ["top"]
    assert client.inspect(bad_png(), "0") == rejects[0]

    stages.start("archiver")
    assert [archived(stages, verdict)[0] for verdict in rejects] == rejects
    ids = map(str, range(3, 10**6))
    eventually(lambda: client.inspect(good_png(), next(ids)).outcome == OUTCOME_OK)


def test_samples_are_kept_and_a_verdict_that_left_redis_is_found(
    stages, connect, real_ledger, recipe
):
    client = connect(stages.serve(recipe, ok_sample=1, index_seconds=0.1, ledger_hours=1e-6))
    watch = client.watch(only_new=True)
    verdicts = [client.inspect(good_png(), "A7", attempt=attempt) for attempt in range(2)]
    cursor = next(watch).cursor
    watch.cancel()
    stages.start("archiver")
    ledger = redis.Redis.from_url(real_ledger.url)
    eventually(lambda: not ledger.xlen("ledger:verdicts"))

    assert not ledger.keys("ledger:part:*")
    assert [client.get_verdict("A7", 0), client.get_verdict("A7")] == verdicts
    assert archived(stages, verdicts[0]) == (verdicts[0], {"top": Frame(encoded=good_png())})
    with refused(StatusCode.NOT_FOUND):
        client.get_verdict("A8")
    with refused(StatusCode.OUT_OF_RANGE, "retention"):
        next(client.watch(cursor))


def test_retention_takes_only_what_is_indexed_and_spares_a_quiet_lines_cursor(real_ledger):
    async def steps(ledger):
        for number, line in enumerate("abbbb"):
            await ledger.record(Verdict(line=line, part_id=str(number), outcome=OUTCOME_OK), {})
        cursors = [cursor for cursor, _ in await ledger.after("", "", 9)]

        await ledger.mark_indexed(cursors[2])
        await ledger.expire(3600)
        assert len(await ledger.after("", "", 9)) == 4
        await asyncio.sleep(0.01)
        await ledger.expire(0)

        assert [cursor for cursor, _ in await ledger.after("", "b", 9)] == cursors[3:]
        assert await ledger.after(cursors[0], "a", 9) == []
        with pytest.raises(UnknownCursor):
            await ledger.after(cursors[0], "b", 9)

    with_ledgers(real_ledger, steps, limits=(2**30, 4 * SMALL_VERDICT_BYTES))


def test_verdicts_that_cannot_be_indexed_stop_the_plant_and_then_the_ledger(real_ledger):
    async def steps(ledger):
        async def record(part_id, outcome):
            await ledger.record(Verdict(line="a", part_id=part_id, outcome=outcome), {})

        for part_id in "123":
            await record(part_id, OUTCOME_OK)
        with pytest.raises(NoRoom):
            await record("4", OUTCOME_OK)
        await record("4", OUTCOME_NOT_DECIDABLE)
        with pytest.raises(OSError, match="full"):
            await record("5", OUTCOME_NOT_DECIDABLE)

        await ledger.mark_indexed(await ledger.end())
        await ledger.expire(3600)
        await record("5", OUTCOME_OK)

    with_ledgers(real_ledger, steps, limits=(SMALL_VERDICT_BYTES, 2 * SMALL_VERDICT_BYTES))


def test_archivers_get_different_parts_until_one_holds_its_own_too_long(real_ledger, monkeypatch):
    async def steps(first, second):
        rejects = [Verdict(line="a", part_id=part_id, outcome=OUTCOME_NOT_OK) for part_id in "12"]
        for reject in rejects:
            await first.record(reject, {})

        assert [verdict for _, verdict in await first.unarchived(1)] == rejects[:1]
        assert [verdict for _, verdict in await second.unarchived(9)] == rejects[1:]
        monkeypatch.setattr("linewarden.plant.ledger._CLAIM_AFTER_MS", 0)
        assert [verdict for _, verdict in await second.unarchived(9)] == rejects

    with_ledgers(real_ledger, steps, count=2)


def test_a_redis_that_could_lose_verdicts_is_refused(real_queue):
    with pytest.raises(InputError, match="appendonly yes"):
        with_ledgers(real_queue, None)


def test_a_gateway_that_slept_through_a_deadline_overrules_nothing(
    stages, connect, open_stream, hurried, stack
):
    awake = connect(stages.serve(hurried))
    settings = stages.settings.model_copy(update={"listen": "127.0.0.1:0"})
    command = [sys.executable, "-m", "linewarden", "service", "gateway"]
    process = subprocess.Popen(command, env=settings.environment(), stdout=subprocess.PIPE)
    stack.enter_context(process)
    stack.callback(process.kill)
    sleeper = open_stream(connect(process.stdout.readline().split()[-1].decode()))
    sleeper.send("top", good_png(), "A7")
    eventually(stages.leftovers)

    process.send_signal(signal.SIGSTOP)
    eventually(lambda: not stages.leftovers())  # which expire after the deadline
    told = awake.inspect({"top": good_png(), "side": good_png()}, "A7")
    process.send_signal(signal.SIGCONT)

    assert sleeper.receive().refusal.code == StatusCode.ALREADY_EXISTS.value[0]
    assert (told.outcome, awake.get_verdict("A7")) == (OUTCOME_OK, told)
