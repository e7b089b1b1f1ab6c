"""The archiver stage, on real Redis and MinIO."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest

from linewarden.archive import s3
from linewarden.archive.layout import REJECTS, locations, read_part
from linewarden.archive.lookup import find_verdict
from linewarden.plant import archiver
from linewarden.plant.ledger import RedisLedger
from support.parts import bucket, index_rows, overruling, passed, rejected
from support.waiting import until


class Plant:
    def __init__(self, settings, store, stack):
        self.settings, self.store, self.stack = settings, store, stack
        self.ledger = RedisLedger(settings.ledger_url.get_secret_value(), 2**30, 2**30)

    def replica(self, **changes):
        return archiver.working(self.settings.model_copy(update=changes))

    async def start(self, **changes):
        return await self.stack.enter_async_context(self.replica(**changes))

    async def record(self, parts):
        for verdict, frames in parts:
            await self.ledger.record(verdict, frames)

    async def outbox_holds(self, count):
        return (await self.ledger.backlog())[0] == count

    async def all_indexed(self):
        return await self.ledger.indexed() == await self.ledger.end()

    def archived(self):
        return [read_part(self.store, location) for location in locations(self.store)]


@pytest.fixture
def check(real_ledger, real_minio, real_settings, tmp_path):
    changes = {"index_seconds": 0.05, "spool": tmp_path / "spool"}
    settings = real_settings.model_copy(update=changes)

    async def run(story):
        async with AsyncExitStack() as stack:
            plant = Plant(settings, bucket(real_minio, settings.s3_bucket), stack)
            stack.push_async_callback(plant.ledger.close)
            await plant.ledger.open()
            await story(plant)

    return lambda story: asyncio.run(run(story))


def rejects(count, start=0):
    return [rejected(f"{n:03}") for n in range(start, start + count)]


def test_replicas_archive_and_index_each_part_once(check):
    async def story(plant):
        parts = rejects(40)
        gauges = [await plant.start() for _ in range(2)]
        await plant.record(parts + [(passed(f"ok{n}"), {}) for n in range(100)])

        await until(plant.outbox_holds, 0)
        await until(plant.all_indexed)
        loads = [await gauge() for gauge in gauges]
        await until(lambda: len(index_rows(plant.store)) == 140)

        assert plant.archived() == parts
        assert sum(key.endswith(".overlay.jpg") for key in plant.store.keys(REJECTS)) == 40
        assert sum(load.busy for load in loads) > 0 == loads[0].backlog

    check(story)


def test_a_verdict_that_left_the_ledger_is_found_and_can_still_be_overruled(check):
    async def story(plant):
        verdict, frames = rejected()
        await plant.start(ledger_mib=400 / 2**20)
        await plant.record([(verdict, frames), (passed("later"), {})])

        async def gone():
            return await plant.ledger.get("filler", "A7", 0) is None

        await until(gone)
        assert find_verdict(plant.store, "filler", "A7", None) == verdict

        await plant.record([(overruling(verdict), frames)])
        await until(plant.all_indexed)
        await until(plant.outbox_holds, 0)
        assert find_verdict(plant.store, "filler", "A7", None) == overruling(verdict)
        assert plant.archived() == [(overruling(verdict), frames)]

    check(story)


def test_a_full_batch_and_a_last_one_do_not_wait_their_time(check, monkeypatch):
    monkeypatch.setattr(archiver, "_BATCH_VERDICTS", 5)

    async def story(plant):
        await plant.record((passed(str(n)), {}) for n in range(5))
        async with plant.replica(index_seconds=3600):
            await until(plant.all_indexed)
            await plant.record([(passed("last"), {})])

        assert len(index_rows(plant.store)) == 6
        await until(plant.ledger.lease, "index", 1)

    check(story)


def test_old_days_are_removed(check):
    async def story(plant):
        old = rejected("old", time=datetime(2001, 1, 1, tzinfo=UTC))
        new = rejected("new", time=datetime.now(UTC))
        async with plant.replica():
            await plant.record([old, new])
            await until(plant.outbox_holds, 0)

        await plant.start(archive_days=30)

        await until(lambda: [row["part_id"] for row in index_rows(plant.store)] == ["new"])
        assert plant.archived() == [new]

    check(story)


def test_while_storage_is_down_parts_fill_the_spool_and_then_stay_in_the_ledger(
    check, real_minio, caplog
):
    async def story(plant):
        parts, spool = rejects(12), plant.settings.spool
        await plant.record(parts)
        with real_minio.down():
            gauge = await plant.start(spool_mib=5 * parts[0][1]["top"].ByteSize() / 2**20)
            await until(lambda: "is full" in caplog.text)
            spooled, load = len(list(spool.glob("*.zip"))), await gauge()
            assert 0 < spooled == 12 - load.backlog < 12
            assert not await plant.all_indexed()

        await until(plant.outbox_holds, 0)
        await until(lambda: not list(spool.iterdir()))
        await until(lambda: len(index_rows(plant.store)) == 12)
        assert plant.archived() == parts

    check(story)


def test_another_replica_uploads_what_was_spooled_while_storage_was_frozen(
    check, real_minio, monkeypatch
):
    async def story(plant):
        parts = rejects(20)
        with real_minio.frozen(), monkeypatch.context() as patch:
            patch.setattr(s3, "_TIMEOUT_S", 0.1)
            async with plant.replica():
                await plant.record(parts)
                await until(plant.outbox_holds, 0)

        await plant.start()

        await until(lambda: not list(plant.settings.spool.iterdir()))
        assert plant.archived() == parts

    check(story)


def test_it_rides_out_a_crash_of_the_ledger(check, real_ledger):
    async def story(plant):
        gauge = await plant.start(spool=None)
        await plant.record(rejects(5))
        with real_ledger.down(), pytest.raises(OSError, match="ledger"):
            await gauge()
        await until(plant.ledger.end)
        await plant.record(rejects(5, 5))

        await until(plant.outbox_holds, 0)
        await until(plant.all_indexed)
        await until(lambda: len(index_rows(plant.store)) == 10)
        assert plant.archived() == rejects(10)

    check(story)
