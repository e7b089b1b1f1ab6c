"""Verdicts made by hand, for the archive to hold."""

import io
import secrets
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq

from linewarden.archive.layout import INDEX, assign_location, digest_frame
from linewarden.archive.s3 import S3Store
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.frame_pb2 import Frame
from support.real import ACCESS_KEY, SECRET
from support.toy import SPOT, bad_png

NOON = datetime(2027, 3, 4, 12, tzinfo=UTC)


def bucket(minio, name=None):
    name = name or f"test-{secrets.token_hex(6)}"
    return S3Store(minio.url, ACCESS_KEY, SECRET, name, "us-east-1")


def passed(part_id="A7", *, line="filler", seconds=0, time=NOON, **fields):
    verdict = v.Verdict(line=line, part_id=part_id, outcome=v.OUTCOME_OK, recipe="toy", **fields)
    verdict.decide_time.FromDatetime(time + timedelta(seconds=seconds))
    return verdict


def rejected(part_id="A7", frame=None, **fields):
    """A NOT_OK verdict with one finding, and its frames."""
    frames = {"top": frame or Frame(encoded=bad_png())}
    verdict = passed(part_id, cause=v.CAUSE_DEFECT, disposition="scrap", **fields)
    verdict.outcome = v.OUTCOME_NOT_OK
    view = verdict.views.add(
        name="top", outcome=v.OUTCOME_NOT_OK, frame=digest_frame(frames["top"])
    )
    check = view.checks.add(name="surface", outcome=v.OUTCOME_NOT_OK, score=3, threshold=2)
    box = dict(zip(("x", "y", "width", "height"), SPOT, strict=True))
    check.findings.add(label="scratch", confidence=0.9, box=box, disposition="scrap")
    assign_location(verdict, frames)
    return verdict, frames


def overruling(verdict):
    """The provisional reject that takes a verdict's place."""
    reject = v.Verdict.FromString(verdict.SerializeToString())
    reject.provisional = True
    reject.outcome, reject.cause = v.OUTCOME_NOT_DECIDABLE, v.CAUSE_LEDGER_UNAVAILABLE
    return reject


def index_rows(store):
    files = (pq.ParquetFile(io.BytesIO(store.get(key))) for key in store.keys(INDEX))
    return [row for file in files for row in file.read(use_threads=False).to_pylist()]
