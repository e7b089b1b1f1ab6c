import re
import tempfile
from datetime import date
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linewarden.archive import index, runs
from linewarden.archive.archiver import archive_part
from linewarden.archive.history import indexed_day
from linewarden.archive.layout import (
    INDEX,
    LOOKUP,
    assign_location,
    checksum,
    list_days,
    write_part,
)
from linewarden.archive.lookup import RECORDS, find_verdict
from linewarden.archive.store import FolderStore
from linewarden.archive.upkeep import index_verdicts, upkeep_jobs
from linewarden.contract.verdicts import to_json
from linewarden.quality.reviews import add_review
from support.parts import NOON, bucket, index_rows, overruling, passed, rejected

DAY = 86_400


def indexed_verdicts(store):
    return (entry for day in list_days(store, INDEX) for entry in indexed_day(store, day))


class Watched(FolderStore):
    """Counts the bytes that are read, and fails after so many changes, as if it had crashed."""

    bytes_read, changes_left = 0, float("inf")

    def get(self, *arguments):
        data = super().get(*arguments)
        self.bytes_read += len(data)
        return data

    def create(self, key, data):
        self._change()
        self._path(key).parent.mkdir(parents=True, exist_ok=True)
        self._path(key).write_bytes(data)

    def delete(self, key):
        self._change()
        super().delete(key)

    def _change(self):
        self.changes_left -= 1
        if self.changes_left < 0:
            raise OSError("crashed")


@pytest.fixture
def store(tmp_path):
    return Watched(tmp_path)


def entries(verdicts, start=0):
    return [(f"f00d-{n:06}", verdict) for n, verdict in zip(count(start), verdicts)]


def do(jobs):
    for job in jobs:
        while job():
            pass


def add(store, batch):
    do(index_verdicts(store, batch))


def test_a_row_spells_out_its_verdict(store):
    verdict, _ = rejected(tags={"lot": "7"}, attempt=2**32 - 1, recipe_version="abc")
    verdict.views[0].checks[0].counts["screw"] = 4
    add(store, entries([verdict]))

    (key,) = store.keys(INDEX)
    tag = checksum(b"f00d-000000")[:8]
    name = f"f00d-000000_to_f00d-000000.{checksum(store.get(key))}-{tag}.parquet"
    assert key == f"index/v1/line=filler/date=2027-03-04/{name}"
    (row,) = index_rows(store)
    assert row == row | {
        "decide_time": NOON,
        "part_id": "A7",
        "attempt": 2**32 - 1,
        "outcome": "NOT_OK",
        "cause": "DEFECT",
        "disposition": "scrap",
        "recipe_version": "abc",
        "archive_location": verdict.archive_location,
        "tags": [("lot", "7")],
        "verdict": to_json(verdict),
    }
    assert [(c["view"], c["score"], c["counts"]) for c in row["checks"]] == [
        ("top", 3, [("screw", 4)])
    ]
    box = verdict.views[0].checks[0].findings[0].box
    assert [(f["label"], f["disposition"], f["x"], f["height"]) for f in row["findings"]] == [
        ("scratch", "scrap", box.x, box.height)
    ]


def test_the_lookup_gives_the_verdict_that_stands(store):
    odd = passed("../零'\0", line="../ =%")
    first, second, reused = passed("A"), passed("A", attempt=3, seconds=DAY), passed("B")
    again, late = passed("B", seconds=9 * DAY), passed("C", seconds=DAY)
    batches = [odd, second, reused, late], [first, again], [overruling(first)]
    for n, batch in enumerate((*batches, [overruling(passed("C"))])):
        add(store, entries(batch, 10 * n))

    assert find_verdict(store, odd.line, odd.part_id, None) == odd
    assert find_verdict(store, "filler", "A", None) == second
    assert find_verdict(store, "filler", "A", 0) == overruling(first)
    assert find_verdict(store, "filler", "B", 0) == again
    assert find_verdict(store, "filler", "C", 0) == overruling(passed("C"))
    for name in [("filler", "A", 1), ("filler", "a", None), ("other", "A", 0)]:
        assert find_verdict(store, *name) is None


def test_a_lookup_reads_little_of_a_large_index(store, monkeypatch):
    monkeypatch.setattr(index, "_GROUP_ROWS", 500)
    verdicts = [passed(str(n), seconds=n) for n in range(20_000)]
    verdicts += [passed("same", attempt=n, seconds=n) for n in range(1000)]  # an uneven spread
    for start in range(0, len(verdicts), 500):
        add(store, entries(verdicts[start : start + 500], start))
    size = sum((store.sizes(INDEX) | store.sizes(LOOKUP)).values())

    for verdict in verdicts[::1013]:
        assert find_verdict(store, "filler", verdict.part_id, verdict.attempt) == verdict
    assert find_verdict(store, "filler", "same", None) == verdicts[-1]
    store.bytes_read = 0
    assert find_verdict(store, "filler", "absent", None) is None
    assert store.bytes_read < size / 10


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 9)), min_size=4, max_size=16))
def test_each_verdict_is_indexed_once_wherever_the_writer_crashes(tries):
    verdicts = [passed(str(n), line="ab"[n % 3 == 0], seconds=n * DAY / 20) for n in range(100)]
    ledger, marked, end = entries(verdicts), 0, 0
    with tempfile.TemporaryDirectory() as folder:
        store = Watched(folder)
        for more, store.changes_left in [*tries, (1, 999)]:
            end += more
            try:
                jobs = index_verdicts(store, ledger[marked:end])
                marked = end
                do(jobs)
            except OSError:
                continue
        do(upkeep_jobs(store, date.max, None))

        assert sorted(row["cursor"] for row in index_rows(store)) == [c for c, _ in ledger[:end]]
        for verdict in verdicts[:end:5]:
            assert find_verdict(store, verdict.line, verdict.part_id, 0) == verdict


def test_what_a_writer_that_woke_late_adds_twice_is_merged_away(store):
    ledger = entries(passed(str(n)) for n in range(9))
    add(store, ledger[:6])
    day = f"{INDEX}/line=filler/date=2027-03-04"
    for late in (ledger[1:3], ledger[4:8]):
        store.create(f"{day}/{late[0][0]}_to_{late[-1][0]}.parquet", index.PARQUET.encode(late))

    add(store, ledger[6:])

    assert sorted(row["cursor"] for row in index_rows(store)) == [c for c, _ in ledger]


def test_what_the_last_release_merges_during_an_upgrade_is_read_and_merged_again(store):
    ledger = entries(passed(str(n)) for n in range(3))
    for entry in ledger[:2]:
        index_verdicts(store, [entry])
    first, second = store.keys(INDEX)
    # It names a merge by all that comes before one "_to_", and all that follows another.
    key = f"{first.partition('_to_')[0]}_to_{second.partition('_to_')[2]}"
    store.create(key, index.PARQUET.merge(map(store.get, (first, second))))
    store.delete(first)
    store.delete(second)

    index_verdicts(store, ledger[2:])
    assert list(indexed_verdicts(store)) == ledger
    do(upkeep_jobs(store, date.max, None))
    assert (len(store.keys(INDEX)), list(indexed_verdicts(store))) == (1, ledger)


def test_of_two_files_of_one_stretch_it_keeps_the_one_that_the_last_release_does(store):
    data = RECORDS.encode(entries([passed()]))
    for ending in ("", ".1-0", ".2-0"):
        store.create(f"a/1_to_2{ending}.bin", data)

    runs.compact(store, "a", RECORDS)

    assert store.keys("a") == ["a/1_to_2.2-0.bin"]


def test_files_stay_few_and_of_bounded_size(store, monkeypatch):
    monkeypatch.setattr(runs, "FULL_BYTES", 2000)
    for entry in entries(passed(str(n)) for n in range(350)):
        runs.append(store, "a", [entry], RECORDS)
        runs.compact(store, "a", RECORDS)

    sizes = store.sizes("a").values()
    assert (sum(sizes), len(sizes) < 15, max(sizes) < 3000) == (350 * 20, True, True)


@pytest.mark.parametrize("root", [INDEX, LOOKUP])
def test_a_damaged_file_is_an_error_and_not_a_miss(store, root):
    add(store, entries([passed()]))
    store.put(store.keys(root)[0], b"damaged")

    with pytest.raises(OSError, match="damaged"):
        find_verdict(store, "filler", "A7", 0)


def test_an_altered_file_is_never_merged(store):
    add(store, entries([passed()]))
    (key,) = store.keys(INDEX)
    store.put(key, index.PARQUET.encode(entries([passed("forged")])))
    index_verdicts(store, entries([passed("later")], 1))

    with pytest.raises(OSError, match="altered"):
        do(upkeep_jobs(store, date.max, None))
    assert key in store.keys(INDEX)


def test_a_reader_gets_each_verdict_that_stands_once_while_files_are_merged(store):
    verdicts = [passed(str(n), seconds=n) for n in range(6)]
    ledger = entries([*verdicts, overruling(verdicts[0]), passed("next day", seconds=DAY)])
    for entry in ledger:
        index_verdicts(store, [entry])

    reading = indexed_verdicts(store)
    first = [next(reading), next(reading), next(reading)]
    do(upkeep_jobs(store, date.max, None))

    assert [*first, *reading] == ledger[1:]


def test_retention_removes_old_days_and_nothing_else(real_minio):
    store = bucket(real_minio)
    others = ["recipes/v1/line=filler/date=2001-01-01/a", "rejects/v1/line=filler/date=2001/a"]
    for key in others:
        store.put(key, b"")
    for day in range(3):
        reject, frames = rejected(f"bad{day}", seconds=day * DAY)
        sample = passed(f"good{day}", line=f"line {day}", seconds=day * DAY)
        assign_location(sample, {})
        archive_part(store, reject, frames)
        write_part(store, sample, {})
        add_review(store, reject, "confirm", "ana")
        add(store, entries([reject, sample], 2 * day))

    def held():
        roots = "index", "lookup", "receipts", "recipes", "rejects", "reviews", "samples"
        return [key for root in roots for key in store.keys(root)]

    before = held()
    for days in (None, 10**9, 2):
        do(upkeep_jobs(store, date(2027, 3, 6), days))
    assert held() == before

    do(upkeep_jobs(store, date(2027, 3, 6), 1))

    first_day = "2027-03-04|line%200|000000_to_f00d-000000"
    assert held() == [key for key in before if not re.search(first_day, key)]
    found = [find_verdict(store, "filler", f"bad{day}", None) for day in range(3)]
    assert [verdict and verdict.part_id for verdict in found] == [None, "bad1", "bad2"]
