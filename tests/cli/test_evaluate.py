import json
import os
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from linewarden.cli.evaluate import evaluate
from linewarden.contract.errors import InputError
from linewarden.contract.frames import as_frame
from linewarden.evaluation.report import MAX_CARDS
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import encode_png
from support.toy import SPOT, bad_image, good_image, toy_recipe

app = typer.Typer()
app.command()(evaluate)
MASK = (bad_image() == 255).astype(np.uint8)


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return toy_recipe(tmp_path / "recipe")


def spotted(level, seed=0):
    """A frame that is rejected if the level is over 127."""
    x, y, width, height = SPOT
    image = good_image(seed)
    image[y : y + height, x : x + width] = level
    return image


def write(images):
    for name, image in images.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_bytes(b"" if image is None else encode_png(image))


def run(*arguments):
    result = CliRunner().invoke(app, ["recipe", "set", *arguments], catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def figures(*arguments):
    return json.loads(run("--json", *arguments), parse_constant=pytest.fail)


def mixed_set():
    levels = {"good": [70, 80, 110, 150], "dent": [100, 200], "hole": [140, 255]}
    write({f"test/{name}/{n}.png": spotted(n) for name in levels for n in levels[name]})
    write({"test/good/empty.png": None, "train/good/0.png": good_image()})


def test_figures_match_a_count_by_hand():
    mixed_set()
    found = figures()
    assert (found["data"], found["good_parts"], found["bad_parts"]) == ("set/test", 5, 4)
    assert found["image_auroc"] == pytest.approx((2 + 4 + 3 + 4) / 20)
    assert (found["escapes"], found["escape_rate"]) == (1, 0.25)
    assert found["escape_rate_interval"] == pytest.approx([0.0063, 0.8059], abs=1e-4)
    assert found["escape_ids"] == ["set/test/dent/100.png"]
    assert found["false_reject_ids"] == ["set/test/good/150.png", "set/test/good/empty.png"]
    assert found["not_decidable_by_cause"] == {"CAUSE_UNREADABLE_FRAME": 1}
    assert found["pixel_auroc"] is None
    assert [(each["label"], each["errors"], each["image_auroc"]) for each in found["classes"]] == [
        ("good", 2, None),
        ("dent", 1, pytest.approx(0.6)),
        ("hole", 0, pytest.approx(0.7)),
    ]


def test_the_terminal_shows_the_split_and_the_figures():
    mixed_set()
    text = " ".join(run().split())
    for words in ("on set/test", "Escapes 1 of 4", "False rejects 2 of 5", "1 unreadable frame"):
        assert words in text


@pytest.mark.parametrize(
    "mask", [MASK, MASK * 255, np.dstack([MASK * 128, 0 * MASK, 0 * MASK]), MASK[::2, ::2]]
)
def test_pixel_auroc_covers_good_frames_and_masked_ones_as_sklearn_would(recipe, mask):
    frames = {"good/0": good_image(), "good/1": spotted(90, 1)}
    frames |= {"dent/0": spotted(54, 2), "dent/1": spotted(200, 3)}
    write({f"test/{name}.png": image for name, image in frames.items()})
    write({f"ground_truth/dent/{index}_mask.png": mask for index in range(2)})
    write({"test/dent/no_mask_known.png": bad_image(), "test/good/empty.png": None})
    inspector = Inspector(recipe)
    heat = [
        inspector.examine("top", as_frame(image)).heat["surface"].smoothed().in_frame(image.shape)
        for image in frames.values()
    ]
    expected = roc_auc_score(np.ravel([0 * MASK, 0 * MASK, MASK, MASK]), np.ravel(heat))
    found = figures()
    assert found["pixel_auroc"] == pytest.approx(expected, abs=1e-4)
    assert found["pixel_frames"] == 4


def test_a_mask_of_another_shape_is_refused():
    write({"bad/0.png": bad_image(), "bad/0_mask.png": cv2.resize(MASK, (64, 64))})
    with pytest.raises(InputError, match=r"0_mask\.png is 64x64"):
        run()


@pytest.mark.parametrize(
    ("folder", "image", "rates"),
    [("good", good_image(), [None, 0]), ("bad", good_image(), [1, None]), ("bad", None, [0, None])],
)
def test_one_kind_of_part_gives_what_it_can(folder, image, rates):
    write({f"{folder}/0.png": image})
    found = figures("--report", "report.html")
    assert [found["escape_rate"], found["false_reject_rate"]] == rates
    assert found["image_auroc"] is None
    assert "needs both good and bad parts" in Path("report.html").read_text()


def test_with_several_views_a_folder_is_a_part_and_its_worst_view_counts():
    toy_recipe(Path("recipe"), views=("top", "side"))
    write({f"{part}/top.png": good_image() for part in ("fine/a", "fine/b", "hole/a")})
    write({"fine/a/side.png": good_image(), "hole/a/side.png": bad_image()})
    write({"masks/hole/a/side.png": MASK})
    found = figures("--good", "fine", "--report", "report.html")
    assert (found["parts"], found["escapes"], found["false_reject_ids"]) == (3, 0, ["set/fine/b"])
    assert found["not_decidable_by_cause"] == {"CAUSE_MISSING_VIEW": 1}
    assert found["pixel_auroc"] > 0.99
    assert "hole/a (side)" in Path("report.html").read_text()


def test_the_report_shows_each_kind_of_case_and_needs_no_other_file():
    mixed_set()
    run("--report", "out/report.html")
    page = Path("out/report.html").read_text()
    galleries = {part.split(" <")[0]: part for part in page.split("<h2>")}
    for title, name in {
        "Escapes": "dent/100.png",
        "False rejects": "good/150.png",
        "Not decidable": "good/empty.png",
        "Closest calls: bad parts": "hole/140.png",
        "Closest calls: good parts": "good/110.png",
    }.items():
        assert re.search(r">([^<]*)</b>", galleries[title])[1] == name
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}
    bars = re.findall(r'x="([\d.]+)"[^>]*><title>(\d+)', page)
    threshold = float(re.search(r'class="threshold" x1="([\d.]+)"', page)[1])
    assert [sum(int(n) for x, n in bars if (float(x) > threshold) == side) for side in (0, 1)] == [
        4,
        4,
    ]


def test_names_stay_text_and_the_report_stays_small():
    label = os.fsdecode(b'<script>"[red]\xff')
    write({f"{label}{n}/<img src=x>.png": good_image(n) for n in range(70)})
    write({"good/0.png": good_image()})
    assert r'<script>"[red]\xff0' in run("--report", "report.html")
    page = Path("report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count("<img") == 2 * (MAX_CARDS + 1)
    assert page.count("<tr>") == 51


def test_pasted_defects_count_in_no_figure_but_their_own():
    mixed_set()
    write({"ground_truth/hole/255_mask.png": MASK})
    real = figures()
    write({f"test/pasted_dent/{level}.png": spotted(level) for level in (60, 210, 220)})
    write({"ground_truth/pasted_dent/60_mask.png": MASK})
    found = figures("--report", "report.html")
    pasted = found["pasted"]
    assert (pasted["parts"], pasted["escape_ids"]) == (3, ["set/test/pasted_dent/60.png"])
    assert pasted["image_auroc"] == pytest.approx(8 / 15)
    assert {key for key in real if real[key] != found[key] and "ms_" not in key} == {"pasted"}
    assert "Pasted escapes 1 of 3" in " ".join(run().split())
