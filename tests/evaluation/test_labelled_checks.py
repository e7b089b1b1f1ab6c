"""`evaluate` on detectors and classifiers."""

import json
from pathlib import Path

import pytest
import typer
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from typer.testing import CliRunner

from linewarden.cli.evaluate import evaluate
from linewarden.preprocess.decode import encode_png
from support.labels import voc, write
from support.toy_classes import BLUE, GREEN, RED, scene, tinted, toy_class_recipe

app = typer.Typer()
app.command()(evaluate)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    return CliRunner().invoke(app, ["recipe", "set", *arguments], catch_exceptions=False)


def figures():
    return json.loads(run("--json", "--report", "report.html").stdout, parse_constant=pytest.fail)


def frame(name, shown, labelled):
    """Squares of 16 px: shown as (colour, x, strength), and labelled as (class, x)."""
    image = scene(*((colour, x, 16, 16, 16, strength) for colour, x, strength in shown))
    write(f"{name}.png", encode_png(image))
    write(f"{name}.xml", voc([(label, x, 16, x + 16, 32) for label, x in labelled], (128, 96)))


def test_a_detector_is_measured_on_its_boxes_and_its_parts():
    toy_class_recipe(Path("recipe"), "detect")
    frame("hit", [(RED, 16, 1)], [("Scratch", 16)])
    frame("faint", [(RED, 16, 0.7)], [("scratch", 16)])
    frame("confused", [(GREEN, 48, 1)], [("&lt;b>hole", 48)])
    frame("clean", [], [])
    frame("smudged", [(GREEN, 48, 0.95)], [])
    write("unlabelled.png", b"")
    found = figures()
    assert (found["escape_ids"], found["false_reject_ids"]) == (
        ["set/faint.png"],
        ["set/smudged.png"],
    )
    boxes = found["detection"]
    assert [(each["label"], each["recall"], each["ap50"]) for each in boxes["classes"]] == [
        ("scratch", 0.5, pytest.approx(1)),  # the faint one counts towards its AP
        ("stain", None, None),
        ("bolt", None, None),
        ("<b>hole", 0, 0),
    ]
    assert (boxes["map50"], boxes["f1"]) == pytest.approx((0.5, 1 / 3))
    assert boxes["confusion"][3][1] == boxes["confusion"][4][1] == boxes["confusion"][0][4] == 1
    assert (found["classification"], found["pixel_auroc"]) == (None, None)
    assert found["problems"] == ["set/unlabelled.png: has no label: left out"]
    page = Path("report.html").read_text()
    assert "<b>hole" not in page
    for words in ("1 &lt;b&gt;hole taken for stain", "1 scratch missed", "1 false stain"):
        assert words in page
    assert page.count("<polygon") == 2
    shown = run()
    assert "mAP50 0.500" in " ".join(shown.stdout.split())
    assert "unlabelled.png" in shown.stderr


def test_a_counted_class_is_no_defect_but_a_wrong_count_is():
    toy_class_recipe(Path("recipe"), "detect", classes={"bolt": {"count": 2}})
    bolts, labels = [(BLUE, 16, 1), (BLUE, 48, 1)], [("bolt", 16), ("bolt", 48)]
    frame("whole", bolts, labels)
    frame("short", bolts[:1], labels[:1])
    frame("bare", [], [])
    frame("scratched", [*bolts, (RED, 80, 1)], [*labels, ("scratch", 80)])
    found = figures()
    assert [(each["label"], each["parts"], each["errors"]) for each in found["classes"]] == [
        ("good", 1, 0),
        ("scratch", 1, 0),
        ("wrong count", 2, 0),
    ]
    assert found["detection"]["f1"] == 1


def test_a_classifier_is_measured_as_sklearn_would():
    toy_class_recipe(Path("recipe"), "classify")
    shares = {"crack": (0.8, 0.1, 0.1), "stain": (0.1, 0.7, 0.2), "OK": (0.1, 0.1, 0.8)}
    true = ["crack", "crack", "crack", "stain", "OK", "OK", "OK", "OK"]
    told = ["crack", "stain", "OK", "stain", "OK", "OK", "OK", "unreadable"]
    for number, (folder, looks) in enumerate(zip(true, told, strict=True)):
        image = encode_png(tinted(*shares[looks])) if looks in shares else b""
        write(f"test/{folder}/{number}.png", image)
    found = figures()
    classes = found["classification"]
    assert classes["accuracy"] == pytest.approx(accuracy_score(true, told))
    with pytest.warns(UserWarning, match="not in y_true"):
        assert classes["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(true, told))
    assert classes["confusion"][:3] == [[1, 1, 1, 0], [0, 1, 0, 0], [0, 0, 3, 1]]
    assert (found["escapes"], found["false_rejects"], found["detection"]) == (1, 1, None)
    assert "crack taken for stain" in Path("report.html").read_text()


def test_the_recipe_says_which_folders_are_good():
    toy_class_recipe(Path("recipe"), "classify", classes={"stain": {"good": True}})
    write("stain/0.png", encode_png(tinted(0.1, 0.8, 0.1)))
    write("crack/0.png", encode_png(tinted(0.8, 0.1, 0.1)))
    found = figures()
    assert (found["good_parts"], found["bad_parts"], found["false_rejects"]) == (1, 1, 0)
