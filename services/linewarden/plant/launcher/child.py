"""One server or service, kept running."""

import asyncio
import logging
import os
import shutil
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.plant.launcher import sessions
from linewarden.plant.servers.server import Server

log = logging.getLogger(__name__)

LOG_BYTES = 8 * 2**20  # and as much again in the file before it

_STARTING_PROBE_S = 0.2
_LONGEST_PAUSE_S = 10.0  # between the starts of a child that keeps dying
_TAIL_LINES = 15


@dataclass(frozen=True)
class Patience:
    """In seconds."""

    start: float = 600  # a large ledger takes long to read
    probe: float = 5
    frozen: float = 30
    drain: float = 120


class Child:
    """Starts at once. It is started again whenever it dies or stays frozen, until it is stopped.

    `changed` is called whenever `pid` has changed.
    """

    def __init__(
        self, server: Server, logs: Path, changed: Callable[[], None], patience: Patience
    ) -> None:
        self.server, self.log = server, logs / f"{server.name}.log"
        self._changed, self._patience = changed, patience
        self._process: asyncio.subprocess.Process | None = None
        self._started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._stopping = asyncio.Event()
        self._keeper = asyncio.create_task(self._keep())

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def started(self) -> None:
        """Its first start gets no second chance: `InputError` quotes the log."""
        await asyncio.shield(self._started)

    async def stop(self) -> None:
        """Let it drain, and return once none of its processes is left."""
        self._stopping.set()
        await self._keeper

    def kill(self) -> None:
        """Cut a drain short."""
        self._stopping.set()
        if self._process:
            sessions.send(self._process.pid, signal.SIGKILL)

    async def _keep(self) -> None:
        name, pause = self.server.name, 0.0
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                fault = await self._run()
            except OSError as error:
                fault = f"could not be run: {error}"
            if self._stopping.is_set():
                return
            if not self._started.done():
                self._started.set_exception(InputError(f"{name} {fault}. {self._tail()}"))
                return
            log.warning("%s %s, and is being started again. Its log is %s", name, fault, self.log)
            if time.monotonic() - began > _LONGEST_PAUSE_S:
                pause = 0.0
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
            pause = min(2 * pause or 0.25, _LONGEST_PAUSE_S)

    async def _run(self) -> str:
        """One life of the process. Says how it ended."""
        self.server.sweep()
        process = self._process = await sessions.start(self.server, self.log)
        self._changed()
        frozen = asyncio.create_task(self._until_frozen())
        ends = [frozen, *map(asyncio.create_task, (process.wait(), self._stopping.wait()))]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if self._stopping.is_set():
                await self._drain(process)
            return frozen.result() if frozen.done() else _ending(process.returncode or 0)
        finally:
            for end in ends:
                end.cancel()
            await sessions.end(process.pid)
            self._process = None
            self._changed()
            self.server.sweep()

    async def _until_frozen(self) -> str:
        patience, began = self._patience, time.monotonic()
        while not await self._answers():
            if time.monotonic() - began > patience.start:
                return f"was not ready after {patience.start:g} s"
            await asyncio.sleep(_STARTING_PROBE_S)
        if self._started.done():
            log.info("%s is back after %.1f s", self.server.name, time.monotonic() - began)
        else:
            self._started.set_result(None)
        # Counted in probes, so that a pause of this process or of the machine condemns nobody.
        misses = 0
        while misses * patience.probe < patience.frozen:
            await asyncio.sleep(patience.probe)
            misses = 0 if await self._answers() else misses + 1
        return f"has not answered for {patience.frozen:g} s"

    async def _answers(self) -> bool:
        await asyncio.to_thread(self._trim_log)
        return await asyncio.to_thread(self.server.ready)

    async def _drain(self, process: asyncio.subprocess.Process) -> None:
        sessions.send(process.pid, signal.SIGCONT)
        try:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGTERM)
            await asyncio.wait_for(process.wait(), self._patience.drain)
        except TimeoutError:
            log.warning("%s did not stop, and is being killed", self.server.name)

    def _trim_log(self) -> None:
        """In place, since the child holds the file open. Nothing it writes ever waits for us."""
        with suppress(OSError):
            if self.log.stat().st_size > LOG_BYTES:
                try:
                    shutil.copyfile(self.log, f"{self.log}.1")
                finally:
                    os.truncate(self.log, 0)

    def _tail(self) -> str:
        try:
            lines = self.log.read_text(errors="replace").splitlines()
        except OSError:
            return ""
        return "\n".join([f"{self.log} ends:", *lines[-_TAIL_LINES:]])


def _ending(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
