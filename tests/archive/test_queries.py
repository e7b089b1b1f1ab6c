"""What docs/queries.md prints, taken from that page and run against real MinIO."""

import re
from pathlib import Path

import pytest

from linewarden.plant.servers.reader import READER, admit_reader
from linewarden.quality.reviews import add_review
from support.archives import DAY, Planted
from support.duckdb import run_sql
from support.parts import bucket, overruling, passed, rejected
from support.real import ACCESS_KEY, SECRET

PAGE = Path(__file__).parents[2] / "docs" / "queries.md"


@pytest.fixture(scope="module")
def examples(real_minio):
    """The page's code in a language, with read-only keys to a bucket that has something to find."""
    site, lot = Planted(store=bucket(real_minio, "documented")), {"lot": "7"}
    good = [passed(str(n), line="007", tags=lot, seconds=n * DAY) for n in range(3)]
    reject, other = rejected(line="007", tags=lot, recipe_version="abc"), passed(line="a/b 零")
    site.add(*((verdict, {}) for verdict in (*good, other)), reject)
    site.add((overruling(good[0]), {}))
    for verdict, mark in [(reject[0], "confirm"), (reject[0], "false_reject"), (other, "escape")]:
        add_review(site.store, verdict, mark, "ana")
    admit_reader(real_minio.url, ACCESS_KEY, SECRET, "documented", SECRET[::-1])

    text = re.sub(r"linewarden/(index|reviews)", r"documented/\1", PAGE.read_text())
    text = text.replace("127.0.0.1:9000", real_minio.url.removeprefix("http://"))
    text = text.replace("ACCESS_KEY", READER).replace("SECRET_KEY", SECRET[::-1])
    return lambda language: re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def test_duckdb(examples, tmp_path):
    secret, by_lot, reviewed = examples("sql")
    verdicts = by_lot.partition("SELECT line,")[0]
    findings = re.search(r"`(SELECT .*?)`", PAGE.read_text())[1]

    assert run_sql(secret + by_lot, tmp_path) == [("007", "7", 4, 0.5), ("a/b 零", None, 1, 1.0)]
    assert run_sql(secret + reviewed, tmp_path) == [
        ("007", "abc", 1, 1, 0),
        ("a/b 零", "", 1, 0, 1),
    ]
    assert [row[:4] for row in run_sql(secret + verdicts + findings, tmp_path)] == [
        ("A7", "top", "surface", "scratch")
    ]


def test_pandas(examples, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    (code,) = examples("python")

    exec(code, names := {})

    assert names["verdicts"].groupby(["line", "outcome"]).size().to_dict() == {
        ("007", "NOT_DECIDABLE"): 1,
        ("007", "NOT_OK"): 1,
        ("007", "OK"): 2,
        ("a/b 零", "OK"): 1,
    }
