"""A full disk gives a clear error, and leaves whatever was there as it was."""

import itertools
import json
import os
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.preprocess.decode import read_image
from support.in_process import run_here
from support.small_disk import small_disk
from support.toy import bad_png, good_png
from support.waiting import eventually

PAGE = 4096


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        yield disk


@pytest.fixture
def photos(tmp_path):
    for name, frame in (("good", good_png), ("bad", bad_png)):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(10 if name == "good" else 3):
            (tmp_path / "photos" / name / f"{number}.png").write_bytes(frame(number))
    return tmp_path / "photos"


def assert_says_so(result, path):
    assert result.returncode == 2, result.stderr
    last = result.stderr.splitlines()[-1]
    assert last.startswith(f"error: {path}")
    assert last.endswith("could not be written: No space left on device")


@pytest.mark.parametrize(
    "room", [0, pytest.param(16 * PAGE, marks=pytest.mark.slow)], ids=["at once", "at the end"]
)
def test_train_keeps_the_earlier_recipe(disk, photos, recipe, room):
    shutil.copytree(recipe.folder, disk.outside / "recipe")
    before, out = disk.files(), disk.path / "recipe"
    with disk.full(but_for=room):
        result = disk.run("train", photos, "--out", out, "--minutes", 0.001, "--no-locate")
    assert_says_so(result, out)
    assert ("Setting the threshold" in result.stderr) == bool(room)
    assert disk.files() == before


def test_inspect_leaves_only_whole_overlays(disk, photos, recipe, tmp_path):
    arguments = "inspect", recipe.folder, photos / "bad", "--json", "--overlays"
    run_here(*arguments, tmp_path / "overlays")
    one = (tmp_path / "overlays" / "0001-bad-0.png").stat().st_size
    with disk.full(but_for=one + 2 * PAGE):
        result = disk.run(*arguments, disk.path)
    assert_says_so(result, disk.path / "000")
    assert len(disk.files()) <= 1
    assert all(read_image(disk.outside / name).any() for name in disk.files())
    assert all(json.loads(line)["outcome"] for line in result.stdout.splitlines())


def test_evaluate_keeps_the_earlier_report_and_still_prints_its_figures(disk, photos, recipe):
    (disk.outside / "report.html").write_text("signed off")
    report = disk.path / "report.html"
    with disk.full(but_for=PAGE):
        result = disk.run("evaluate", recipe.folder, photos, "--json", "--report", report)
    assert_says_so(result, report)
    assert json.loads(result.stdout)["parts"] == 13
    assert disk.files() == {"report.html": b"signed off"}


def test_serve_passes_no_part_until_there_is_room(disk, hurried, connect, stack, tmp_path):
    good, bad = {"top": good_png(), "side": good_png()}, {"top": good_png(), "side": bad_png()}
    command = disk.command("serve", hurried.folder, "--data", disk.path, "--listen", "127.0.0.1:0")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with disk.full():
        refused = subprocess.run(command, timeout=600, **pipes)
    assert refused.returncode == 2, refused.stderr
    assert "disk is full" in refused.stderr or "No space left" in refused.stderr

    server = stack.enter_context(subprocess.Popen(command, **pipes))
    stack.callback(server.kill)
    announced = server.stdout.readline()
    assert announced.startswith("listening on "), server.stderr.read()
    client = connect(announced.split()[-1])
    told = [client.inspect(good, "before")]
    with disk.full():
        told += [client.inspect(good, "good"), client.inspect(bad, "bad")]
    attempts = itertools.count()
    eventually(
        lambda: client.inspect(good, "after", attempt=next(attempts)).outcome == v.OUTCOME_OK
    )
    assert [each.cause for each in told[1:]] == [v.CAUSE_LEDGER_UNAVAILABLE] * 2
    assert [client.get_verdict(each.part_id).outcome for each in told] == [x.outcome for x in told]
    server.terminate()
    assert "disk is full" in server.communicate(timeout=60)[1]

    shutil.copytree(disk.outside, tmp_path / "copy")
    with closing(sqlite3.connect(tmp_path / "copy" / "ledger.sqlite")) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    for file in (tmp_path / "copy").rglob("verdict.json"):
        assert json.loads(file.read_bytes())["part_id"]


def test_a_report_goes_through_a_link_and_replaces_no_device(photos, recipe, tmp_path):
    (tmp_path / "latest.html").symlink_to("monday.html")
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        piped = pool.submit((tmp_path / "pipe").read_text)
        for name in ("pipe", "latest.html"):
            run_here("evaluate", recipe.folder, photos, "--report", tmp_path / name)
    assert piped.result().endswith("</html>")
    assert (tmp_path / "monday.html").read_text().endswith("</html>")
