"""The embedded server, put together: gRPC, workers, ledger and archive in one process."""

import asyncio
import fcntl
import ipaddress
import logging
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from pathlib import Path

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from linewarden.archive.archiver import Archiver
from linewarden.archive.store import FolderStore, make_folder
from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_CALLS, MAX_MESSAGE_BYTES
from linewarden.contract.v1 import inspection_pb2, inspection_pb2_grpc
from linewarden.gateway.inspections import Capacity, Inspections
from linewarden.gateway.journal import Journal
from linewarden.gateway.records import Records
from linewarden.gateway.service import InspectionService
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.gateway.workers import Workers
from linewarden.inspector import Inspector
from linewarden.parallel import cpu_count
from linewarden.recipe.load import Recipe

log = logging.getLogger(__name__)

SERVICE_NAME = inspection_pb2.DESCRIPTOR.services_by_name["InspectionService"].full_name
LEDGER_FILE, JOURNAL_FOLDER, ARCHIVE_FOLDER = "ledger.sqlite", "journal", "archive"

_SEND_GRACE_S = 0.5  # for the last answers to leave, before open streams are cut
_FINISH_S = 10.0  # for each chore at shutdown. What is left is done after the next start.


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
    host, port = _parse_loopback(listen)
    folder = Path(data)
    inspectors = [each if isinstance(each, Inspector) else Inspector(each) for each in recipes]
    by_name = _by_name([inspector.recipe for inspector in inspectors])
    async with AsyncExitStack() as stack:
        stack.enter_context(_sole_use_of(folder))
        records = await stack.enter_async_context(_records_in(folder))
        workers = Workers(inspectors, cpu_count())
        stack.callback(workers.close)
        await workers.warm_up()
        inspections = Inspections(workers, records, capacity or Capacity())

        status = health.aio.HealthServicer()
        await status.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        server = _grpc_server(InspectionService(by_name, inspections, records), status)
        try:
            port = server.add_insecure_port(f"{host}:{port}")
        except RuntimeError as error:
            raise InputError(
                f"cannot listen on {listen}: the port is taken or not allowed. "
                "Choose another with --listen."
            ) from error
        await server.start()
        stack.push_async_callback(server.stop, _SEND_GRACE_S)
        stack.push_async_callback(inspections.drain)
        stack.push_async_callback(status.enter_graceful_shutdown)
        yield f"{host}:{port}"


def _grpc_server(service: InspectionService, status: health.aio.HealthServicer) -> grpc.aio.Server:
    options = (
        ("grpc.so_reuseport", 0),  # or a second server would silently share the port
        ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
        # Or gRPC would start to cancel calls at 1,000 in a burst.
        ("grpc.server.max_pending_requests", MAX_CALLS),
        ("grpc.server.max_pending_requests_hard_limit", MAX_CALLS),
    )
    server = grpc.aio.server(options=options, maximum_concurrent_rpcs=MAX_CALLS)
    inspection_pb2_grpc.add_InspectionServiceServicer_to_server(service, server)
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    names = SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME
    reflection.enable_server_reflection(names, server)
    return server


def _parse_loopback(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16 and host):
        raise InputError(f"{listen!r} is not an address to listen on, such as 127.0.0.1:50051")
    try:
        ip = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        ip = None
    if ip is None or not ip.is_loopback:
        raise InputError(
            f"will not listen on {listen}: there is no authentication, so only loopback is "
            "allowed (127.0.0.1, [::1] or localhost)"
        )
    return f"[{ip}]" if ip.version == 6 else str(ip), int(port)


def _by_name(recipes: Sequence[Recipe]) -> dict[str, Recipe]:
    by_name: dict[str, Recipe] = {}
    for recipe in recipes:
        if other := by_name.get(recipe.spec.name):
            raise InputError(
                f"{other.folder} and {recipe.folder} are both named {recipe.spec.name}: "
                "change `name` in one recipe.yaml"
            )
        by_name[recipe.spec.name] = recipe
    return by_name


@contextmanager
def _sole_use_of(folder: Path) -> Iterator[None]:
    """The lock goes with the process, however it ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder: choose another --data")
    make_folder(folder)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"another server is using {folder}: stop it, or choose another --data"
            ) from error
        yield


@asynccontextmanager
async def _records_in(folder: Path) -> AsyncIterator[Records]:
    """The records, with the journal flowing into the ledger and the ledger into the archive."""
    async with AsyncExitStack() as stack:
        ledger = SqliteLedger(folder / LEDGER_FILE)
        stack.push_async_callback(_finish, ledger.close, "closing the ledger")
        await ledger.open()
        journal = Journal(folder / JOURNAL_FOLDER)
        stack.callback(journal.close)
        records = Records(ledger, journal)
        archiver = Archiver(records, FolderStore(folder / ARCHIVE_FOLDER))
        stack.callback(archiver.close)

        stack.push_async_callback(_finish, archiver.drain, "archiving")
        stack.push_async_callback(_finish, records.merge, "merging the journal")
        for chore in (archiver.run(), records.keep_merging()):
            task = asyncio.create_task(chore)
            task.add_done_callback(_report_crash)
            stack.push_async_callback(asyncio.wait, [task])
            stack.callback(task.cancel)
        yield records


async def _finish(chore: Callable[[], Coroutine[None, None, None]], doing: str) -> None:
    try:
        await asyncio.wait_for(chore(), _FINISH_S)
    except TimeoutError:
        log.warning("stopped before %s was done: the next start takes it up", doing)


def _report_crash(task: asyncio.Task[None]) -> None:
    if not task.cancelled():
        log.critical("a background task has died: restart the server", exc_info=task.exception())
