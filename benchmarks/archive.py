"""CPU time and peak memory of the archive's commands, on a day of verdicts and on ten such days.

python benchmarks/archive.py RECIPE PHOTO [--verdicts 20000]
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
from copy import copy
from pathlib import Path

from linewarden.archive.archiver import archive_part
from linewarden.archive.layout import assign_location, digest_frame
from linewarden.archive.store import FolderStore
from linewarden.archive.upkeep import index_verdicts
from linewarden.contract.frames import as_frame
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.inspector import Inspector

KEPT_EVERY = 200
DAYS = 10


async def build(folder: Path, recipe: Path, photo: Path, verdicts: int) -> None:
    """The same verdicts as `serve` keeps them, and as a copy of a plant's bucket."""
    frame = as_frame(photo)
    model = Inspector(recipe).inspect(frame)
    model.views[0].frame.CopyFrom(digest_frame(frame))
    frames = {model.views[0].name: frame}
    for days in (1, DAYS):
        served, bucket = folder / f"serve-{days}", FolderStore(folder / f"plant-{days}")
        served.mkdir()
        await (ledger := SqliteLedger(served / "ledger.sqlite")).open()
        for start in range(0, days * verdicts, KEPT_EVERY * 25):
            batch = [copy(model) for _ in range(KEPT_EVERY * 25)]
            for number, verdict in enumerate(batch, start):
                verdict.line, verdict.part_id = "filler", f"part-{number}"
                verdict.decide_time.FromSeconds(number * 86_400 // verdicts)
            for verdict in batch[::KEPT_EVERY]:
                assign_location(verdict, frames)
                for store in (bucket, FolderStore(served / "archive")):
                    archive_part(store, verdict, frames)
            await asyncio.gather(*(ledger.record(verdict, {}) for verdict in batch))
            index_verdicts(bucket, [(f"0-{n:09}", v) for n, v in enumerate(batch, start)])
        await ledger.close()


def measure(*arguments: object) -> str:
    command = [sys.executable, "-m", "linewarden", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--verdicts", type=int, default=20_000, help="a day")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if not os.fork():  # a child's peak memory starts at its parent's
            asyncio.run(build(folder, options.recipe, options.photo, options.verdicts))
            os._exit(0)
        assert os.wait()[1] == 0
        for name, size, command in [
            ("verify", "serve", "archive verify"),
            ("verify", "plant", "archive verify"),
            ("export to CSV", "serve", "archive export --out {}.csv"),
            ("export to CSV", "plant", "archive export --out {}.csv"),
            ("export of photos", "serve", "archive export --out {}-photos"),
            ("replay", "serve", f"replay {options.recipe}"),
        ]:
            archives = [folder / f"{size}-{days}" for days in (1, DAYS)]
            costs = [measure(*command.format(each).split(), each) for each in archives]
            print(f"| {name}, {size} | {' | '.join(costs)} |", flush=True)


if __name__ == "__main__":
    main()
