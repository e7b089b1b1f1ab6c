"""The last 24 hours of 20 lines, made up, in a data folder of `serve` and as a plant's index."""

import asyncio
import random
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from copy import copy
from datetime import UTC, date
from itertools import islice
from pathlib import Path

from linewarden.archive.archiver import Entry
from linewarden.archive.layout import VERDICT_FILE, assign_location, digest_frame, write_part
from linewarden.archive.ledger_file import LedgerFile, row_checksum
from linewarden.archive.receipts import leave_receipt
from linewarden.archive.source import ARCHIVE_FOLDER, LEDGER_FILE
from linewarden.archive.store import FolderStore
from linewarden.archive.upkeep import index_verdicts, upkeep_jobs
from linewarden.console.follower import Follower
from linewarden.console.history import History
from linewarden.console.running import HISTORY_FILE
from linewarden.console.sources import DAY_S, Recipes, Sources
from linewarden.contract.frames import as_frame
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.contract.verdicts import outcome_name
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.inspector import Inspector
from linewarden.quality.reviews import add_review
from linewarden.quality.shadow_results import Batch, Comparison, Tally
from linewarden.recipe.load import load_recipe
from support.toy import bad_png, good_png, toy_recipe

CANDIDATE = "0123456789abcdef"

_LINES, _LOT_PARTS, _BATCH = 20, 1000, 1000
_REJECTED, _REVIEWED = 0.02, 0.1  # shares of all parts, and of the rejects
_DEFECTS = "scratch", "chip", "crack", "stain", "dent"


class _HastyStore(FolderStore):
    """Forces nothing to disk."""

    def put(self, key: str, data: bytes) -> None:
        (path := self.root / key).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def make_ledger(count: int, data: Path) -> None:
    """With the recipe, the archive of its rejects, their reviews, and a candidate's results."""
    store, inspector = _HastyStore(data / ARCHIVE_FOLDER), Inspector(toy_recipe(data / "recipe"))
    verdicts, position = _verdicts(count, inspector, store), 0
    asyncio.run(_create(SqliteLedger(data / LEDGER_FILE)))
    with closing(sqlite3.connect(data / LEDGER_FILE)) as db, db:
        db.execute("PRAGMA cache_size = -200000")
        while batch := list(islice(verdicts, _BATCH)):
            rows = (_row(at, verdict) for at, verdict in enumerate(batch, position + 1))
            db.executemany("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?)", rows)
            position += len(batch)
            _shadow(store, batch)
        db.execute("UPDATE ledger SET last = ?", (position,))


def make_index(data: Path, bucket: Path) -> str:
    """Beside links to all else that the archive has."""
    for folder in (data / ARCHIVE_FOLDER).iterdir():
        (bucket / folder.name).symlink_to(folder)
    store, entries, start = FolderStore(bucket), _entries(data, 15), time.process_time()
    while batch := list(islice(entries, 50 * _BATCH)):
        index_verdicts(store, batch)
    for job in upkeep_jobs(store, date.max, None):
        job()
    return _each(start, data)


def make_history(data: Path, folder: Path) -> str:
    """As the console catches up with the ledger."""
    recipe, entries, start = load_recipe(data / "recipe"), _entries(data, 0), time.process_time()

    async def no_ledger(*_: object) -> list[Entry]:
        return []

    sources = Sources(no_ledger, FolderStore(folder), lambda version: recipe)
    with closing(History(folder / HISTORY_FILE)) as history:
        recipes = Recipes(sources.recipe)
        follower = Follower(lambda _, limit: [*islice(entries, limit)], sources, history, recipes)
        while follower.follow():
            pass
    return _each(start, data)


def _verdicts(count: int, inspector: Inspector, store: FolderStore) -> Iterator[Verdict]:
    """With one view, three tags and random part ids. The rejects go into the store."""
    rng, start, frames = random.Random(0), time.time() - DAY_S, {"top": as_frame(bad_png())}
    good, bad = inspector.inspect(good_png()), inspector.inspect(frames)
    for model in (good, bad):
        model.views[0].frame.CopyFrom(digest_frame(frames["top"]))
    for number in range(count):
        rejected, line = rng.random() < _REJECTED, f"{number % _LINES:02}"
        verdict = Verdict()
        verdict.CopyFrom(bad if rejected else good)
        verdict.line, verdict.part_id = f"line-{line}", f"{rng.getrandbits(64):016x}"
        lot, shift = f"L{number // (_LINES * _LOT_PARTS):03}-{line}", "ABC"[3 * number // count]
        verdict.tags.update(lot=lot, shift=shift, mould=rng.choice("12"))
        verdict.decide_time.FromMicroseconds(int(1e6 * (start + DAY_S * number / count)))
        verdict.elapsed_ms = rng.lognormvariate(3, 0.25)
        check = verdict.views[0].checks[0]
        check.score *= rng.lognormvariate(0, 0.1)
        if rejected:
            check.findings[0].label = rng.choice(_DEFECTS)
            assign_location(verdict, frames)
            write_part(store, verdict, frames)
            location = verdict.archive_location
            leave_receipt(store, location, store.get(f"{location}/{VERDICT_FILE}"))
            if rng.random() < _REVIEWED:
                add_review(store, verdict, "confirm", "benchmark")
        yield verdict


def _shadow(store: FolderStore, verdicts: list[Verdict]) -> None:
    """The candidate passes one of these rejects, and agrees on the rest."""
    rejects = [each for each in verdicts if each.outcome != OUTCOME_OK]
    (passing := copy(rejects[0])).outcome = OUTCOME_OK
    pairs = zip(rejects, [passing, *rejects[1:]], strict=True)
    version, lines = rejects[0].recipe_version, Counter(each.line for each in verdicts)
    batch = Batch(
        candidate=CANDIDATE,
        time=verdicts[-1].decide_time.ToDatetime(UTC),
        tallies=tuple(
            Tally(line=line, active_version=version, seen=parts, compared=parts)
            for line, parts in lines.items()
        ),
        comparisons=tuple(Comparison.of(own, other, own.archive_location) for own, other in pairs),
    )
    store.put(batch.new_key(), batch.model_dump_json().encode())


async def _create(ledger: SqliteLedger) -> None:
    await ledger.open()
    await ledger.close()


def _row(position: int, verdict: Verdict) -> tuple[object, ...]:
    name, blob = (verdict.line, verdict.part_id, verdict.attempt), verdict.SerializeToString()
    said = outcome_name(verdict.outcome), verdict.decide_time.ToJsonString()
    return position, *name, *said, blob, row_checksum(position, blob)


def _entries(data: Path, digits: int) -> Iterator[Entry]:
    """A plant pads its cursors to so many digits."""
    with closing(sqlite3.connect(data / LEDGER_FILE)) as db:
        (ledger,) = db.execute("SELECT id FROM ledger").fetchone()
    rows = LedgerFile(data / LEDGER_FILE).rows()
    return ((f"{ledger}-{str(row.position).zfill(digits)}", row.verdict()) for row in rows)


def _each(start: float, data: Path) -> str:
    count, _ = LedgerFile(data / LEDGER_FILE).extent()
    return f"{1000 * (time.process_time() - start) / count:.2f} ms of CPU"
