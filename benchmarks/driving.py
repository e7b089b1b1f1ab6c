"""Starting a server, sending it parts, and what they cost it. The client shares its cores."""

import itertools
import json
import os
import re
import secrets
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import grpc
import psutil
from timing import linewarden

from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import inspection_pb2 as pb
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.datasets import find_images
from linewarden.inspector import Inspector
from linewarden.parallel import cpu_count

Send = Callable[[int], list[Verdict]]
"""Has so many parts judged, as fast as it can. A folder's photos come round and round."""

IN_FLIGHT = 8 * cpu_count()
LINE_RATE, LINE_P99_MS = 20, 50

_SERVICE = "/linewarden.v1.InspectionService"
_ROLES = r"service gateway|preprocess|aggregator|archiver|redis|minio|triton"


@contextmanager
def started(*command: object, **environment: str) -> Iterator[tuple[str, int]]:
    """The address and process id of a Python program that takes --data and says where it listens.

    Its data lies under here, as /tmp may be no real disk.
    """
    with (
        tempfile.TemporaryDirectory(prefix="linewarden-data-", dir=".") as data,
        tempfile.NamedTemporaryFile() as log,
    ):
        argv, variables = (
            [sys.executable, *map(str, command), "--data", data],
            os.environ | environment,
        )
        with Popen(argv, env=variables, stdout=PIPE, stderr=log, text=True) as server:
            try:
                lines = (line for line in server.stdout or () if line.startswith("listening on "))
                if not (line := next(lines, "")):
                    raise RuntimeError(f"{' '.join(argv[1:])} did not start")
                yield line.split()[-1], server.pid
            except Exception as error:
                error.add_note(f"The server's log ends:\n{Path(log.name).read_text()[-3000:]}")
                raise
            finally:
                server.terminate()


def served(command: str, recipe: Path) -> AbstractContextManager[tuple[str, int]]:
    """`serve` or `up`, with every default but the address."""
    return started("-m", "linewarden", command, recipe, "--listen", "127.0.0.1:0")


def bare_loop(recipe: Path, folder: Path) -> Send:
    inspector, frames = Inspector(recipe), [as_frame(path) for path in find_images(folder)]
    return lambda parts: _on_threads(
        lambda number: inspector.inspect(frames[number % len(frames)]), parts, cpu_count()
    )


def calls(address: str, folder: Path) -> Send:
    """A call for each part."""
    inspect = grpc.insecure_channel(address).unary_unary(
        f"{_SERVICE}/Inspect", response_deserializer=pb.InspectResponse.FromString
    )
    views = [pb.InspectRequest(views=[{"frame": as_frame(p)}]) for p in find_images(folder)]
    request = _requests(views)
    return lambda parts: _on_threads(lambda n: inspect(request(n)).verdict, parts, IN_FLIGHT)


def stream(address: str, folder: Path) -> Send:
    """One stream for all parts, with as many in flight."""
    inspect = grpc.insecure_channel(address).stream_stream(
        f"{_SERVICE}/InspectViews", response_deserializer=pb.InspectViewsResponse.FromString
    )
    views = [pb.InspectViewsRequest(view={"frame": as_frame(p)}) for p in find_images(folder)]
    request = _requests(views)

    def send(parts: int) -> list[Verdict]:
        room, verdicts = threading.Semaphore(IN_FLIGHT), []
        for answer in inspect(request(number) for number in range(parts) if room.acquire()):
            verdicts.append(answer.verdict)
            room.release()
        return verdicts

    return send


def throughput(send: Send, parts: int, pid: int | None = None) -> dict[str, Any]:
    """With a server's `pid`, the cost is the server's, with what it does in the second after."""
    before, own, start = cpu_by_role(pid), time.process_time(), time.perf_counter()
    verdicts = send(parts)
    seconds, own = time.perf_counter() - start, time.process_time() - own
    figures = {
        "rate": parts / seconds,
        "cpu_ms": 1000 * own / parts,
        "outcomes": Counter(outcome_name(verdict.outcome) for verdict in verdicts),
    }
    if pid:
        time.sleep(1)
        (spent := cpu_by_role(pid)).subtract(before)
        roles = {role: 1000 * seconds / parts for role, seconds in spent.most_common()}
        figures |= {"client_ms": figures["cpu_ms"], "cpu_ms": sum(roles.values()), "roles": roles}
    return figures


def lines_held(address: str, folder: Path, first: int, parts: int) -> dict[str, Any]:
    """Add lines until the server falls behind, or take lines away until it keeps up."""
    steps = [_run_lines(address, folder, first, parts)]
    change = 1 if steps[0]["held"] else -1
    while steps[-1]["held"] == steps[0]["held"] and (lines := steps[-1]["lines"] + change):
        steps.append(_run_lines(address, folder, lines, parts))
    return {"held": max((s["lines"] for s in steps if s["held"]), default=0), "steps": steps}


def family(pid: int) -> list[psutil.Process]:
    return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]


def cpu_times(pid: int) -> dict[psutil.Process, float]:
    """Seconds, for a process and each one beneath it."""
    times = {}
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            times[process] = sum(process.cpu_times()[:4])  # with its children that have ended
    return times


def cpu_by_role(pid: int | None) -> Counter[str]:
    seconds = Counter[str]()
    for process, used in cpu_times(pid).items() if pid else ():
        seconds[role_of(process)] += used
    return seconds


def role_of(process: psutil.Process) -> str:
    with suppress(psutil.NoSuchProcess):
        if match := re.search(_ROLES, " ".join(process.cmdline()[:6])):
            return match[0].removeprefix("service ")
    return "Ray and up"


def _on_threads(judge: Callable[[int], Verdict], parts: int, threads: int) -> list[Verdict]:
    numbers = iter(range(parts))
    with ThreadPoolExecutor(threads) as pool:
        shares = pool.map(lambda _: list(map(judge, numbers)), range(threads))
        return list(itertools.chain(*shares))


def _requests(views: Sequence[Any]) -> Callable[[int], bytes]:
    """Each has a new part id. Messages merge when joined, so a frame is serialised only once."""
    bodies, line, ids = (
        [v.SerializeToString() for v in views],
        secrets.token_hex(4),
        itertools.count(),
    )

    def request(number: int) -> bytes:
        name = type(views[0])(line=line, part_id=str(next(ids)))
        return name.SerializeToString() + bodies[number % len(bodies)]

    return request


def _run_lines(address: str, folder: Path, lines: int, parts: int) -> dict[str, Any]:
    seconds = parts / (LINE_RATE * min(lines, 5))  # many lines run no shorter than five do
    pace = "--lines", lines, "--rate", LINE_RATE, "--seconds", seconds
    load = linewarden("load", folder, "--server", address, *pace, "--json", worst_status=1)
    report = json.loads(load.output)
    step = {key: report[key] for key in ("lines", "parts", "latency_ms", "outcomes")}
    step["missed"] = report["missed_deadlines"]  # late, turned away, or failed
    step["held"] = not step["missed"] and step["latency_ms"]["p99"] < LINE_P99_MS
    print(f"    {lines} lines: {step['latency_ms']}, {step['missed']} missed", flush=True)
    return step
