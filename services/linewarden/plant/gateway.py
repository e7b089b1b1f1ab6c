"""A plant's gateway, put together. It needs no Ray, so that it answers on time when Ray is down."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from linewarden.access.door import Door
from linewarden.access.http import serving_http
from linewarden.archive.lookup import find_verdict
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.capacity import Capacity
from linewarden.gateway.chores import chores, repeat
from linewarden.gateway.claims import sole_use_of
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.listener import listening
from linewarden.gateway.recipes.service import RecipeService
from linewarden.gateway.service import InspectionService
from linewarden.gateway.status import StatusService
from linewarden.gateway.vitals import watch_gateway
from linewarden.observe.monitor import Monitor
from linewarden.observe.routes import monitor_app
from linewarden.plant.dispatch import Dispatcher
from linewarden.plant.journals import keeping_records
from linewarden.plant.member import joining, open_ledger
from linewarden.plant.settings import Settings, open_bucket
from linewarden.plant.status import watching_plant

_LINE_SHARE = 0.5
_WATCH_EVERY_S = 0.05  # others write to the ledger, and nothing tells this gateway's watchers


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[str]:
    """Yields the address once the ledger is open and the active recipes are known."""
    settings.security.address(settings.listen)
    async with AsyncExitStack() as stack:
        stack.enter_context(sole_use_of(settings.folder))
        door, monitor = stack.enter_context(Door(settings.security)), Monitor()
        await stack.enter_async_context(monitor.watching())
        if settings.monitor:  # first, so that probes are answered while Redis is awaited
            app = monitor_app(monitor, door)
            await stack.enter_async_context(serving_http(app, settings.monitor, door, mutual=False))
        ledger = await stack.enter_async_context(open_ledger(settings))
        records = await stack.enter_async_context(keeping_records(settings, ledger))
        member = await stack.enter_async_context(joining(settings, "gateway", lambda r: r))
        shelf, bucket = member.shelf, open_bucket(settings)
        dispatcher = Dispatcher(member.queues, lambda version: shelf.held.get(version))
        stack.push_async_callback(dispatcher.close)

        async def wake_watchers() -> None:
            records.announce()

        async def look_up(line: str, part_id: str, attempt: int | None) -> Verdict | None:
            recent = await records.get(line, part_id, attempt)
            return recent or await asyncio.to_thread(find_verdict, bucket, line, part_id, attempt)

        hearing = (
            repeat(partial(dispatcher.listen, queue), 0, f"hearing verdicts from queue {number}")
            for number, queue in enumerate(member.queues)
        )
        await stack.enter_async_context(
            chores(
                records.keep_merging(),
                *hearing,
                repeat(wake_watchers, _WATCH_EVERY_S, "waking watchers"),
            )
        )
        capacity = Capacity(settings.max_parts, settings.max_mib * 2**20, _LINE_SHARE)
        inspections = Inspections(dispatcher, records, capacity)
        watch_gateway(monitor, inspections, records.journal, settings.folder, door)
        await stack.enter_async_context(watching_plant(monitor, member, ledger, bucket, settings))
        listener = listening(
            settings.listen,
            InspectionService(shelf.served, inspections, records, look_up),
            inspections,
            RecipeService(member.changeovers()),
            status=StatusService(monitor),
            door=door,
            max_connection_s=settings.max_connection_seconds,
        )
        async with listener as address:
            with monitor.in_service():
                yield address
