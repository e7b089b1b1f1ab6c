"""Servers for tests: in this process, where faults can be injected, or a real `serve`."""

import asyncio
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import grpc
import pytest

from linewarden.archive.layout import read_part
from linewarden.archive.store import FolderStore
from linewarden.gateway.server import serving
from linewarden.inspector import Inspector
from support.waiting import eventually

PATIENCE_S = 30


def running(recipes, data, **options):
    """The embedded server, on a thread of its own. Yields the address."""
    return on_own_loop(serving(recipes, data, **options))


@contextmanager
def on_own_loop(server):
    """Enters an async context manager on a new thread, and fails if its loop saw an error."""
    loop, errors = asyncio.new_event_loop(), []
    loop.set_exception_handler(lambda _, context: errors.append(context))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        entered = asyncio.run_coroutine_threadsafe(server.__aenter__(), loop).result()
        try:
            yield entered
        finally:
            asyncio.run_coroutine_threadsafe(server.__aexit__(None, None, None), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
    assert not errors


def serve_command(*arguments):
    return [sys.executable, "-m", "linewarden", "serve", *map(str, arguments)]


@contextmanager
def serve_process(recipe, data):
    """Yields a real `linewarden serve` and its address. It is killed at the end."""
    command = serve_command(recipe.folder, "--data", data, "--listen", "127.0.0.1:0")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            line = process.stdout.readline().decode()
            assert line.startswith("listening on "), process.stderr.read().decode()
            yield process, line.split()[-1]
        finally:
            process.kill()


class Gate:
    """Stops whichever threads pass through it, for as long as it is shut."""

    def __init__(self):
        self._open = threading.Event()
        self._open.set()
        self.passes = 0

    def __call__(self):
        self.passes += 1
        self._open.wait()

    def before(self, function):
        def gated(*arguments):
            self()
            return function(*arguments)

        return gated

    @contextmanager
    def shut(self):
        self.passes = 0
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()


def gated_inspector(recipe):
    """An inspector, and the gate that its workers pass for each view."""
    inspector, gate = Inspector(recipe), Gate()
    inspector.examine = gate.before(inspector.examine)
    return inspector, gate


@contextmanager
def ledger_locked(data):
    """Hold the write lock, as a careless query tool would."""
    with closing(sqlite3.connect(data / "ledger.sqlite", PATIENCE_S, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


def query(data, sql):
    with closing(sqlite3.connect(data / "ledger.sqlite")) as db:
        return db.execute(sql).fetchall()


def archived(data, verdict):
    """A reject's verdict and frames, as soon as the archive has them."""
    eventually((data / "archive" / verdict.archive_location / "verdict.json").exists)
    return read_part(FolderStore(data / "archive"), verdict.archive_location)


@contextmanager
def refused(code, reason=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code() == code
    assert reason in caught.value.details()
