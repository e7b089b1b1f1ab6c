"""The embedded server, put together: gRPC, workers, ledger and archive in one process."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from linewarden.archive.archiver import Archiver
from linewarden.archive.store import FolderStore
from linewarden.gateway.capacity import Capacity
from linewarden.gateway.chores import chores, finish
from linewarden.gateway.claims import parse_loopback, sole_use_of
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.journal import Journal
from linewarden.gateway.listener import listening
from linewarden.gateway.recipes.embedded import running_recipes
from linewarden.gateway.records import Records
from linewarden.gateway.service import InspectionService
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.inspector import Inspector
from linewarden.parallel import cpu_count
from linewarden.recipe.load import Recipe

LEDGER_FILE, JOURNAL_FOLDER, ARCHIVE_FOLDER = "ledger.sqlite", "journal", "archive"


@asynccontextmanager
async def serving(
    recipes: Sequence[Inspector | Recipe | str | os.PathLike[str]],
    data: str | os.PathLike[str],
    listen: str = "127.0.0.1:0",
    capacity: Capacity | None = None,
) -> AsyncIterator[str]:
    """Serve on this event loop, and yield the address once warm. Leaving drains the server.

    Deadlines are kept by the loop, so nothing else on it may block.

    >>> async with serving(["recipes/bottle"], "linewarden-data") as address: ...
    """
    parse_loopback(listen)  # before any model is loaded
    folder = Path(data)
    store = FolderStore(folder / ARCHIVE_FOLDER)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(folder))
        records = await stack.enter_async_context(_records_in(folder, store))
        running = await stack.enter_async_context(
            running_recipes(recipes, folder, store, cpu_count())
        )
        inspections = Inspections(running.workers, records, capacity or Capacity())
        service = InspectionService(running.catalog, inspections, records, records.get)
        yield await stack.enter_async_context(
            listening(listen, service, inspections, running.service)
        )


@asynccontextmanager
async def _records_in(folder: Path, store: FolderStore) -> AsyncIterator[Records]:
    """The records, with the journal flowing into the ledger and the ledger into the archive."""
    async with AsyncExitStack() as stack:
        ledger = SqliteLedger(folder / LEDGER_FILE)
        stack.push_async_callback(finish, ledger.close, "closing the ledger")
        await ledger.open()
        journal = Journal(folder / JOURNAL_FOLDER)
        stack.callback(journal.close)
        records = Records(ledger, journal)
        archiver = Archiver(records, store)
        stack.callback(archiver.close)

        stack.push_async_callback(finish, archiver.drain, "archiving")
        stack.push_async_callback(finish, records.merge, "merging the journal")
        await stack.enter_async_context(chores(archiver.run(), records.keep_merging()))
        yield records
