"""What a run leaves to be checked: the callers' log, the faults, the ledger and the bucket.

This and the checker use nothing of the plant but its protobuf messages, so that a mistake in the
plant cannot hide itself. Times are seconds on the machine's wall clock, which Redis also uses.
"""

import io
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow.parquet as pq
from minio.error import S3Error

from linewarden.contract.v1.verdict_pb2 import Verdict

BUCKET = "linewarden"


class Name(NamedTuple):
    line: str
    part_id: str
    attempt: int

    @classmethod
    def of(cls, verdict):
        return cls(verdict.line, verdict.part_id, verdict.attempt)


@dataclass(frozen=True, eq=False)
class Part:
    """A physical part. Two may be sent under one name."""

    name: Name
    recipe: str
    truth: str  # by construction: good, bad, broken (a frame is cut short) or incomplete
    frames: dict[str, bytes]  # by view
    raw: bool  # whether frames are a camera's buffers, or files


@dataclass(frozen=True, eq=False)
class Call:
    """An Inspect with the whole part, or one of its views on a stream."""

    part: Part
    gateway: int
    streamed: bool
    fresh: bool  # no other sending has used the name, so the answer shows the plant as it is now
    sent: float
    ended: float
    verdict: Verdict | None
    error: str  # the name of a status code, if there is no verdict


@dataclass(frozen=True)
class Outage:
    """A fault as it happened. Each recovery is a time, or None if it never came."""

    fault: str
    gateway: int | None  # which one was hit
    began: float
    released: float  # when the last signal had been sent
    passing: float | None
    archived: float | None
    ended: float  # when the plant was seen to be whole, or was given up on

    def overlaps(self, call):
        return self.began < call.ended and call.sent < self.ended


class Entry(NamedTuple):
    verdict: Verdict
    time: float  # when it went on record


@dataclass(frozen=True)
class Evidence:
    calls: list[Call]
    outages: list[Outage]
    ledger: list[Entry]
    objects: dict[str, bytes]  # of rejects and samples, by key
    index: list[dict]  # rows
    limit_s: float  # the deadline, and the time allowed for the way there and back


def read_ledger(redis):
    return [
        Entry(Verdict.FromString(fields[b"verdict"]), int(fields[b"time"]) / 1000)
        for _, fields in redis.xrange("ledger:verdicts")
    ]


def read_objects(s3):
    keys = [*_keys(s3, "rejects/v1/"), *_keys(s3, "samples/v1/")]
    return {key: _get(s3, key) for key in keys if not key.endswith(".overlay.jpg")}


def read_index(s3):
    while True:
        try:
            return [row for key in _keys(s3, "index/v1/") for row in _rows(key, _get(s3, key))]
        except S3Error as error:
            if error.code != "NoSuchKey":  # which means that files were merged meanwhile
                raise


def _rows(key, parquet):
    line = unquote(key.split("/")[2].removeprefix("line="))
    columns = ["part_id", "attempt", "cursor", "outcome", "archive_location", "verdict"]
    table = pq.ParquetFile(io.BytesIO(parquet)).read(columns)
    return [row | {"line": line} for row in table.to_pylist()]


def _keys(s3, prefix):
    return [each.object_name for each in s3.list_objects(BUCKET, prefix, recursive=True)]


def _get(s3, key):
    with s3.get_object(BUCKET, key) as response:
        return response.read()
