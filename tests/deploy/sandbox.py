"""Processes confined as containers are, by bubblewrap, since no container engine is needed for it.

Each has a read-only root, mounts at their real paths, its own processes, user 10001 and no
capabilities. This machine's /usr and Python stand in for the base image. All share one network.
"""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from deploy.tools import output, program
from support.up import require_closed_network
from support.waiting import eventually

BASE_PATH = "/base/bin:/usr/bin:/bin"
START_S = 300

_CLONE_NEWNET = 0x40000000


def base_system():
    """The arguments that come after a root, and give it the base image."""
    arguments = ["--unshare-user", "--uid", "10001", "--gid", "10001", "--cap-drop", "ALL"]
    arguments += ["--unshare-pid", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"]
    arguments += ["--symlink", Path(sys.executable).resolve(), "/base/bin/python"]
    for path in ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys", sys.base_prefix):
        arguments += ["--ro-bind-try", path, path]
    return arguments


@contextmanager
def own_network():
    """Moves this thread, and what it starts, to a new network of loopback alone, ports all free."""
    require_closed_network()
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as before:
        assert libc.unshare(_CLONE_NEWNET) == 0
        try:
            output("ip", "link", "set", "lo", "up")
            yield
        finally:
            assert libc.setns(before.fileno(), _CLONE_NEWNET) == 0


@dataclass(frozen=True)
class Image:
    root: Path
    environment: dict[str, str]
    workdir: str


@dataclass
class Container:
    image: Image
    folder: Path  # for its log and its /etc
    argv: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    mounts: list[tuple[Path, str, bool]] = field(default_factory=list)  # from, to, and if writable
    hostname: str = "container"
    hosts: dict[str, str] = field(default_factory=dict)  # addresses by name
    options: list[str] = field(default_factory=list)  # of bubblewrap's
    process: subprocess.Popen | None = None

    def start(self):
        command = self._command(self.argv)
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command, env=self._environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        return self

    def execute(self, *argv, stdin=b"", **environment):
        """Another command, with the same mounts and environment. Its output, or `Failed`."""
        variables = self._environment() | environment
        return output(*self._command(argv), stdin=stdin, env=variables, timeout=START_S)

    def wait_until(self, probe):
        def passes():
            assert self.process.poll() is None, self.log()
            return probe()

        try:
            eventually(passes, START_S, pause=0.5)
        except AssertionError as error:
            raise AssertionError(f"{self.hostname} did not start:\n{self.log()}") from error

    def finish(self):
        assert self.process.wait(START_S) == 0, self.log()

    def main(self):
        """The process that its command became. Without an init, that is process 1."""
        (first,) = psutil.Process(self.process.pid).children()
        return first if "--as-pid-1" in self.options else first.children()[0]

    def stop(self):
        """As an engine does. Its exit code."""
        self.main().send_signal(signal.SIGTERM)
        return self.process.wait(START_S)

    def kill(self):
        if self.process and self.process.poll() is None:
            family = psutil.Process(self.process.pid).children()
            self.process.kill()
            self.process.wait()
            psutil.wait_procs(family, 10)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")[-20_000:]

    def _environment(self):
        # gRPC's own resolver would ask a name server even for a name that is in /etc/hosts.
        return {"GRPC_DNS_RESOLVER": "native"} | self.image.environment | self.environment

    def _command(self, argv):
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (hosts := self.folder / "hosts").exists():
            names = {"localhost": "127.0.0.1", self.hostname: "127.0.0.1"} | self.hosts
            hosts.write_text("".join(f"{address} {name}\n" for name, address in names.items()))
            (self.folder / "nsswitch.conf").write_text("hosts: files dns\n")
        arguments = [*base_system(), "--unshare-uts", "--hostname", self.hostname, "--dir", "/tmp"]
        for name in ("hosts", "nsswitch.conf"):
            arguments += ["--ro-bind", self.folder / name, f"/etc/{name}"]
        for name in ("opt/linewarden", "data", "secrets"):
            arguments += ["--ro-bind", self.image.root / name, f"/{name}"]
        for source, target, writable in sorted(self.mounts, key=lambda mount: mount[1]):
            arguments += ["--bind" if writable else "--ro-bind", source, target]
        arguments += ["--remount-ro", "/", "--chdir", self.image.workdir, *self.options]
        return [program("bwrap"), *map(os.fspath, (*arguments, "--", *argv))]
