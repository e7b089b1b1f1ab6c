"""What the console's history costs to fill and to search, in CPU time.

python benchmarks/console.py [--verdicts 1000000] [--folder FOLDER]
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from linewarden.access.callers import ANYONE
from linewarden.archive.archiver import Entry
from linewarden.archive.store import FolderStore
from linewarden.console.api import gallery, lines, part
from linewarden.console.api.calls import Call
from linewarden.console.follower import Follower
from linewarden.console.history import History
from linewarden.console.pictures import Pictures
from linewarden.console.sources import Recipes, Sources
from linewarden.contract.errors import InputError
from linewarden.contract.v1 import verdict_pb2 as v

LINES, LOT_PARTS, DAY_S = 20, 1000, 86_400
DEFECTS = "scratch", "chip", "crack", "stain", "dent"


def verdicts(count: int) -> Iterator[Entry]:
    """A day of 20 lines, with one view, three tags, random part ids and 3% of rejects."""
    rng, start = random.Random(0), time.time() - DAY_S
    for number in range(count):
        lot = f"L{number // (LINES * LOT_PARTS):03}-{number % LINES:02}"
        verdict = v.Verdict(
            line=f"line-{number % LINES:02}",
            part_id=f"{rng.getrandbits(64):016x}",
            outcome=v.OUTCOME_OK,
            reason="every check passed",
            recipe="bottle",
            recipe_version="3f9c0a51d2e47b68",
            tags={"lot": lot, "shift": "ABC"[3 * number // count], "mould": str(rng.randrange(2))},
            elapsed_ms=rng.lognormvariate(3, 0.25),
        )
        verdict.decide_time.FromMicroseconds(int(1e6 * (start + DAY_S * number / count)))
        view = verdict.views.add(name="top", frame={"sha256": "0" * 64}, timings={"checks_ms": 9})
        check = view.checks.add(name="surface", score=rng.lognormvariate(0, 0.2), threshold=1.456)
        if check.score > check.threshold:
            verdict.outcome, verdict.cause = v.OUTCOME_NOT_OK, v.CAUSE_DEFECT
            box = {"width": 9, "height": 9}
            check.findings.add(label=rng.choice(DEFECTS), disposition="scrap", box=box)
        view.outcome = check.outcome = verdict.outcome
        yield f"ledger-{number:015}", verdict


def no_recipe(version: str):
    raise InputError("the benchmark has none")


def measure(folder: Path, count: int) -> None:
    path, recipes = folder / "history.sqlite", Recipes(no_recipe)
    sources, history = Sources(None, FolderStore(folder), no_recipe), History(path)
    filed = int(history.note("cursor").removeprefix("ledger-") or -1) + 1
    made, making_s = islice(verdicts(count), filed, None), 0.0

    def feed(cursor: str, limit: int) -> list[Entry]:
        nonlocal making_s
        start = time.process_time()
        page = list(islice(made, limit))
        making_s += time.process_time() - start
        return page

    follower = Follower(feed, sources, history, recipes)
    if filed < count:
        start = time.process_time()
        while follower.follow():
            pass
        each_us = 1e6 * (time.process_time() - start - making_s) / (count - filed)
        print(f"filing: {each_us:.0f} us and {path.stat().st_size / count:.0f} bytes a verdict\n")

    call = Call(ANYONE, sources, history, recipes, follower, Pictures(sources, recipes))
    for name, ask in questions(call).items():
        times = []
        for _ in range(5):
            start = time.process_time()
            json.dumps(ask())
            times.append(1000 * (time.process_time() - start))
        print(f"| {name} | {statistics.median(times):.1f} |")


def questions(call: Call) -> dict[str, Callable[[], object]]:
    def parts(**fields) -> Callable[[], object]:
        return lambda: gallery.gallery(call, gallery.Gallery(**fields))

    hours_ago = [int(1e6 * (time.time() - 3600 * hours)) for hours in (20, 4)]
    (old,) = parts(before=hours_ago[0], limit=1)()["parts"]
    thresholds = gallery.Thresholds(line="line-07")
    check = json.dumps(gallery.thresholds(call, thresholds)["checks"][0]["check"])
    trial = gallery.Trial(line="line-07", check=check, threshold=1.2)
    return {
        "every line, over 24 hours": lambda: lines.lines(call, lines.Lines(span="24h")),
        "the latest rejects, with counts": parts(),
        "a page 20 hours down": parts(before=hours_ago[0]),
        "one lot": parts(show="all", tags='{"lot": "L001-07"}'),
        "one defect in one shift": parts(defect="chip", tags='{"shift": "A"}'),
        "two common tags": parts(show="all", tags='{"shift": "A", "mould": "1"}'),
        "16 hours, with counts": parts(start=hours_ago[0], end=hours_ago[1]),
        "a piece of a part id": parts(show="all", text=old["part_id"][4:12]),
        "one part": lambda: part.part(call, part.Part(part=old["id"])),
        "a check's scores on one line": lambda: gallery.thresholds(call, thresholds),
        "the parts that a threshold changes": lambda: gallery.trial(call, trial),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="keeps the history, and goes on with one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.folder or Path(scratch), options.verdicts)


if __name__ == "__main__":
    main()
