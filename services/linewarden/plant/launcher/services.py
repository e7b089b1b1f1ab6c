"""Each service in a process of its own, configured by the environment.

Each prints one line when it is ready, and drains on a first stop signal.
"""

import asyncio
import os
import re
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path

import uvloop
from pydantic import SecretStr

from linewarden.gateway.chores import persist
from linewarden.gateway.memory import settle_in
from linewarden.observe.logs import start_logging
from linewarden.observe.traces import start_tracing
from linewarden.plant.replica import Replica
from linewarden.plant.settings import BucketSettings, Settings, Variables

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def run_service(name: str) -> None:
    start_logging(name)
    if name == "gateway":
        from linewarden.plant import gateway

        start_tracing(name)
        uvloop.run(_listen(gateway.serving(Settings.read())))
    elif name == "console":
        from linewarden.plant import console

        uvloop.run(_listen(console.serving(Settings.read())))
    elif name == "ray":
        _ray(Settings.read())
    elif name == "triton":
        _triton(_TritonSettings.read())
    elif name == "reader":
        uvloop.run(_reader(_ReaderSettings.read()))
    else:
        start_tracing(name)
        uvloop.run(_stage(name, Settings.read()))


async def _listen(serving: AbstractAsyncContextManager[str]) -> None:
    stop = asyncio.Event()
    async with serving as address:
        settle_in()
        _announce(f"listening on {address}", _from_signal(stop.set))
        await stop.wait()


async def _stage(name: str, settings: Settings) -> None:
    replica = Replica(name, settings)
    await replica.ready()
    settle_in()
    _announce(f"{name} is ready", _from_signal(replica.drain))
    await replica.task


def _ray(settings: Settings) -> None:
    from linewarden.plant.launcher.ray_head import running
    from linewarden.plant.sizing import Sizing

    stop = threading.Event()
    with running(settings.folder / "ray", Sizing.read()) as address:
        _announce(f"ray is ready on {address}", stop.set)
        while not stop.wait(1):  # another of Ray's threads may be the one that gets the signal
            pass


class _TritonSettings(Variables):
    """Triton is given no secret."""

    folder: Path = Settings.model_fields["folder"].default
    triton_address: str = Settings.model_fields["triton_address"].default


def _triton(settings: _TritonSettings) -> None:
    from linewarden.gateway.claims import parse_loopback
    from linewarden.plant.servers.triton import triton_server

    on_socket = re.fullmatch(r"(unix:/.+):([0-9]{1,9})", settings.triton_address)
    host, port = on_socket.groups() if on_socket else parse_loopback(settings.triton_address)
    server = triton_server(settings.folder / "triton", int(port), host=host)
    server.sweep()
    os.chdir(server.folder)
    os.execve(server.argv[0], server.argv, server.environment)


class _ReaderSettings(BucketSettings):
    reader_secret_key: SecretStr


async def _reader(settings: _ReaderSettings) -> None:
    from linewarden.plant.servers.reader import READER, admit_reader

    root = settings.s3_access_key.get_secret_value(), settings.s3_secret_key.get_secret_value()
    bucket, key = settings.s3_bucket, settings.reader_secret_key.get_secret_value()
    admit = partial(asyncio.to_thread, admit_reader, settings.s3_url, *root, bucket, key)
    await persist(admit, "reaching MinIO")
    print(f"the access key `{READER}` may read the bucket {bucket}", flush=True)


def _from_signal(call: Callable[[], None]) -> Callable[[], object]:
    loop = asyncio.get_running_loop()
    return lambda: loop.call_soon_threadsafe(call)


def _announce(line: str, drain: Callable[[], object]) -> None:
    """Before this, and after a first signal, a signal ends the process at once."""

    def on_signal(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        drain()

    for number in STOP_SIGNALS:
        signal.signal(number, on_signal)
    print(line, flush=True)
