"""The real Redis, MinIO and Triton, on free loopback ports, for tests to use and to break."""

import os
import secrets
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from linewarden.plant.servers.minio import minio_server
from linewarden.plant.servers.redis import ledger_server, queue_server
from linewarden.plant.servers.triton import triton_server
from linewarden.plant.settings import Settings

ACCESS_KEY = "linewarden"
SECRET = secrets.token_hex(16)
START_SECONDS = 120


class Running:
    """A server's process group. As a context manager, it is started and at last killed."""

    def __init__(self, server):
        self.server, self.url, self.process = server, server.url, None
        self.log = server.folder / f"{server.name}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Always on the same port and folder. Returns once it is ready."""
        server = self.server
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                server.argv,
                env=server.environment,
                cwd=server.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        deadline = time.monotonic() + START_SECONDS
        while not server.ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{server.name} did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.05)

    def kill(self):
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            self.server.sweep()

    def restart(self):
        self.kill()
        self.start()

    @contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        os.killpg(self.process.pid, signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        try:
            yield
        finally:
            os.killpg(self.process.pid, signal.SIGCONT)


def free_port():
    """Below the ports that the kernel lends, one of which it might take during a restart."""
    lowest_lent = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    while True:
        port = lowest_lent - 1 - secrets.randbelow(min(10_000, lowest_lent - 1024))
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def run_queue(folder, **options):
    return Running(queue_server(folder, free_port(), SECRET, **options))


def run_ledger(folder):
    return Running(ledger_server(folder, free_port(), SECRET))


def run_minio(folder):
    return Running(minio_server(folder, free_port(), ACCESS_KEY, SECRET))


def run_triton(folder, **options):
    return Running(triton_server(folder, free_port(), **options))


@pytest.fixture
def real_queue(tmp_path_factory):
    with run_queue(tmp_path_factory.mktemp("queue")) as running:
        yield running


@pytest.fixture
def real_ledger(tmp_path_factory):
    with run_ledger(tmp_path_factory.mktemp("ledger")) as running:
        yield running


@pytest.fixture(scope="session")
def real_minio(tmp_path_factory):
    """Shared by all tests: take a bucket of your own, and leave it running."""
    with run_minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="session")
def real_triton(tmp_path_factory):
    """Shared by all tests: leave it running."""
    with run_triton(tmp_path_factory.mktemp("triton")) as running:
        yield running


@pytest.fixture
def real_settings(real_queue, real_ledger, real_minio, tmp_path):
    """Empty Redis servers, and the name of a bucket that is not yet made. No Triton."""
    return Settings(
        queue_url=real_queue.url,
        ledger_url=real_ledger.url,
        s3_url=real_minio.url,
        s3_access_key=ACCESS_KEY,
        s3_secret_key=SECRET,
        s3_bucket=f"test-{secrets.token_hex(6)}",
        folder=tmp_path / "plant",
    )
