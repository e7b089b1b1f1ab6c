"""A gateway's journal, where gateways come and go with their disks.

In a folder that they share, each locks the first free of the subfolders 0, 1 and so on. The lock
goes with the process, and whatever is then left in an unlocked one, any other gateway merges.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from itertools import count
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.gateway.chores import chores, finish, repeat
from linewarden.gateway.claims import sole_use_of
from linewarden.gateway.journal import Journal
from linewarden.gateway.ledger import Ledger
from linewarden.gateway.records import Records
from linewarden.plant.settings import Settings

log = logging.getLogger(__name__)

_ADOPT_EVERY_S = 2.0
_RETRY_S = 0.2


@asynccontextmanager
async def keeping_records(settings: Settings, ledger: Ledger) -> AsyncIterator[Records]:
    """Leaving merges the journal, and waits up to `merge_seconds` for a ledger that is down."""
    async with AsyncExitStack() as stack:
        locks, shared = stack.enter_context(ExitStack()), settings.journals
        if shared:
            shared.mkdir(parents=True, exist_ok=True)
            own = next(f for f in (shared / str(n) for n in count()) if _lock(f, locks))
        else:
            own = settings.folder / "journal"
        records = Records(ledger, stack.enter_context(closing(Journal(own))))
        stack.push_async_callback(_merge_last, records, settings.merge_seconds)
        if shared:
            adopt, doing = partial(_adopt, own, ledger), "merging the journals of others"
            await stack.enter_async_context(chores(repeat(adopt, _ADOPT_EVERY_S, doing)))
        yield records


def _lock(folder: Path, locks: ExitStack) -> bool:
    with suppress(InputError):
        locks.enter_context(sole_use_of(folder))
        return True
    return False


async def _adopt(own: Path, ledger: Ledger) -> None:
    """All of it on threads, since a shared disk may hang."""

    def owing() -> set[Path]:
        return {f for f in own.parent.glob("[0-9]*") if f != own and any(f.glob("*.json"))}

    for folder in await asyncio.to_thread(owing):
        locks = ExitStack()
        try:
            if await asyncio.to_thread(_lock, folder, locks):
                journal = locks.enter_context(closing(await asyncio.to_thread(Journal, folder)))
                log.warning("a gateway has gone, and left %d parts in %s", len(journal), folder)
                await _merge_all(Records(ledger, journal))
        finally:
            await asyncio.to_thread(locks.close)


async def _merge_last(records: Records, seconds: float) -> None:
    await finish(records.merge, "merging the journal")
    if records.journal and seconds:
        log.warning("waiting up to %g s for the ledger to take the journal", seconds)
        with suppress(TimeoutError):
            await asyncio.wait_for(_merge_all(records), seconds)
    if records.journal:
        log.error("%d parts are in the journal alone", len(records.journal))


async def _merge_all(records: Records) -> None:
    await records.merge()
    while records.journal:
        await asyncio.sleep(_RETRY_S)
        await records.merge()
