"""A plant's console, put together. It reads the ledger and the bucket, and needs no gateway."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from linewarden.access.door import Door
from linewarden.archive.archiver import Entry
from linewarden.console.sources import KEEP_PARTS, Sources
from linewarden.gateway.claims import sole_use_of
from linewarden.gateway.console import monitored_console
from linewarden.observe.door import watch_door
from linewarden.observe.monitor import Monitor
from linewarden.plant.member import open_depot, open_ledger
from linewarden.plant.settings import Settings, open_bucket


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[str]:
    """Yields the URL once the ledger is open. Until then it is alive, and not ready."""
    settings.security.address(settings.console)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(settings.folder))
        door, monitor = stack.enter_context(Door(settings.security)), Monitor("console")
        await stack.enter_async_context(monitor.watching())
        watch_door(monitor, door)
        outlasting = await stack.enter_async_context(AsyncExitStack())  # the console's last read
        opened = asyncio.Event()

        async def after(cursor: str, line: str, limit: int) -> list[Entry]:
            await opened.wait()
            return await ledger.after(cursor, line, limit)

        sources = Sources(
            after=after,
            store=open_bucket(settings),
            recipe=open_depot(settings).fetch,
            indexed=True,
            keep_days=settings.archive_days,
            keep_parts=settings.console_parts or KEEP_PARTS,
        )
        url = await stack.enter_async_context(
            monitored_console(sources, settings.folder, settings.console, door, monitor)
        )
        ledger = await outlasting.enter_async_context(open_ledger(settings))
        opened.set()
        with monitor.in_service():
            yield url
