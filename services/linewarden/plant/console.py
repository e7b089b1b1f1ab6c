"""A plant's console, put together. It reads the ledger and the bucket, and needs no gateway."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from linewarden.access.door import Door
from linewarden.console.sources import Sources
from linewarden.gateway.claims import sole_use_of
from linewarden.gateway.console import monitored_console
from linewarden.observe.door import watch_door
from linewarden.observe.monitor import Monitor
from linewarden.plant.member import open_depot, open_ledger
from linewarden.plant.settings import Settings, open_bucket


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[str]:
    """Yields the URL once the ledger is open."""
    settings.security.address(settings.console)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(settings.folder))
        door, monitor = stack.enter_context(Door(settings.security)), Monitor("console")
        await stack.enter_async_context(monitor.watching())
        watch_door(monitor, door)
        ledger = await stack.enter_async_context(open_ledger(settings))
        sources = Sources(
            after=ledger.after,
            store=open_bucket(settings),
            recipe=open_depot(settings).fetch,
            indexed=True,
            keep_days=settings.archive_days,
        )
        url = await stack.enter_async_context(
            monitored_console(sources, settings.folder, settings.console, door, monitor)
        )
        with monitor.in_service():
            yield url
