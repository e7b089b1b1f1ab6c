"""What a call or a whole command costs. Cost is CPU time, over all threads."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import TypeVar

from linewarden.inspector import Inspector

Work = Callable[[], object]
Name = TypeVar("Name")


@dataclass(frozen=True)
class Finished:
    seconds: float  # on the wall
    peak_gb: float
    output: str


def by_turns(contenders: Mapping[Name, Sequence[Work]], rounds: int) -> dict[Name, float]:
    """CPU ms for one work, in the median round. A busy spell of the machine slows all alike."""
    times: dict[Name, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, works in contenders.items():
            works[0]()  # fills the caches again
            start = time.process_time()
            for work in works:
                work()
            times[name].append(1000 * (time.process_time() - start) / len(works))
    return {name: median(each) for name, each in times.items()}


def cpu_ms(works: Sequence[Work], rounds: int = 3) -> float:
    return by_turns({"": works}, rounds)[""]


def inspections(recipe: Path, photos: Sequence[Path]) -> list[Work]:
    """Each from file to verdict."""
    inspector = Inspector(recipe)
    return [partial(inspector.inspect, photo) for photo in photos]


def linewarden(*arguments: object, worst_status: int = 0, **environment: str) -> Finished:
    """Run the command in a process of its own. `inspect` and `load` exit 1 with an answer."""
    argv = [sys.executable, "-m", "linewarden", *map(str, arguments)]
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(argv, stdout=output, stderr=errors, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if not 0 <= process.returncode <= worst_status or not (text := output.read()):
            raise RuntimeError(f"{' '.join(argv[2:])} failed:\n{errors.read()}")
    return Finished(seconds, usage.ru_maxrss * 1024 / 1e9, text)
