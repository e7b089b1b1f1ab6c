"""What a command or a call costs, in the words of a table's cell."""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import httpx

Rows: TypeAlias = Iterator[tuple[str, str]]
Table: TypeAlias = dict[str, Callable[[Path], Rows]]
"""By heading, what measures each column, given the folder of inputs."""

PATIENCE_S = 600

# A child's peak memory starts at its parent's, so a small process stands between.
_STOPWATCH = """
import os, sys
to_nowhere = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=to_nowhere)
_, status, used = os.wait4(child, 0)
print(os.waitstatus_to_exitcode(status), used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def python(*arguments: object) -> str:
    """A whole process's CPU time and peak memory. It may exit with 1, as a reject makes it."""
    line = [sys.executable, "-S", "-c", _STOPWATCH, sys.executable, *map(str, arguments)]
    ran = subprocess.run(line, capture_output=True, text=True, check=True)
    code, seconds, kib = ran.stdout.split()
    assert code in ("0", "1") and "Traceback" not in ran.stderr, (arguments, ran.stderr)
    return _cost(float(seconds), int(kib))


def command(*arguments: object) -> str:
    return python("-m", "linewarden", *arguments)


def call(work: Callable[[], object], times: int = 5) -> str:
    """The median wait for an answer."""
    waits = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        waits.append(1000 * (time.perf_counter() - start))
    ms = statistics.median(waits)
    return f"{ms:.1f} ms" if ms < 10 else f"{ms:,.0f} ms"


def kept(path: Path, make: Callable[[Path], str | None]) -> str:
    """Make a folder of inputs once. What `make` says of its cost is kept with it."""
    done = path.with_name(f"{path.name}.done")
    if not done.exists():
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        done.write_text(make(path) or "")
    return done.read_text()


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        yield Path(scratch)


@dataclass(frozen=True)
class Server:
    pid: int
    address: str
    console: httpx.Client

    def get(self, path: str, **query: Any) -> httpx.Response:
        return self.console.get(path, params=query).raise_for_status()

    def page(self, path: str, **query: Any) -> str:
        return call(lambda: self.get(path, **query))

    def cost(self) -> str:
        """Since it started."""
        process = Path("/proc", str(self.pid))
        ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        kib = (process / "status").read_text().split("VmHWM:")[1].split()[0]
        return _cost(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(kib))


@contextmanager
def serving(data: Path, *recipes: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        console = f"127.0.0.1:{probe.getsockname()[1]}"
    options = "--data", data, "--listen", "127.0.0.1:0", "--console", console, "--ok-sample", "0"
    line: list[str | Path] = [sys.executable, "-m", "linewarden", "serve", *recipes, *options]
    with (
        subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process,
        httpx.Client(base_url=f"http://{console}", timeout=PATIENCE_S, trust_env=False) as http,
    ):
        try:
            announced = process.stdout.readline().decode() if process.stdout else ""
            assert announced.startswith("listening on 127.0.0.1:"), "`serve` did not start"
            yield Server(process.pid, announced.split()[-1], http)
        finally:
            process.terminate()


def _cost(seconds: float, kib: int) -> str:
    return f"{seconds:.1f} s, {kib * 1024 / 1e6:,.0f} MB"
