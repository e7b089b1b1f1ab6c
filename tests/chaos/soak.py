"""`make soak`: run a plant for 20 minutes, and fail if the memory of any process grows."""

import argparse
import re
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Lock

import psutil

from chaos.checker import CALM_SHARE, is_deserved
from chaos.mes import LINES, sending
from chaos.parts import DEADLINE_S, make_recipe
from chaos.plant import running_plant
from linewarden.gateway.admin import RecipeAdmin
from support.toy import toy_files

SETTINGS = {"ledger_hours": 1 / 60, "index_seconds": 10}
WARM_UP = 0.25  # of the run
ALLOWED_MIB, ALLOWED_SHARE = 2, 0.02  # together

_SAMPLE_S = 2
_SAMPLES_PER_CHANGEOVER = 5


@dataclass(frozen=True)
class Trend:
    """The median MiB in each third of the time after warm-up. Medians ignore collectors' cycles."""

    early: float
    middle: float
    late: float

    @classmethod
    def of(cls, samples):
        warm = samples[round(WARM_UP * len(samples)) :]
        third = len(warm) // 3
        return cls(median(warm[:third]), median(warm[third:-third]), median(warm[-third:]))

    @property
    def allowed(self):
        return ALLOWED_MIB + ALLOWED_SHARE * self.early

    @property
    def grows(self):
        return self.late - self.early > self.allowed


def soak(plant, folder, minutes, rate):
    """Prints what it saw, and returns what is wrong."""
    samples, judged, lock = [], Counter(), Lock()

    def log(call):
        with lock:
            judged[is_deserved(call)] += call.fresh

    before, end = _owners(plant.up), time.monotonic() + 60 * minutes
    with (
        sending(plant.up.addresses, rate, DEADLINE_S + 1, log) as mes,
        RecipeAdmin(plant.up.address) as admin,
    ):
        for changeovers, line in zip(count(1), cycle(LINES)):
            _change_over(admin, folder, line, changeovers)
            for _ in range(_SAMPLES_PER_CHANGEOVER):
                time.sleep(_SAMPLE_S)
                samples.append(_sample(plant))
            if time.monotonic() > end:
                break
    kept, after = plant.ledger.xlen("ledger:verdicts"), _owners(plant.up)
    print(f"{mes.parts} parts, {changeovers} changeovers, {kept} verdicts left in the ledger")
    print(f"{judged[True]} of {judged.total()} first calls were judged rightly\n")

    faults = [f"{name} grows" for name, trend in _tabulate(samples).items() if trend.grows]
    faults += [f"{name} was restarted" for pid, name in before.items() if pid not in after]
    if judged[True] < CALM_SHARE * judged.total():
        faults.append("too few parts were judged")
    if kept > mes.parts / 2:
        faults.append("the ledger's retention did not bite")
    return faults


def _change_over(admin, folder, line, number):
    """To a version and a model that the plant has never seen. Every fifth is rolled back."""
    files = toy_files(gain=10 / 255 * (1 + number * 1e-6))
    recipe = make_recipe(folder / f"version-{number}", LINES[line][0], files)
    admin.activate(admin.push(recipe.folder), line)
    if number % 5 == 0:
        admin.roll_back(line)


def _owners(up):
    """The names of the processes that should last, by pid."""
    names = {up.process.pid: "up"} | {child["pid"]: child["name"] for child in up.children()}
    for role in ("gcs", "raylet", "controller", "preprocess", "aggregator", "archiver"):
        names |= {process.pid: role for process in up.find(role)}
    return names


def _sample(plant):
    """MiB by name. Processes that come and go, such as Triton's for each model, are summed."""
    names, sample = _owners(plant.up), defaultdict(float)
    root = psutil.Process(plant.up.process.pid)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            name = names.get(process.pid) or f"children of {names.get(process.ppid(), 'others')}"
            sample[name] += _resident_mib(process.pid)
    for name, redis in (("queue", plant.queue), ("ledger", plant.ledger)):
        sample[f"{name}'s used_memory"] = redis.info("memory")["used_memory"] / 2**20
    return sample


def _resident_mib(pid):
    """Heap, shared memory and swap. Pages of files are the kernel's to drop."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", status))) / 1024


def _tabulate(samples):
    names = sorted({name for sample in samples for name in sample})
    trends = {name: Trend.of([sample[name] for sample in samples]) for name in names}
    titles = "early", "middle", "late", "growth", "allowed"
    print(f"{'MiB':24}", *(f"{title:>8}" for title in titles))
    for name, trend in trends.items():
        figures = trend.early, trend.middle, trend.late, trend.late - trend.early, trend.allowed
        print(f"{name:24}", *(f"{figure:8.1f}" for figure in figures))
    return trends


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=float, default=20, help="parts a second, over all lines")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, running_plant(Path(scratch), **SETTINGS) as plant:
        faults = soak(plant, Path(scratch), options.minutes, options.rate)
        print("", *faults or ["passed"], sep="\n", flush=True)  # removing the bucket takes a while
    sys.exit(1 if faults else 0)


if __name__ == "__main__":
    main()
