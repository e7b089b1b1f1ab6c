import json

import pytest
import typer
from typer.testing import CliRunner

from linewarden.cli.locate import locate
from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Pose
from linewarden.preprocess.decode import encode_png, read_image
from locate.scenes import belt, paint, polygon, template_of


@pytest.fixture
def run(tmp_path, monkeypatch):
    scene = belt()
    for pose in (Pose(100.5, 120, 30), Pose(350, 250, -100)):
        scene = paint(scene, polygon(1), 60, pose)
    for name, image in {"part": template_of(polygon(1), 60), "two": scene, "none": belt()}.items():
        (tmp_path / f"{name}.png").write_bytes(encode_png(image))
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(locate)
    return lambda words: CliRunner().invoke(app, words, catch_exceptions=False)


def test_json_has_one_match_a_line(run):
    result = run("part.png two.png --all --json")
    left, _ = sorted(map(json.loads, result.stdout.splitlines()), key=lambda match: match["x"])
    expected = {"x": 100.5, "y": 120, "angle": 30, "scale": 1, "score": 1}
    assert left == pytest.approx(expected, abs=0.2)
    assert result.exit_code == 0


def test_the_table_and_the_picture_show_the_best_match(run, tmp_path):
    header, _ = run("part.png two.png --draw seen.png").stdout.splitlines()
    assert header.split() == ["x", "y", "angle", "scale", "score"]
    assert read_image(tmp_path / "seen.png").shape == (*belt().shape, 3)


@pytest.mark.parametrize("words", ["none.png", "two.png --max-angle 5", "two.png --scale 1.5 1.6"])
def test_no_match_exits_1_with_nothing_on_standard_output(run, words):
    result = run(f"part.png {words} --json")
    assert (result.exit_code, result.stdout) == (1, "")


def test_a_score_out_of_range_is_refused(run):
    with pytest.raises(InputError, match="--min-score"):
        run("part.png two.png --min-score nan")
