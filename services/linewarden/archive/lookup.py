"""Finds one part's verdict in the index, without reading the index.

    lookup/v1/line=LINE/FIRST_to_LAST.CHECKSUM-TAG.bin

Each of these runs is an array of `_RECORD`, sorted by the hash of the part's id and then in the
ledger's order. Hashes spread evenly, so a part's place in a file can be guessed, and one small
read settles whether it is there. Its decide time then names the day and row group of its verdict.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from linewarden.archive.archiver import Entry
from linewarden.archive.layout import INDEX, LOOKUP, Day, line_folder, parse_verdict
from linewarden.archive.runs import Format, Run, list_runs
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Verdict

T = TypeVar("T")

_RECORD = np.dtype([("hash", "<u8"), ("attempt", "<u4"), ("time_us", "<i8")])
_READS = 8  # at a time
_TRIES = 3  # because a merge removes the runs that were listed a moment before


def find_verdict(
    store: ObjectStore, line: str, part_id: str, attempt: int | None
) -> Verdict | None:
    """The indexed verdict that stands. Without an attempt, that of the part's highest.

    It blocks, and raises `OSError` if it cannot tell.
    """
    part = hash_id(part_id)
    found = _read_each(store, line_folder(LOOKUP, line), lambda run: _search(store, run, part))
    times = {int(record["attempt"]): int(record["time_us"]) for each in found for record in each}
    attempt = max(times, default=0) if attempt is None else attempt
    if attempt not in times:
        return None
    try:
        return _fetch(store, line, part_id, attempt, times[attempt])
    except (ValueError, InputError) as error:  # pyarrow's own errors are of the first kind
        raise OSError(f"the index of line {line!r} is damaged: {error}") from error


def ends_before(data: bytes, day: date) -> bool:
    """Whether every verdict of a run was decided on an earlier day."""
    return bool((dates_of(read_records(data)) < np.datetime64(day)).all())


def read_records(data: bytes) -> NDArray[Any]:
    return np.frombuffer(data, _RECORD, len(data) // _RECORD.itemsize)


def dates_of(records: NDArray[Any]) -> NDArray[np.datetime64]:
    return records["time_us"].astype("datetime64[us]").astype("datetime64[D]")


def _fetch(store: ObjectStore, line: str, part_id: str, attempt: int, time: int) -> Verdict | None:
    from linewarden.archive.index import read_verdicts  # pyarrow is large, and a miss needs none

    folder = Day(line, datetime.fromtimestamp(time // 10**6, UTC).date()).folder(INDEX)
    found = _read_each(store, folder, lambda run: read_verdicts(store, run, part_id, time))
    rows = {r["cursor"]: r["verdict"] for each in found for r in each if r["attempt"] == attempt}
    return parse_verdict(rows[max(rows)], folder) if rows else None


def _read_each(store: ObjectStore, folder: str, read: Callable[[Run], T]) -> list[T]:
    """What each run gives, with the one that reaches furthest into the ledger last."""
    with ThreadPoolExecutor(_READS, "lookup") as pool:
        for _ in range(_TRIES):
            runs = sorted(list_runs(store, folder), key=lambda run: run.last)
            with suppress(FileNotFoundError):
                return list(pool.map(read, runs))
    raise OSError(f"{folder} keeps changing while it is read")


def _search(store: ObjectStore, run: Run, part: int) -> NDArray[Any]:
    count, rest = divmod(run.size, _RECORD.itemsize)
    if rest or not count:
        raise OSError(f"{run.key} is damaged: its length is not that of whole records")
    guess, reach = part * count >> 64, math.isqrt(count) + 16  # two standard deviations at least
    while True:
        start, stop = max(0, guess - reach), min(count, guess + reach)
        data = store.get(run.key, start * _RECORD.itemsize, (stop - start) * _RECORD.itemsize)
        records = np.frombuffer(data, _RECORD)
        hashes = records["hash"]
        if (start == 0 or hashes[0] < part) and (stop == count or hashes[-1] > part):
            return records[np.flatnonzero(hashes == part)]
        reach *= 4


def hash_id(part_id: str) -> int:
    return int.from_bytes(hashlib.sha256(part_id.encode()).digest()[:8])


def _encode(entries: Sequence[Entry]) -> bytes:
    records = [(hash_id(v.part_id), v.attempt, v.decide_time.ToMicroseconds()) for _, v in entries]
    return _merge([np.array(records, _RECORD).tobytes()])


def _merge(files: Iterable[bytes]) -> bytes:
    """Records that are there twice stay so, and do no harm."""
    records = np.frombuffer(b"".join(files), _RECORD)
    return records[np.argsort(records["hash"], kind="stable")].tobytes()


RECORDS = Format(".bin", _encode, _merge)
