"""The embedded server, put together: gRPC, workers, ledger, archive and console in one process."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from linewarden.access.door import Door
from linewarden.access.security import Security
from linewarden.archive.archiver import Archiver
from linewarden.archive.layout import OK_SAMPLE
from linewarden.archive.source import ARCHIVE_FOLDER, LEDGER_FILE
from linewarden.archive.store import FolderStore
from linewarden.console.sources import Sources
from linewarden.gateway.capacity import Capacity
from linewarden.gateway.chores import chores, finish
from linewarden.gateway.claims import sole_use_of
from linewarden.gateway.console import monitored_console
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.journal import Journal
from linewarden.gateway.listener import listening
from linewarden.gateway.recipes.embedded import running_recipes
from linewarden.gateway.records import Records
from linewarden.gateway.sampler import Sampler
from linewarden.gateway.service import InspectionService
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.gateway.status import StatusService
from linewarden.gateway.vitals import watch_embedded, watch_gateway
from linewarden.inspector import Inspector
from linewarden.observe.monitor import Monitor
from linewarden.parallel import cpu_count
from linewarden.recipe.load import Recipe

JOURNAL_FOLDER, CONSOLE_FOLDER = "journal", "console"


@asynccontextmanager
async def serving(
    recipes: Sequence[Inspector | Recipe | str | os.PathLike[str]],
    data: str | os.PathLike[str],
    listen: str = "127.0.0.1:0",
    capacity: Capacity | None = None,
    *,
    security: Security | None = None,
    max_connection_s: float | None = None,
    ok_sample: float = OK_SAMPLE,
    console: str | None = None,
    on_console: Callable[[str], object] = lambda url: None,
) -> AsyncIterator[str]:
    """Serve on this event loop, and yield the address once warm. Leaving drains the server.

    Deadlines are kept by the loop, so nothing else on it may block. The console, with metrics and
    probes, runs only if it is given an address, and `on_console` is then told its URL.

    >>> async with serving(["recipes/bottle"], "linewarden-data") as address: ...
    """
    security, folder = security or Security(), Path(data)
    for address in (listen, console) if console else (listen,):
        security.address(address)  # before any model is loaded
    store, sampler = FolderStore(folder / ARCHIVE_FOLDER), Sampler(ok_sample, folder)
    async with AsyncExitStack() as stack:
        door, monitor = stack.enter_context(Door(security)), Monitor()
        stack.enter_context(sole_use_of(folder))
        ledger, records = await stack.enter_async_context(_records_in(folder, store, sampler))
        running = await stack.enter_async_context(
            running_recipes(recipes, folder, store, cpu_count())
        )
        inspections = Inspections(running.workers, records, capacity or Capacity())
        await stack.enter_async_context(monitor.watching())
        watch_gateway(monitor, inspections, records.journal, folder, door)
        watch_embedded(monitor, ledger, running.shelf)
        if console:
            sources = Sources(records.after, store, running.depot.fetch, running.loaded)
            page = monitored_console(sources, folder / CONSOLE_FOLDER, console, door, monitor)
            on_console(await stack.enter_async_context(page))
        listener = listening(
            listen,
            InspectionService(running.catalog, inspections, records, records.get),
            inspections,
            running.service,
            status=StatusService(monitor),
            door=door,
            max_connection_s=max_connection_s,
        )
        async with listener as address:
            with monitor.in_service():
                yield address


@asynccontextmanager
async def _records_in(
    folder: Path, store: FolderStore, sampler: Sampler
) -> AsyncIterator[tuple[SqliteLedger, Records]]:
    """The records, with the journal flowing into the ledger and the ledger into the archive."""
    async with AsyncExitStack() as stack:
        ledger = SqliteLedger(folder / LEDGER_FILE)
        stack.push_async_callback(finish, ledger.close, "closing the ledger")
        await ledger.open()
        journal = Journal(folder / JOURNAL_FOLDER)
        stack.callback(journal.close)
        records = Records(ledger, journal, sampler.wants)
        archiver = Archiver(records, store)
        stack.callback(archiver.close)

        stack.push_async_callback(finish, archiver.drain, "archiving")
        stack.push_async_callback(finish, records.merge, "merging the journal")
        await stack.enter_async_context(chores(archiver.run(), records.keep_merging()))
        yield ledger, records
