"""Each way to name an archive."""

import json

import pytest

from linewarden.contract.errors import InputError
from linewarden.gateway.claims import sole_use_of
from linewarden.plant.launcher.folder import keep_ports, keep_secrets
from linewarden.plant.servers.minio import minio_server
from linewarden.plant.servers.reader import READER, admit_reader
from linewarden.plant.settings import BucketSettings, open_bucket
from linewarden.quality.reviews import add_review
from support.archives import Planted, Served
from support.in_process import run_here
from support.parts import bucket, passed, rejected
from support.real import ACCESS_KEY, SECRET, Running


def fill(site):
    reject = rejected(line="a/b 零")
    site.add(reject, (passed("good"), {}))
    add_review(site.store, reject[0], "false_reject", "ana")
    return site


def verified(*source):
    result = run_here("archive", "verify", *source, "--json")
    *faults, totals = map(json.loads, result.stdout.splitlines())
    assert (result.exit_code, totals["faults"]) == (bool(faults), len(faults))
    return [totals[name] for name in ("faults", "verdicts", "frames", "reviews")]


def test_the_data_folder_of_serve_is_the_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LINEWARDEN_S3_URL", raising=False)
    site = fill(Served(tmp_path / "linewarden-data"))

    assert verified() == verified(site.root) == [0, 2, 1, 1]
    assert (
        "No fault in 2 verdicts, 1 part, 1 frame, 1 review" in run_here("archive", "verify").stdout
    )
    next(site.root.rglob("0-top.png")).unlink()
    assert verified() == [1, 2, 1, 1]


def test_a_bucket_is_read_with_keys_that_cannot_write(real_minio, monkeypatch, tmp_path, recipe):
    fill(Planted(store=bucket(real_minio, "named")))
    admit_reader(real_minio.url, ACCESS_KEY, SECRET, "named", SECRET[::-1])
    for name, value in {
        "URL": real_minio.url,
        "ACCESS_KEY": READER,
        "SECRET_KEY": SECRET[::-1],
    }.items():
        monkeypatch.setenv(f"LINEWARDEN_S3_{name}", value)

    assert verified("s3://named") == [0, 2, 1, 1]
    monkeypatch.setenv("LINEWARDEN_S3_BUCKET", "named")
    assert "train/good" in run_here("archive", "export", "--out", tmp_path / "out").stdout
    assert "2 verdicts" in run_here("archive", "export", "--out", tmp_path / "a.parquet").stdout
    assert "Replayed 1" in run_here("replay", recipe.folder).stdout

    monkeypatch.setenv("LINEWARDEN_S3_ACCESS_KEY", ACCESS_KEY)
    monkeypatch.setenv("LINEWARDEN_S3_SECRET_KEY", SECRET)
    with pytest.raises(InputError, match="has no archive"):
        verified("s3://misspelt")


def test_the_data_folder_of_up_is_read_whether_it_runs_or_not(tmp_path):
    folder = tmp_path / "plant"
    keys = {name: key for name, key in keep_secrets(folder).items() if name.startswith("s3_")}
    port = keep_ports(folder, ["minio"], (), {})["minio"]
    server = minio_server(folder / "minio", port, keys["s3_access_key"], keys["s3_secret_key"])

    with sole_use_of(folder), Running(server):
        fill(Planted(store=open_bucket(BucketSettings(s3_url=server.url, **keys))))
        assert verified(tmp_path) == [0, 2, 1, 1]
    assert verified(folder) == [0, 2, 1, 1]

    assert not server.ready()
    fill(Served(tmp_path))
    with pytest.raises(InputError, match="both serve and up"):
        verified(tmp_path)


def test_what_is_no_archive_is_refused(tmp_path):
    for arguments, reason in [
        ([tmp_path], "is no archive"),
        ([tmp_path / "absent"], "does not exist"),
        ([fill(Served(tmp_path / "data")).folder, "--line", "absent"], "nothing"),
        ([tmp_path / "data", "--since", "monday"], "is no day or time"),
    ]:
        with pytest.raises(InputError, match=reason):
            verified(*arguments)
