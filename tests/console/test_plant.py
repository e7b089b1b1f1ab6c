"""The console on a plant's ledger, whose older verdicts are only in the index."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest

from linewarden.access.door import Door
from linewarden.archive.store import FolderStore
from linewarden.archive.upkeep import index_verdicts
from linewarden.console.running import running_console
from linewarden.console.sources import Sources
from linewarden.gateway.recipes.depot import Depot
from linewarden.plant.ledger import RedisLedger
from support.parts import overruling, passed, rejected


@pytest.fixture
def check(real_ledger, tmp_path):
    """As a decorator, runs a coroutine with the ledger, its expiry, and a console to start."""
    store = FolderStore(tmp_path / "archive")

    async def run(steps):
        ledger = RedisLedger(real_ledger.url, 2**30, 2**30)
        await ledger.open()

        async def expire():
            entries = await ledger.after("", "", 1000)
            index_verdicts(store, entries)
            await ledger.mark_indexed(entries[-1][0])
            while await ledger.after("", "", 1):
                await ledger.expire(0)

        @asynccontextmanager
        async def console():
            sources = Sources(ledger.after, store, Depot(store, tmp_path).fetch, indexed=True)
            async with (
                running_console(sources, tmp_path / "console", "127.0.0.1:0", Door()) as running,
                httpx.AsyncClient(base_url=running.url, trust_env=False, timeout=30) as http,
            ):

                async def shows(**outcomes):
                    wanted, shown = sorted(outcomes.items()), None
                    async with asyncio.timeout(30):
                        while shown != wanted:
                            await asyncio.sleep(0.05)
                            parts = (await http.get("/api/parts?show=all")).json()["parts"]
                            shown = sorted((part["part_id"], part["outcome"]) for part in parts)

                yield shows

        try:
            await steps(ledger, expire, console)
        finally:
            await ledger.close()

    return lambda steps: asyncio.run(run(steps))


def test_a_new_console_fills_in_what_has_left_the_ledger(check):
    @check
    async def steps(ledger, expire, console):
        await ledger.record(*rejected("a", seconds=-2 * 86_400))
        await ledger.record(passed("b", line="other"), {})
        await ledger.record(passed("c"), {})
        await expire()
        await ledger.record(overruling(passed("c")), {})
        await ledger.record(passed("d"), {})
        async with console() as shows:
            await shows(a="NOT_OK", b="OK", c="NOT_DECIDABLE", d="OK")


def test_a_console_that_slept_past_the_retention_misses_nothing_and_counts_nothing_twice(check):
    @check
    async def steps(ledger, expire, console):
        await ledger.record(passed("a"), {})
        async with console() as shows:
            await shows(a="OK")
        await ledger.record(*rejected("b", seconds=1))
        await expire()
        async with console() as shows:
            await shows(a="OK", b="NOT_OK")
            await ledger.record(passed("c", seconds=2), {})
            await shows(a="OK", b="NOT_OK", c="OK")
