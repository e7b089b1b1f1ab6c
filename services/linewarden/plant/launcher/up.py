"""`linewarden up`: the whole plant on this machine, until a signal."""

import asyncio
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from linewarden.access.door import Door
from linewarden.archive.source import LEDGER_FILE
from linewarden.contract.errors import InputError
from linewarden.gateway.claims import by_name, sole_use_of
from linewarden.plant.launcher import sessions
from linewarden.plant.launcher.child import Child, Patience
from linewarden.plant.launcher.folder import PLANT_FOLDER, SECRETS_FILE, STATE_FILE, read, write
from linewarden.plant.launcher.given import roll_out
from linewarden.plant.launcher.layout import Layout, Request, lay_out
from linewarden.plant.servers.fetch import fetch_all
from linewarden.plant.servers.reader import READER, admit_reader
from linewarden.plant.servers.server import private_folder
from linewarden.plant.sizing import Sizing
from linewarden.recipe.load import Recipe, load_recipe

log = logging.getLogger(__name__)

_SLOW_S = 30


def up(
    paths: Sequence[Path], data: Path, request: Request, announce: Callable[[str], None]
) -> None:
    """Each gateway's address is announced once it can judge."""
    recipes = [load_recipe(path) for path in paths]
    by_name(recipes)  # refuses two of one name
    for address in filter(None, (request.listen, request.console, request.monitor)):
        request.security.address(address)
    Door(request.security)  # refuses files that do not load
    Sizing.read()
    if data.exists() and not data.is_dir():
        raise InputError(f"{data} is not a folder: choose another --data")
    folder = data.resolve() / PLANT_FOLDER
    with sole_use_of(folder):
        private_folder(folder)
        if (data / LEDGER_FILE).exists():
            log.warning("%s has records of `serve`. The plant keeps its own in %s", data, folder)
        fetch_all()
        asyncio.run(_end_leftovers(folder))
        layout = lay_out(folder, request)
        asyncio.run(_Plant(layout, recipes, announce).run())


async def _end_leftovers(folder: Path) -> None:
    """Of an `up` that was killed. Its children died with it, but one of theirs may not have."""
    for process in read(folder / STATE_FILE).get("processes", []):
        if process["pid"] and sessions.works_in(process["pid"], folder):
            await sessions.end(process["pid"])


class _Plant:
    def __init__(
        self, layout: Layout, recipes: list[Recipe], announce: Callable[[str], None]
    ) -> None:
        self._layout, self._recipes, self._announce = layout, recipes, announce
        self._folder = layout.settings.folder
        self._children: dict[str, Child] = {}
        self._stopping = False

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        servers = [server for tier in self._layout.tiers for server in tier]
        loop.set_default_executor(ThreadPoolExecutor(len(servers) + 1))  # a thread for each probe
        serving = asyncio.create_task(self._serve())
        for number in _stop_signals():
            loop.add_signal_handler(number, self._on_signal, serving)
        logs = private_folder(self._folder / "logs")
        log.info("starting. Logs are in %s", logs)
        # All at once, since each service waits for the servers that it needs.
        self._children = {s.name: Child(s, logs, self._record, Patience()) for s in servers}
        try:
            await asyncio.wait([serving])
            if not serving.cancelled():
                serving.result()
        finally:
            self._stopping = True
            for tier in self._layout.tiers:
                await asyncio.gather(*(self._children[server.name].stop() for server in tier))
            (self._folder / STATE_FILE).unlink(missing_ok=True)

    async def _serve(self) -> None:
        settings, gateways = self._layout.settings, self._layout.gateways
        await asyncio.gather(*(_awaiting(n, c.started()) for n, c in self._children.items()))
        rollout = roll_out(self._recipes, settings)
        await _awaiting("the recipes to be loaded by ray and triton", rollout)
        root = settings.s3_access_key.get_secret_value(), settings.s3_secret_key.get_secret_value()
        bucket, reader_key = settings.s3_bucket, self._layout.reader_key
        await asyncio.to_thread(admit_reader, settings.s3_url, *root, bucket, reader_key)
        log.info(
            "the archive is the S3 bucket %s at %s. To read it, the access key is `%s`, and "
            "the secret key is reader_secret_key in %s",
            *(bucket, settings.s3_url, READER, self._folder / SECRETS_FILE),
        )
        log.info("metrics are on %s", ", ".join(self._layout.monitors.values()))
        log.info("the console is at %s", self._layout.console)
        for address in gateways:
            self._announce(address)
        await asyncio.Event().wait()

    def _on_signal(self, serving: asyncio.Task[None]) -> None:
        if self._stopping:
            for child in self._children.values():
                child.kill()
        else:
            log.info("draining. A second signal stops everything at once")
            self._stopping = True
            serving.cancel()

    def _record(self) -> None:
        processes = [
            {
                "name": name,
                "role": name.partition("-")[0],
                "pid": child.pid,
                "address": child.server.url.rpartition("@")[2],  # without a password
                "monitor": self._layout.monitors.get(name),
            }
            for name, child in self._children.items()
        ]
        try:
            write(self._folder / STATE_FILE, {"pid": os.getpid(), "processes": processes})
        except OSError as error:  # a full disk must not keep a child from being started
            log.warning("%s", error)


async def _awaiting(what: str, step: Awaitable[None]) -> None:
    """Says what a slow start is waiting for."""
    notice = asyncio.get_running_loop().call_later(_SLOW_S, log.info, "still waiting for %s", what)
    try:
        await step
    finally:
        notice.cancel()


def _stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
