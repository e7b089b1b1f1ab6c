"""Verdicts and their reviews as rows of CSV or Parquet. docs/export.md gives the columns."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from linewarden.archive.columns import columns_of
from linewarden.contract.v1.verdict_pb2 import CheckResult
from linewarden.contract.verdicts import is_challenge, to_json
from linewarden.quality.labels import defects
from linewarden.quality.reviews import truth
from linewarden.quality.selection import Chosen

_FORMULA = re.compile(r"\s*[-+=@\uff0b\uff0d\uff1d\uff20]|['\t\r\n]")  # with the full-width signs
_GROUP_ROWS = 8192
_JSON = json.JSONEncoder(ensure_ascii=False)

_COLUMNS: dict[str, type] = {
    "line": str,
    "part_id": str,
    "attempt": int,
    "decide_time": datetime,
    "outcome": str,
    "cause": str,
    "disposition": str,
    "reason": str,
    "recipe": str,
    "recipe_version": str,
    "score": float,
    "threshold": float,
    "defects": list,
    "tags": dict,
    "challenge": bool,
    "review": str,
    "review_by": str,
    "review_time": datetime,
    "review_label": str,
    "review_note": str,
    "truth": str,
    "archive_location": str,
}


def row_of(chosen: Chosen) -> dict[str, Any]:
    verdict, review = chosen.verdict, chosen.review
    worst = max((c for view in verdict.views for c in view.checks), key=_severity, default=None)
    return columns_of(verdict) | {
        "line": verdict.line,
        "score": worst and worst.score,
        "threshold": worst and worst.threshold,
        "defects": sorted({each.label for view in verdict.views for each in defects(view)}),
        "challenge": is_challenge(verdict),
        "review": review and review.mark,
        "review_by": review and review.by,
        "review_time": review and review.time,
        "review_label": review and review.label,
        "review_note": review and review.note,
        "truth": truth(verdict, review),
    }


@contextmanager
def writing_csv(path: Path, *first: str) -> Iterator[Callable[[Mapping[str, Any]], object]]:
    """Yields what adds a row. The byte order mark tells a spreadsheet that it is UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        names, table = [*first, *_COLUMNS], csv.writer(file)
        table.writerow(names)
        yield lambda row: table.writerow([_cell(row[name]) for name in names])


def write_csv(path: Path, verdicts: Iterable[Chosen]) -> int:
    with writing_csv(path) as add:
        count = 0
        for chosen in verdicts:
            add(row_of(chosen))
            count += 1
        return count


def write_parquet(path: Path, verdicts: Iterable[Chosen]) -> int:
    import pyarrow as pa
    import pyarrow.parquet as pq

    text = pa.string()
    kinds = {str: text, int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    kinds |= {datetime: pa.timestamp("us", "UTC"), list: pa.list_(text), dict: pa.map_(text, text)}
    schema = pa.schema({name: kinds[kind] for name, kind in _COLUMNS.items()} | {"verdict": text})
    rows, count = (row_of(each) | {"verdict": to_json(each.verdict)} for each in verdicts), 0
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while group := list(islice(rows, _GROUP_ROWS)):
            writer.write_table(pa.Table.from_pylist(group, schema))
            count += len(group)
    return count


def _severity(check: CheckResult) -> float:
    return check.score / check.threshold if check.threshold else check.score


def _cell(value: object) -> object:
    """Text that a spreadsheet would run gets an apostrophe before it, as does an apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, datetime):
        return value.isoformat(timespec="microseconds")
    return _JSON.encode(value) if isinstance(value, (list, dict)) else value
