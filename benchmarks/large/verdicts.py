"""Many verdicts. The frames are tiny, and the model costs next to nothing."""

import json
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from pathlib import Path

from large.records import CANDIDATE, make_history, make_index, make_ledger
from large.timing import Rows, Server, Table, call, command, kept, scratch_in, serving
from linewarden.archive.ledger_file import LedgerFile
from linewarden.archive.lookup import find_verdict
from linewarden.archive.source import LEDGER_FILE, Archive
from linewarden.gateway.client import Client
from linewarden.gateway.server import CONSOLE_FOLDER

_LINE = "line-07"


def _recorded(count: int, folder: Path) -> Path:
    kept(data := folder / f"verdicts-{count}", partial(make_ledger, count))
    return data


def _ledger(count: int, folder: Path) -> Rows:
    data = _recorded(count, folder)
    with scratch_in(folder) as scratch:
        yield from _reading(data, scratch)
        export = partial(command, "archive", "export", data, "--out")
        one_line = "--line", _LINE
        yield "`archive export` of one line to Parquet", export(scratch / "a.parquet", *one_line)
        yield "`archive export` of the rejects' photos", export(scratch / "photos")
    yield "`replay` of the rejects", command("replay", data / "recipe", data)
    yield "`shadow report`", command("shadow", "report", data)


def _index(count: int, folder: Path) -> Rows:
    data, bucket = _recorded(count, folder), folder / f"bucket-{count}"
    yield "indexing, for each verdict", kept(bucket, partial(make_index, data))
    with scratch_in(folder) as scratch:
        yield from _reading(bucket, scratch)
    store, part_id = Archive.in_folder(bucket).store, _old_part(data)
    yield "looking a verdict up", call(lambda: find_verdict(store, _LINE, part_id, None))


def _reading(archive: Path, scratch: Path) -> Rows:
    export = partial(command, "archive", "export", archive, "--out", scratch / "a.csv")
    hour_ago = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    yield "`archive verify`", command("archive", "verify", archive)
    yield "`archive export` to CSV", export()
    yield "the same of the rejects", export("--outcome", "NOT_OK")
    yield "the same of one line's last hour", export("--line", _LINE, "--since", hour_ago)


def _console(count: int, folder: Path) -> Rows:
    data = _recorded(count, folder)
    yield "filing, for each verdict", kept(data / CONSOLE_FOLDER, partial(make_history, data))
    part_id = _old_part(data)
    with serving(data, data / "recipe") as server, Client(server.address, line=_LINE) as client:
        yield "`serve`, until it listens", server.cost()
        time.sleep(count / 200_000 + 1)  # for the console to read the reviews
        yield "`GetVerdict`", call(lambda: client.get_verdict(part_id))
        yield "`WatchVerdicts`, its first 500", call(lambda: [*islice(client.watch(), 500)])
        yield "`/metrics`", server.page("/metrics")
        yield from _pages(server, part_id)
        yield "`serve`, through all those calls", server.cost()


def _pages(server: Server, part_id: str) -> Rows:
    parts = partial(server.page, "/api/parts")
    early, late = (int(1e6 * (time.time() - 3600 * hours)) for hours in (20, 4))
    yield "the page's header", server.page("/api/status")
    yield "every line, over 24 hours", server.page("/api/lines", span="24h")
    yield "one line, over 24 hours", server.page("/api/lines", span="24h", line=_LINE)
    yield "the latest rejects, with counts", parts()
    yield "a page 20 hours down", parts(before=early)
    yield "16 hours, with counts", parts(start=early, end=late)
    yield "one lot", parts(show="all", tags='{"lot": "L000-07"}')
    yield "one defect in one shift", parts(defect="chip", tags='{"shift": "A"}')
    yield "two common tags", parts(show="all", tags='{"shift": "A", "mould": "1"}')
    yield "a piece of a part id, which reads every id", parts(show="all", text=part_id[4:12])

    part = f"/api/parts/{server.get('/api/parts', before=early).json()['parts'][0]['id']}"
    review = partial(server.console.post, f"{part}/reviews", json={"mark": "confirm"})
    yield "one part", server.page(part)
    yield "reviewing it", call(lambda: review().raise_for_status())
    yield "its reviews", server.page(f"{part}/reviews")

    check = json.dumps(server.get("/api/thresholds", line=_LINE).json()["checks"][0]["check"])
    yield "a check's scores", server.page("/api/thresholds", line=_LINE)
    yield "a trial threshold", server.page("/api/trial", line=_LINE, check=check, threshold=2.5)
    yield "the list of candidates", server.page("/api/rollout")
    yield "a shadow report", server.page(f"/api/shadow/{CANDIDATE}")


def _old_part(data: Path) -> str:
    return next(LedgerFile(data / LEDGER_FILE).rows(line=_LINE)).part_id


def _table(column: Callable[[int, Path], Rows], many: int) -> Table:
    return {f"{count:,} verdicts": partial(column, count) for count in (10_000, many)}


LEDGER, CONSOLE = _table(_ledger, 1_000_000), _table(_console, 1_000_000)
INDEX = _table(_index, 200_000)
