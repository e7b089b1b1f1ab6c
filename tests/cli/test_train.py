import json
import subprocess
import sys

import pytest

from linewarden.preprocess.decode import encode_png
from linewarden.recipe.load import load_recipe
from support import toy
from support.command import run
from support.labelled import save_yolo
from support.plates import HURRY, moving_plate, plate, save_photos


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--false-reject", "5"], "false_reject"),
        (["--false-reject", "often"], "false_reject"),
        (["--region", "1,2,3"], "X,Y,WIDTH,HEIGHT"),
        (["--view", "../up"], "view"),
        (["--model", "yolo"], "anomaly"),
        (["--minutes", "0"], "minutes"),
        (["--expect", "bolt"], "CLASS=N"),
    ],
)
def test_a_bad_option_is_named_before_any_work(tmp_path, options, named):
    result = run("train", tmp_path, "--out", tmp_path / "recipe", *options)
    assert result.returncode == 2
    assert named in result.stderr
    assert "Traceback" not in result.stderr


def test_serving_imports_nothing_of_the_train_extra(tmp_path):
    script = """if True:
        import sys, linewarden.cli.main, linewarden.gateway.server, linewarden.evaluation.report
        from linewarden.inspector import Inspector
        Inspector(sys.argv[1]).inspect(b"")
        sys.exit(", ".join({"torch", "timm", "nncf", "onnx"} & set(sys.modules)) or None)
    """
    folder = toy.toy_recipe(tmp_path / "recipe").folder
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 0


@pytest.mark.slow
def test_the_worked_example_of_two_views_and_three_checks(tmp_path):
    def train(photos, out, *options):
        result = run("train", photos, "--out", out, "--minutes", HURRY, *options, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        assert "Your photos support a false-reject rate of" in result.stdout.splitlines()[-1]

    save_photos(tmp_path / "photos/top", [moving_plate(n) for n in range(30)])
    save_photos(tmp_path / "photos/side", [plate(n) for n in range(30)])
    train("photos/top", "top", "--view", "top")
    hole = ["--check", "hole", "--template", "top", "--region", "5,5,60,60"]
    train("photos/top", "hole", "--view", "top", *hole)
    train("photos/side", "side", "--view", "side", "--disposition", "rework")
    assert run("combine", "top", "hole", "side", "--out", "bracket", cwd=tmp_path).returncode == 0
    assert load_recipe(tmp_path / "bracket").spec.check_budget == pytest.approx(0.01 / 3)

    parts = {
        "1-good": {"top": moving_plate(100), "side": plate(100)},
        "2-side": {"top": moving_plate(101), "side": plate(101, defect=True)},
        "3-both": {"top": moving_plate(102, defect=True), "side": plate(102, defect=True)},
        "4-half": {"top": moving_plate(103)},
    }
    for name, views in parts.items():
        (tmp_path / "parts" / name).mkdir(parents=True)
        for view, image in views.items():
            (tmp_path / "parts" / name / f"{view}.png").write_bytes(encode_png(image))
    lines = run("inspect", "bracket", "parts", "--json", cwd=tmp_path).stdout.splitlines()
    assert [(v["outcome"], v["disposition"]) for v in map(json.loads, lines)] == [
        ("OUTCOME_OK", ""),
        ("OUTCOME_NOT_OK", "rework"),
        ("OUTCOME_NOT_OK", "scrap"),
        ("OUTCOME_NOT_DECIDABLE", "reinspect"),
    ]


@pytest.mark.slow
def test_box_labels_give_a_detector_once_their_problems_are_told(tmp_path):
    data = save_yolo(tmp_path / "data", 18)
    (data / "images" / "4.png").write_bytes(b"")
    result = run("train", data, "--out", tmp_path / "recipe", "--epochs", 1, "--expect", "bar=0-1")
    assert result.returncode == 0, result.stderr
    assert result.stderr.index("4.png: is unreadable") < result.stderr.index("Training on")
    assert "count 0-1" in result.stdout
    assert load_recipe(tmp_path / "recipe").cards["top-surface"].family == "detector"
