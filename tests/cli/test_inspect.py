import json
import os
import socket
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from linewarden.cli.inspect import inspect
from linewarden.contract.errors import InputError
from linewarden.preprocess.decode import encode_png, read_image
from support.servers import running
from support.toy import SPOT, THRESHOLD, bad_png, good_png, toy_recipe
from support.toy_classes import RED, scene, toy_class_recipe

app = typer.Typer()
app.command()(inspect)


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return toy_recipe(tmp_path / "recipe")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


def run(*arguments):
    return CliRunner().invoke(app, ["recipe", *arguments], catch_exceptions=False)


def verdicts(result):
    return {each["part_id"]: each for each in map(json.loads, result.stdout_bytes.splitlines())}


def test_json_is_one_verdict_a_line_in_order(recipe):
    names = [f"a/{index}.png" for index in range(20)]
    write(dict.fromkeys(names, good_png()) | {"a/7.png": bad_png(), "z.png": good_png()})
    result = run("z.png", "a", "--json")
    assert result.exit_code == 1
    found = verdicts(result)
    assert list(found) == ["z.png", *names]
    reject = found.pop("a/7.png")
    assert {each["outcome"] for each in found.values()} == {"OUTCOME_OK"}
    assert (reject["outcome"], reject["recipe_version"]) == ("OUTCOME_NOT_OK", recipe.version)
    (check,) = reject["views"][0]["checks"]
    assert check["score"] > check["threshold"] == THRESHOLD
    assert tuple(check["findings"][0]["box"].values()) == SPOT


def test_all_ok_exits_0_with_a_summary():
    write({"a/1.png": good_png(), "a/Thumbs.db": b"clutter"})
    result = run("a")
    assert result.exit_code == 0
    assert result.stdout.splitlines()[0].split() == ["OK", "a/1.png"]
    assert "1 OK, 0 NOT_OK, 0 NOT_DECIDABLE" in result.stdout


def test_a_file_that_cannot_be_read_is_a_reject():
    write({"a/cut.png": good_png()[:200], "a/empty.png": b"", "a/phone.heic": b"\0" * 40})
    Path("a/gone.png").symlink_to("nowhere")
    result = run("a", "--json")
    assert result.exit_code == 1
    assert [each["cause"] for each in verdicts(result).values()] == ["CAUSE_UNREADABLE_FRAME"] * 4
    assert "cannot be opened" in verdicts(result)["a/gone.png"]["reason"]


@pytest.mark.parametrize(("path", "message"), [("b", "does not exist"), ("a", "holds no images")])
def test_a_path_with_nothing_to_judge_is_an_error(path, message):
    write({"1.png": good_png(), "a/notes.txt": b"text"})
    with pytest.raises(InputError, match=message):
        run("1.png", path)


def test_names_stay_text():
    names = [os.fsdecode(b"a/caf\xe9.png"), "a/瓶 [red]\x1b[2J\n.png"]
    write(dict.fromkeys(names, bad_png()))
    assert list(verdicts(run("a", "--json"))) == [r"a/caf\xe9.png", names[1]]
    text = run("a", "--overlays", "out").stdout
    assert r"a/瓶 [red]\x1b[2J\n.png" in text
    assert len(list(Path("out").iterdir())) == 2


def test_with_several_views_a_folder_is_a_part():
    toy_recipe(Path("recipe"), views=("top", "side"))
    write(dict.fromkeys([f"p/{index}/top.png" for index in range(1, 5)], good_png()))
    write({"p/1/SIDE.jpg": good_png(), "p/2/side.png": bad_png(), "p/3/sied.png": good_png()})
    write({"p/4/side.png": good_png(), "p/4/side.bmp": bad_png()})
    result = run("p", "--json")
    assert {name: each["cause"] for name, each in verdicts(result).items()} == {
        "p/1": "CAUSE_UNSPECIFIED",
        "p/2": "CAUSE_DEFECT",
        "p/3": "CAUSE_MISSING_VIEW",
        "p/4": "CAUSE_UNREADABLE_FRAME",
    }
    assert "p/3/sied.png is named after no view" in result.stderr
    assert run("p/1/top.png", "p/1/SIDE.jpg").exit_code == 0


def test_overlays_are_saved_for_each_reject_that_has_a_picture():
    write(
        {"a/x/1.png": bad_png(), "a/x/2.png": good_png(), "a/x/3.png": b"", "b/x/1.png": bad_png()}
    )
    run("a", "b", "--overlays", "out/rejects")
    saved = sorted(Path("out/rejects").iterdir())
    assert [path.name for path in saved] == ["0001-x-1.png", "0004-x-1.png"]
    assert read_image(saved[0]).shape == (96, 128, 3)


def test_a_server_gives_the_same_verdicts_and_judges_each_run_afresh(recipe, monkeypatch):
    write({"a/1.png": good_png(), "a/2.png": bad_png(), os.fsdecode(b"a/\xff.png"): b""})
    Path("a/gone.png").symlink_to("nowhere")

    def gist(result):
        return [
            (name, each["outcome"], each["cause"], each["views"][0]["checks"])
            for name, each in verdicts(result).items()
        ]

    with running([recipe], "server-data") as address:
        here = run("a", "--json")
        monkeypatch.setattr("linewarden.inspector.load_proven", pytest.fail)
        there = run("a", "--json", "--server", address)
        assert (there.exit_code, gist(there)) == (1, gist(here))
        assert "cannot be opened" in there.stderr
        write({"a/1.png": bad_png(), "a/2.png": good_png()})
        assert run("a/1.png", "--server", address).exit_code == 1
        assert run("a/2.png", "--server", address).exit_code == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "other"}, "has no recipe toy"),
        ({"deadline_ms": 999}, r"has version \w+ of recipe"),
    ],
)
def test_a_server_with_another_recipe_is_an_error(change, message):
    write({"1.png": good_png()})

    served = toy_recipe(Path("served"), **change)
    with running([served], "server-data") as address, pytest.raises(InputError, match=message):
        run("1.png", "--server", address)


def test_a_server_that_is_down_is_an_error():
    write({"1.png": good_png()})
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"the server at .*UNAVAILABLE"):
            run("1.png", "--server", "{}:{}".format(*unheard.getsockname()))


def test_min_confidence_lists_weaker_findings_and_passes_the_part():
    toy_class_recipe(Path("recipe"), "detect")
    write({"a.png": encode_png(scene((RED, 40, 20, 16, 16, 0.8)))})
    assert "scratch" not in run("a.png").stdout
    result = run("a.png", "--min-confidence", "0.3")
    assert result.exit_code == 0
    assert "top / surface: scratch 0.410, 16x16 at 40,20" in result.stdout
    with pytest.raises(InputError, match="from 0 to 1, not 30"):
        run("a.png", "--min-confidence", "30")
