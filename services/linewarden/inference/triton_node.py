"""How the clients on one node share its Triton, when any of them may be killed.

A client claims each model and region that it uses by binding a name in Linux's abstract socket
namespace, where nothing listens. The kernel lets go when the process ends, and leaves no file.
Whatever Triton holds unclaimed, any client may remove.
"""

import errno
import mmap
import os
import re
import secrets
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from linewarden.inference.triton_client import LOAD_SECONDS, Client, Refused

MODEL_PREFIX = "linewarden-"
SHARED_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Region:
    """Memory that Triton reads a tile from. It never writes there, so a late call harms none."""

    name: str
    memory: mmap.mmap
    claim: socket.socket


class Node:
    def __init__(self, client: Client) -> None:
        self.client = client
        host, _, port = client.address.rpartition(":")
        self.has_triton = host in ("localhost", "[::1]") or host.startswith(("127.", "unix:"))
        self._scope = f"linewarden/{port}"
        self._region_prefix = f"linewarden-tiles-{port}-"

    def claim(self, name: str) -> socket.socket:
        """It lasts until it is closed."""
        return _bind(f"{self._scope}/{name}/{secrets.token_hex(8)}")

    @contextmanager
    def alone_with(self, model: str) -> Iterator[None]:
        """No other client loads or unloads the model meanwhile."""
        deadline = time.monotonic() + LOAD_SECONDS
        while not (lock := self._lock(model)):
            if time.monotonic() > deadline:
                raise OSError(f"another client of Triton is stuck loading {model}")
            self.client.require_live()  # gives up when Triton does
            time.sleep(0.05)
        with lock:
            yield

    def new_region(self, size: int) -> Region:
        name = self._region_prefix + secrets.token_hex(8)
        path, claim = SHARED_MEMORY / name, self.claim(name)
        try:
            path.touch(0o600, exist_ok=False)
            with path.open("r+b") as file:
                os.posix_fallocate(file.fileno(), 0, size)  # when full: an error now, not SIGBUS
                memory = mmap.mmap(file.fileno(), size)
            self.client.register(name, size)
        except OSError:
            claim.close()
            raise
        finally:
            path.unlink(missing_ok=True)  # both sides have it mapped
        return Region(name, memory, claim)

    def drop_unclaimed_regions(self) -> None:
        if not self.has_triton:
            return
        with suppress(Refused):  # it takes no shared memory, or a call still reads the region
            files = {path.name for path in SHARED_MEMORY.glob(f"{self._region_prefix}*")}
            for name in self._unclaimed(self._region_prefix, files | self.client.regions()):
                (SHARED_MEMORY / name).unlink(missing_ok=True)
                self.client.unregister(name)

    def drop_unclaimed_models(self, names: Iterable[str]) -> None:
        for name in self._unclaimed(MODEL_PREFIX, names):
            if lock := self._lock(name):
                with lock:
                    if self._unclaimed(MODEL_PREFIX, [name]):  # a claim may have come before it
                        self.client.unload(name)

    def _unclaimed(self, prefix: str, names: Iterable[str]) -> set[str]:
        sockets = Path("/proc/net/unix").read_text(errors="replace")
        claimed = re.findall(f"@{re.escape(self._scope)}/([^/\n]+)/", sockets)
        return {name for name in names if name.startswith(prefix)}.difference(claimed)

    def _lock(self, model: str) -> socket.socket | None:
        try:
            return _bind(f"{self._scope}/{model}")
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return None


def _bind(name: str) -> socket.socket:
    bound = socket.socket(socket.AF_UNIX)
    try:
        bound.bind(f"\0{name}")
    except OSError:
        bound.close()
        raise
    return bound
