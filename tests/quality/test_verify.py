import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from linewarden.archive.archiver import archive_part
from linewarden.archive.layout import assign_location, write_part
from linewarden.archive.source import Archive
from linewarden.archive.upkeep import upkeep_jobs
from linewarden.quality.reviews import add_review
from linewarden.quality.selection import Selection
from linewarden.quality.verify import verify
from support.archives import DAY, Planted, Served
from support.parts import overruling, passed, rejected
from support.servers import running
from support.toy import bad_png, good_png
from support.waiting import eventually

TODAY, NEXT_WEEK = date(2027, 3, 6), date(2027, 3, 13)
RELEASED = Path(__file__).parent / "released"  # a ledger of format 1, and no checksum or receipt

BAD = [rejected(f"bad{day}", seconds=day * DAY) for day in range(3)]
LAST = BAD[-1][0].archive_location


def fill(site):
    for day, reject in enumerate(BAD):
        site.add(reject, (passed(f"good{day}", seconds=day * DAY, tags={"lot": "7"}), {}))
    for mark in ("confirm", "false_reject"):
        add_review(site.store, BAD[-1][0], mark, "ana")
    return site


@pytest.fixture
def served(tmp_path):
    return fill(Served(tmp_path))


@pytest.fixture
def planted(tmp_path):
    return fill(Planted(tmp_path))


@pytest.fixture(params=["served", "planted"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def released(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    return {"serve": Served(tmp_path / "serve"), "plant": Planted(tmp_path / "plant")}


def check(site, today=TODAY):
    faults = []
    archive = site if isinstance(site, Archive) else site.archive()
    return verify(archive, Selection(), faults.append, today), faults


def faults_in(site, today=TODAY):
    return "\n".join(check(site, today)[1])


def last(folder, pattern):
    return max(folder.rglob(pattern))


def edit(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def run_sql(site, sql):
    with closing(sqlite3.connect(site.folder / "ledger.sqlite")) as db, db:
        assert db.execute(sql).rowcount


def rewrite_index(path, column, values):
    table = pq.ParquetFile(path).read()
    place = table.schema.get_field_index(column)
    pq.write_table(table.set_column(place, column, pa.array(values)), path)


def do(jobs):
    for job in jobs:
        while job():
            pass


def test_a_whole_archive_has_no_fault(site):
    for today in (TODAY, NEXT_WEEK):
        tally, faults = check(site, today)

        assert faults == []
        assert (tally.verdicts, tally.parts, tally.frames, tally.reviews) == (6, 3, 3, 2)
        assert (tally.pending, tally.unchecked, tally.removed) == (0, 0, set())


HARMS = {
    "0-top.png was altered": lambda part, root: edit(part / "0-top.png", b"IDAT", b"IDAX"),
    "0-top.png is missing": lambda part, root: (part / "0-top.png").unlink(),
    f"{LAST} is missing": lambda part, root: shutil.rmtree(part),
    "verdict.json is missing": lambda part, root: (part / "verdict.json").unlink(),
    "verdict.json is damaged": lambda part, root: (part / "verdict.json").write_text("{"),
    "verdict.json was altered": lambda part, root: edit(part / "verdict.json", b"3.0", b"1.0"),
    "altered or moved": lambda part, root: shutil.copytree(part, f"{part}0"),
    ".json was altered": lambda part, root: edit(last(root / "reviews", "0002*"), b"ana", b"ben"),
    ".json is missing": lambda part, root: last(root / "reviews", "0002*").unlink(),
    "review of another": lambda part, root: shutil.copytree(
        folder := last(root / "reviews", "0002*").parent, f"{folder}0"
    ),
}


@pytest.mark.parametrize("fault", HARMS, ids=lambda fault: fault[-24:])
def test_harm_to_a_part_or_review_is_found_at_once(site, fault):
    HARMS[fault](site.root / LAST, site.root)

    assert fault in faults_in(site)


def test_receipts_find_harm_in_a_copy_that_has_no_ledger(served, tmp_path):
    copy = shutil.copytree(served.root, tmp_path / "copy")
    assert faults_in(Archive.in_folder(copy)) == ""

    shutil.rmtree(copy / BAD[0][0].archive_location)
    edit(copy / LAST / "verdict.json", b"scrap", b"rework")

    assert len(check(Archive.in_folder(copy))[1]) == 2


@pytest.mark.parametrize(
    ("sql", "fault"),
    [
        ("UPDATE verdicts SET outcome = 'OK' WHERE position = 1", "row 1 of the ledger"),
        ("UPDATE verdicts SET verdict = verdict || x'320141' WHERE position = 2", "row 2 of"),
        ("UPDATE verdicts SET verdict = x'ff' WHERE position = 2", "row 2 of"),
        ("UPDATE verdicts SET checksum = NULL WHERE position = 2", "row 2 of"),
        ("UPDATE verdicts SET overruled = 1 WHERE position = 1", "nothing overruled it"),
        ("DELETE FROM verdicts WHERE position = 2", "row 2 of the ledger is missing"),
        ("DELETE FROM verdicts WHERE position > 4", "rows 5 to 6 of the ledger are missing"),
    ],
)
def test_harm_to_the_ledger_is_found_whatever_comes_later(served, sql, fault):
    run_sql(served, sql)
    assert fault in faults_in(served)

    served.add((passed("later", seconds=2 * DAY), {}))
    assert fault in faults_in(served)


def test_a_ledger_that_is_gone_or_ruined_is_one_fault(served):
    ledger = served.folder / "ledger.sqlite"
    ledger.write_bytes(b"ruined" * 1000)
    assert check(served)[1] == [f"{ledger} cannot be read: file is not a database"]

    ledger.unlink()
    assert check(served)[1] == [f"{ledger} is missing"]


@pytest.mark.parametrize(
    ("pattern", "harm", "fault"),
    [
        ("*.parquet", lambda path: rewrite_index(path, "outcome", ["OK"] * 2), "was altered"),
        ("*.parquet", Path.unlink, "date=2027-03-06 is missing 2 of the verdicts"),
        ("*.bin", lambda path: path.write_bytes(bytes(40)), "was altered"),
        ("*.bin", Path.unlink, "line=filler is missing 2 of the verdicts"),
    ],
)
def test_harm_to_the_index_is_found(planted, pattern, harm, fault):
    harm(last(planted.root, pattern))

    assert fault in faults_in(planted, NEXT_WEEK if pattern == "*.bin" else TODAY)


def test_parts_on_their_way_are_no_fault(site):
    waiting, half_written = (rejected(name, seconds=2 * DAY) for name in ("waiting", "half"))
    site.add(waiting, half_written, archived=False)
    site.store.put(f"{half_written[0].archive_location}/0-top.png", b"")

    tally, faults = check(site)

    assert (faults, tally.pending) == ([], 2)


def test_a_plant_has_until_the_day_after_tomorrow_for_its_parts_and_rows(planted):
    planted.add(rejected("unindexed", seconds=2 * DAY), indexed=False)
    planted.add(rejected("spooled", seconds=2 * DAY), archived=False)

    assert check(planted, date(2027, 3, 7))[1] == []
    assert len(check(planted, date(2027, 3, 8))[1]) == 2


@pytest.mark.parametrize("archived", [True, False])
def test_an_overruled_verdict_is_no_fault(site, archived):
    sample, frames = rejected("sample", seconds=2 * DAY)
    sample.outcome = passed().outcome
    assign_location(sample, frames)
    site.add((sample, frames))
    rejects = [overruling(sample), overruling(BAD[-1][0])]
    assign_location(rejects[0], frames)

    site.add(*((reject, frames) for reject in rejects), archived=archived)

    assert faults_in(site, NEXT_WEEK if archived else TODAY) == ""


def test_a_sample_that_was_overruled_before_it_was_indexed_is_no_fault(planted):
    sample = passed("sample")
    assign_location(sample, {})
    write_part(planted.store, sample, {})
    reject = overruling(sample)
    assign_location(reject, {})
    planted.add((reject, {}))

    assert faults_in(planted, NEXT_WEEK) == ""


def test_retention_and_merging_are_no_fault_at_any_step(planted):
    planted.add(rejected("more", seconds=DAY))
    for job in upkeep_jobs(planted.store, TODAY, 1):
        do([job])
        assert faults_in(planted, NEXT_WEEK) == ""
    archive_part(planted.store, *BAD[0])  # late, from a spool

    tally, faults = check(planted, NEXT_WEEK)
    assert (faults, tally.verdicts, tally.parts) == ([], 5, 3)


def test_the_oldest_days_of_serve_may_be_cleared_away_and_no_others(served):
    def clear(day):
        for folder in list(served.root.glob(f"*/v1/line=*/date=2027-03-0{day}")):
            shutil.rmtree(folder)

    clear(5)
    assert "bad1" in faults_in(served)

    clear(4)
    tally, faults = check(served)
    assert (faults, tally.removed) == ([], {date(2027, 3, 4), date(2027, 3, 5)})

    clear(6)
    assert "bad2" in faults_in(served)


def test_the_loss_of_every_reject_is_found_however_old_they_are(site):
    shutil.rmtree(site.root / "rejects")

    assert check(site, NEXT_WEEK)[1] == [f"{v.archive_location} is missing" for v, _ in BAD]


def test_an_archiver_that_knows_fewer_fields_than_the_gateway_is_no_fault(planted):
    known, frames = rejected("upgrade", seconds=2 * DAY)
    whole, _ = rejected("upgrade", seconds=2 * DAY, traceparent="00-1-2-01")
    whole.views[0].brightness, whole.views[0].sharpness = 90, 4
    write_part(planted.store, known, frames)
    planted.add((whole, frames), archived=False)

    assert faults_in(planted, NEXT_WEEK) == ""


@pytest.mark.parametrize("size", ["serve", "plant"])
def test_what_the_last_release_stored_is_whole_and_can_be_added_to(released, size):
    site = released[size]
    tally, faults = check(site, NEXT_WEEK)
    assert (faults, tally.verdicts, tally.unchecked, tally.frames) == ([], 6, 6, 3)

    site.add(rejected("new", seconds=2 * DAY))
    do(upkeep_jobs(site.store, NEXT_WEEK, None))

    tally, faults = check(site, NEXT_WEEK)
    assert (faults, tally.verdicts, tally.frames) == ([], 7, 4)


@pytest.mark.parametrize("size", ["serve", "plant"])
def test_harm_to_what_the_last_release_stored_is_found_by_its_record(released, size):
    site = released[size]
    shutil.rmtree(site.root / BAD[1][0].archive_location)
    file = site.root / LAST / "verdict.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"tags": {"lot": "8"}}))
    if size == "serve":
        run_sql(site, "UPDATE verdicts SET part_id = 'other' WHERE position = 2")
    else:
        rewrite_index(min(site.root.rglob("*.parquet")), "outcome", ["OK"] * 2)

    faults = faults_in(site, NEXT_WEEK)

    assert f"{BAD[1][0].archive_location} is missing" in faults
    assert "is not the verdict on record" in faults
    assert ("row 2 of the ledger" if size == "serve" else "does not agree") in faults


def test_the_retention_of_the_last_release_is_no_fault(released):
    site = released["plant"]
    for folder in list(site.root.glob("*/v1/*/date=2027-03-04")):
        shutil.rmtree(folder)

    tally, faults = check(site, NEXT_WEEK)

    assert (faults, tally.removed) == ([], {date(2027, 3, 4)})


def test_a_server_may_go_on_writing(recipe, stack, connect, tmp_path):
    client = connect(stack.enter_context(running([recipe], tmp_path, ok_sample=0.5)))
    with ThreadPoolExecutor(2) as pool:
        pictures = [good_png(), bad_png()] * 30
        sent = [pool.submit(client.inspect, each, str(n)) for n, each in enumerate(pictures)]

        def is_all_archived():
            done = all(future.done() for future in sent)
            tally, faults = check(Archive.in_folder(tmp_path), None)
            assert faults == []
            return done and not tally.pending and tally

        tally = eventually(is_all_archived)

    kept = sum(bool(future.result().archive_location) for future in sent)
    assert (tally.verdicts, tally.frames) == (60, kept)
