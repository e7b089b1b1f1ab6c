"""A gateway's provisional verdicts reach the ledger, though the gateway has gone for good."""

import asyncio

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_DECIDABLE, Verdict
from linewarden.plant import journals
from linewarden.plant.journals import keeping_records
from linewarden.plant.member import open_ledger
from support.waiting import until


def provisional(part):
    return Verdict(line="a", part_id=part, outcome=OUTCOME_NOT_DECIDABLE, provisional=True)


def test_another_gateway_merges_the_journal_of_one_that_has_gone_but_not_of_one_that_lives(
    real_settings, real_ledger, tmp_path, monkeypatch
):
    monkeypatch.setattr(journals, "_ADOPT_EVERY_S", 0.02)
    settings = real_settings.model_copy(update={"journals": tmp_path / "journals"})

    async def run():
        async with (
            open_ledger(settings) as ledger,
            keeping_records(settings, ledger),
            keeping_records(settings, ledger) as living,
        ):
            await living.journal.add(provisional("held"), {})
            with real_ledger.down():
                async with keeping_records(settings, ledger) as leaving:
                    await leaving.journal.add(provisional("left"), {})
            await until(lambda: not any(settings.journals.glob("2/*.json")))
            assert (await ledger.get("a", "left", 0)).provisional
            assert await ledger.get("a", "held", 0) is None

    asyncio.run(run())


def test_a_gateway_that_stops_waits_for_the_ledger(real_settings, real_ledger, caplog):
    settings = real_settings.model_copy(update={"merge_seconds": 600})

    async def stop_with_a_journal(ledger):
        async with keeping_records(settings, ledger) as records:
            await records.journal.add(provisional("owed"), {})

    async def run():
        async with open_ledger(settings) as ledger:
            with real_ledger.down():
                stopping = asyncio.create_task(stop_with_a_journal(ledger))
                await until(lambda: "waiting up to 600 s" in caplog.text)
                assert not stopping.done()
            await stopping
            assert (await ledger.get("a", "owed", 0)).provisional

    asyncio.run(run())
