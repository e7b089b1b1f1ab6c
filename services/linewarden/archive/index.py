"""Every verdict as a row of Parquet, in the ledger's order. docs/queries.md gives the columns.

    index/v1/line=LINE/date=2027-01-02/FIRST_to_LAST.CHECKSUM-TAG.parquet

The line and the date are in the key alone: readers refuse a partition that is also a column.
"""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from linewarden.archive.archiver import Entry
from linewarden.archive.columns import columns_of
from linewarden.archive.layout import parse_verdict
from linewarden.archive.runs import Format, Run
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import Finding, Verdict
from linewarden.contract.verdicts import outcome_name, to_json

_GROUP_ROWS, _GROUP_BYTES = 8192, 16 * 2**20  # a lookup reads one row group
_READ_ROWS = 512

_TEXT, _NUMBER = pa.string(), pa.float64()
_CHECK = {"view": _TEXT, "name": _TEXT, "outcome": _TEXT, "score": _NUMBER, "threshold": _NUMBER}
_BOX = dict.fromkeys(("x", "y", "width", "height"), pa.int32())
_FINDING = {"view": _TEXT, "check_name": _TEXT, "label": _TEXT, "confidence": _NUMBER}
_FLAT = {
    "decide_time": pa.timestamp("us", "UTC"),  # first, as `read_verdicts` expects
    "part_id": _TEXT,
    "attempt": pa.int64(),
    "outcome": _TEXT,
    "cause": _TEXT,
    "disposition": _TEXT,
    "provisional": pa.bool_(),
    "recipe": _TEXT,
    "recipe_version": _TEXT,
    "elapsed_ms": _NUMBER,
    "cursor": _TEXT,
}
_BULKY = {  # no reader gains from their least and greatest values
    "reason": _TEXT,
    "archive_location": _TEXT,
    "tags": pa.map_(_TEXT, _TEXT),
    "checks": pa.list_(pa.struct(_CHECK | {"counts": pa.map_(_TEXT, pa.int64())})),
    "findings": pa.list_(pa.struct(_FINDING | {"disposition": _TEXT} | _BOX)),
    "verdict": _TEXT,
}
_SCHEMA = pa.schema(_FLAT | _BULKY)


def read_verdicts(store: ObjectStore, run: Run, part_id: str, time_us: int) -> list[dict[str, Any]]:
    """The attempt, cursor and verdict of a part's rows with this decide time. It reads little."""
    file = pq.ParquetFile(_RemoteFile(store, run), pre_buffer=False)
    rows = []
    for group in range(file.num_row_groups):
        times = file.metadata.row_group(group).column(0).statistics
        if times.min_raw <= time_us <= times.max_raw:
            names = file.read_row_group(group, ["part_id", "decide_time"], use_threads=False)
            found = pc.and_(
                pc.equal(names["part_id"], part_id),
                pc.equal(names["decide_time"].cast(pa.int64()), time_us),
            )
            if pc.any(found).as_py():
                columns = ["attempt", "cursor", "verdict"]
                rows += file.read_row_group(group, columns, False).filter(found).to_pylist()
    return rows


def read_rows(run: Run, data: bytes, columns: Iterable[str]) -> Iterator[dict[str, Any]]:
    """These columns of a file's rows, or `InputError`."""
    try:
        file = pq.ParquetFile(pa.BufferReader(run.unaltered(data)))
        for batch in file.iter_batches(
            _READ_ROWS, use_threads=False, columns=(names := [*columns])
        ):
            yield from batch.select(names).to_pylist()
    except (pa.ArrowException, OSError, KeyError, ValueError) as error:
        raise InputError(f"{run.key} is damaged: {error}") from error


def require_consistent(run: Run, data: bytes) -> None:
    """Raise `InputError` unless each row's columns say what its whole verdict does."""
    for row in read_rows(run, data, _SCHEMA.names):
        spelt = _row(row["cursor"], parse_verdict(row["verdict"] or "", run.key))
        spelt["verdict"] = row["verdict"]  # whose text gains fields from release to release
        if repr(pa.Table.from_pylist([spelt], _SCHEMA).to_pylist()) != repr([row]):  # NaN != NaN
            raise InputError(f"{run.key} was altered: a row does not agree with its verdict")


def _row(cursor: str, verdict: Verdict) -> dict[str, Any]:
    checks = [(view.name, check) for view in verdict.views for check in view.checks]
    return columns_of(verdict) | {
        "provisional": verdict.provisional,
        "elapsed_ms": verdict.elapsed_ms,
        "cursor": cursor,
        "checks": [
            (v, c.name, outcome_name(c.outcome), c.score, c.threshold, sorted(c.counts.items()))
            for v, c in checks
        ],
        "findings": [
            (view, check.name, each.label, each.confidence, each.disposition or None, *_box(each))
            for view, check in checks
            for each in check.findings
        ],
        "verdict": to_json(verdict),
    }


def _box(finding: Finding) -> list[int | None]:
    return [getattr(finding.box, side) if finding.HasField("box") else None for side in _BOX]


def _encode(entries: Sequence[Entry]) -> bytes:
    return _write([pa.Table.from_pylist([_row(*entry) for entry in entries], _SCHEMA)])


def _merge(files: Iterable[bytes]) -> bytes:
    return _write(_regrouped(_without_repeats(files)))


def _without_repeats(files: Iterable[bytes]) -> Iterator[pa.Table]:
    last = ""
    for data in files:
        file = pq.ParquetFile(pa.BufferReader(data))
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, use_threads=False)
            if rows["cursor"][0].as_py() <= last:
                rows = rows.filter(pc.greater(rows["cursor"], last))
            if len(rows):
                last = rows["cursor"][-1].as_py()
                yield rows


def _regrouped(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        if sum(map(len, held)) >= _GROUP_ROWS or sum(t.nbytes for t in held) >= _GROUP_BYTES:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)


def _write(groups: Iterable[pa.Table]) -> bytes:
    sink = io.BytesIO()
    with pq.ParquetWriter(sink, _SCHEMA, compression="zstd", write_statistics=[*_FLAT]) as writer:
        for group in groups:
            writer.write_table(group)
    pa.default_memory_pool().release_unused()  # or the process keeps a merge's peak for good
    return sink.getvalue()


PARQUET = Format(".parquet", _encode, _merge)


class _RemoteFile(io.RawIOBase):
    """An object as a file, of which only the ranges that are read are fetched."""

    def __init__(self, store: ObjectStore, run: Run) -> None:
        self._store, self._run, self._position = store, run, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = (0, self._position, self._run.size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._store.get(self._run.key, self._position, size if size >= 0 else None)
        self._position += len(data)
        return data
