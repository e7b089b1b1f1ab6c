"""A real `linewarden up`, and its processes by role. Mark tests that use it `ray`."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from select import select
from tempfile import TemporaryFile

import psutil
import pytest

from linewarden.plant.launcher import sessions
from linewarden.plant.settings import PREFIX, Settings
from support.waiting import eventually

PATIENCE_S = 120

_COUNTERS = "IpOutNoRoutes", "Ip6OutNoRoutes", "UdpNoPorts", "Udp6NoPorts"

# How the command line of each of Ray's processes starts.
_INSIDE_RAY = {
    "gcs": "gcs_server",
    "raylet": "raylet",
    "controller": "ray::ServeController",
    "preprocess": "ray::ServeReplica:linewarden:preprocess",
    "aggregator": "ray::ServeReplica:linewarden:aggregator",
    "archiver": "ray::ServeReplica:linewarden:archiver",
}


def require_closed_network():
    """Ray may start only where there is nothing but loopback to reach."""
    if [name for _, name in socket.if_nameindex() if psutil.net_if_stats()[name].isup] != ["lo"]:
        pytest.fail("this starts Ray, so it needs a network of loopback alone: use `make test`")


def attempts():
    """To reach beyond a network of loopback alone, by any program, so far.

    The kernel counts each as a packet with no route. A question to a name server finds no port.
    """
    rows = [line.split() for line in Path("/proc/thread-self/net/snmp").read_text().splitlines()]
    counts = {
        names[0].rstrip(":") + name: value
        for names, values in zip(rows[::2], rows[1::2], strict=True)
        for name, value in zip(names, values, strict=True)
    }
    if (ipv6 := Path("/proc/thread-self/net/snmp6")).exists():
        counts |= dict(line.split() for line in ipv6.read_text().splitlines())
    return sum(int(counts.get(name, 0)) for name in _COUNTERS)


def in_session(session, role):
    """The processes that have one of Ray's roles, under the process that leads this session."""
    found = []
    for process in sessions.members(session):
        with suppress(psutil.NoSuchProcess, IndexError):
            if Path(process.cmdline()[0]).name.startswith(_INSIDE_RAY[role]):
                found.append(process)
    return found


class Up:
    """Roles: gateway, console, queue, ledger, minio, triton, ray, and those of _INSIDE_RAY."""

    def __init__(self, process, data, errors):
        self.process, self.folder, self._errors = process, Path(data) / "plant", errors
        self.addresses = []

    @property
    def address(self):
        return self.addresses[0]

    @property
    def console(self):
        return next(child["address"] for child in self.children() if child["role"] == "console")

    @property
    def monitors(self):
        return [child["monitor"] for child in self.children() if child["role"] == "gateway"]

    def wait_until_ready(self, gateways=1):
        assert select([self.process.stdout], [], [], PATIENCE_S)[0], self.errors()
        for _ in range(gateways):
            line = self.process.stdout.readline()
            assert line.startswith("listening on "), self.errors()
            self.addresses.append(line.split()[-1])

    def errors(self):
        """What it has written to standard error."""
        return os.pread(self._errors.fileno(), 2**20, 0).decode()

    def log(self, name):
        return (self.folder / "logs" / f"{name}.log").read_text(errors="replace")

    def children(self):
        """Each one's name, role, pid and address."""
        try:
            return json.loads((self.folder / "plant.json").read_text())["processes"]
        except FileNotFoundError:
            return []

    def find(self, role):
        """The role's living processes, as `psutil.Process`. None, while it is being restarted."""
        if role in _INSIDE_RAY:
            return [each for head in self.find("ray") for each in in_session(head.pid, role)]
        pids = [child["pid"] for child in self.children() if child["role"] == role]
        return [each for pid in pids for each in sessions.members(pid) if each.pid == pid]

    def everything(self):
        """Every living process but `up` itself, orphans included: all work in its folder."""
        return [
            process
            for process in psutil.process_iter(["cwd"])
            if Path(process.info["cwd"] or "/").is_relative_to(self.folder.resolve())
        ]

    def environment(self):
        """That of the `ray` service, with which another node or service can join."""
        return eventually(lambda: self.find("ray"))[0].environ()

    def settings(self):
        variables = self.environment()
        names = {name: PREFIX + name.upper() for name in Settings.model_fields}
        return Settings(**{name: variables[key] for name, key in names.items() if key in variables})

    def stop(self, number=signal.SIGINT):
        """Its exit code, once it has drained."""
        self.process.send_signal(number)
        return self.process.wait(PATIENCE_S)


@contextmanager
def starting(data, *arguments, environment=None):
    """An `up` that is not yet ready. It is killed at last, with all that it started."""
    require_closed_network()
    command = [sys.executable, "-m", "linewarden", "up", "--data", data, *arguments]
    with (
        TemporaryFile("ab+") as errors,
        subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        root = psutil.Process(process.pid)
        try:
            yield Up(process, data, errors)
        finally:
            family = [root, *root.children(recursive=True)] if root.is_running() else []
            with suppress(subprocess.TimeoutExpired):  # two signals: no drain, but it tidies up
                process.send_signal(signal.SIGTERM)
                process.send_signal(signal.SIGINT)
                process.wait(10)
            for each in family:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


@contextmanager
def running_up(data, *recipes, gateways=1, **options):
    """An `up` that judges parts by these recipe folders, on free ports. Options may follow them."""
    arguments = *recipes, "--listen", "127.0.0.1:0", "--gateways", gateways
    with starting(data, *arguments, **options) as up:
        up.wait_until_ready(gateways)
        yield up
