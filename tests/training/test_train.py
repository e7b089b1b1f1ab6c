import os
import shutil
import subprocess
import sys

import cv2
import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest

from linewarden.contract.errors import InputError
from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import as_rgb, read_image
from linewarden.recipe.baseline import quantities, read_baseline
from linewarden.recipe.card import onnx_path
from linewarden.training.anomaly import train as anomaly
from linewarden.training.anomaly.backbone import LIGHT_WEIGHTS, STRONG_WEIGHTS
from linewarden.training.summary import describe
from support.plates import DEFECT, moving_plate, noisy, plate, quick_train, save_photos

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    return quick_train(tmp_path_factory.mktemp("fixed"), [plate(n) for n in range(40)])


def assert_tells_apart(recipe, draw):
    inspector = Inspector(recipe)
    good, bad = (
        [inspector.inspect(draw(seed, defect=defect)).outcome for seed in range(1000, 1020)]
        for defect in (False, True)
    )
    assert good.count(pb.OUTCOME_OK) >= 19
    assert bad == [pb.OUTCOME_NOT_OK] * 20


def test_a_part_that_stays_put_is_inspected_whole(fixed):
    assert fixed.recipe.spec.views["top"].locate is None
    assert_tells_apart(fixed.recipe, plate)
    box = Inspector(fixed.recipe).inspect(plate(99, defect=True)).views[0].checks[0].findings[0].box
    assert box.x < DEFECT[0] < box.x + box.width < box.x + 80
    assert box.y < DEFECT[1] < box.y + box.height < box.y + 80


def test_no_photo_does_two_jobs(fixed):
    split = fixed.learnt.split
    paths = [photo.path for photo in split.fit + split.tune + split.calibrate]
    assert len(set(paths)) == len(paths) == 40


def test_serving_gives_the_very_scores_that_set_the_threshold(fixed):
    inspector = Inspector(fixed.recipe)
    served = [
        inspector.inspect(p.path).views[0].checks[0].score for p in fixed.learnt.split.calibrate
    ]
    calibrated = fixed.recipe.cards["top-surface"].calibration.good_scores
    assert sorted(served) == pytest.approx(calibrated, rel=1e-6)


def test_it_says_what_the_photos_support(fixed):
    last = describe(fixed).split("\n")[-1]
    assert "a false-reject rate of 26% at 95% confidence: of 10 held-out good parts, none" in last
    assert "299 held-out parts, which is 749 more photos" in last


def test_the_graph_is_plain_onnx_that_another_runtime_runs_in_batches(fixed):
    graph = fixed.recipe.read(onnx_path("top-surface"))
    onnx.checker.check_model(graph)
    card = fixed.recipe.cards["top-surface"]
    batch = np.stack([as_rgb(read_image(fixed.recipe.folder / r.file)) for r in card.references])
    heat, scores = onnxruntime.InferenceSession(graph).run(["heat", "score"], {"image": batch})
    assert heat.shape == (4, batch.shape[1] // 16, batch.shape[2] // 16)
    assert scores == pytest.approx([reference.score for reference in card.references], rel=0.05)


def test_a_cpu_without_vnni_or_bf16_proves_parity(fixed, tmp_path):
    (photo,) = save_photos(tmp_path, [plate(99, defect=True)])
    command = [sys.executable, "-m", "linewarden", "inspect", fixed.recipe.folder, photo]
    result = subprocess.run(
        command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}, capture_output=True, text=True
    )
    assert (result.returncode, result.stdout.split()[0]) == (1, "NOT_OK"), result.stderr


def test_a_part_that_moves_is_followed_and_the_same_photos_give_the_same_recipe(tmp_path):
    photos = [moving_plate(n) for n in range(30)]
    training = quick_train(tmp_path / "a", photos)
    region = training.recipe.spec.views["top"].checks["surface"].region
    assert 164 <= region.width <= 190
    assert 100 <= region.height <= 126
    assert read_image(training.picture).shape == (350, 440, 3)
    assert_tells_apart(training.recipe, moving_plate)
    served = quantities(Inspector(training.recipe).inspect(photos[0]).views[0])
    seen = read_baseline(training.recipe, "top-surface").seen
    assert len(served) == len(seen) == 6
    assert all(round(value, 4) in seen[kind] for kind, value in served.items())
    belt = noisy(np.full((350, 440), 40), np.random.default_rng(0))
    assert Inspector(training.recipe).inspect(belt).outcome == pb.OUTCOME_NOT_DECIDABLE
    assert quick_train(tmp_path / "b", photos).recipe.version == training.recipe.version


def test_ten_photos_are_enough_and_nine_are_not(tmp_path):
    assert_tells_apart(quick_train(tmp_path, [plate(n) for n in range(10)]).recipe, plate)
    with pytest.raises(InputError, match="at least 10 photos, and 9 can be used"):
        quick_train(tmp_path, [plate(n) for n in range(9)])


def test_defective_and_unusable_photos_are_named_and_teach_nothing(tmp_path):
    photos = [plate(n, defect=n in (3, 17, 31)) for n in range(60)]
    photos += [np.zeros((128, 192), np.uint8), plate(0)[:64]]
    training = quick_train(tmp_path, photos)
    assert {"3", "17", "31"} <= {photo.path.stem for photo in training.learnt.suspects}
    assert len(training.learnt.suspects) <= 4
    assert {path.stem for path in training.left_out} == {"60", "61"}
    assert all(f"good/{number}.png" in describe(training) for number in (3, 17, 31, 60, 61))
    assert_tells_apart(training.recipe, plate)


def test_a_burst_counts_as_one_part(tmp_path):
    rng = np.random.default_rng(0)
    photos = [noisy(plate(n), rng) for n in rng.permutation(np.arange(12).repeat(8))]
    training = quick_train(tmp_path, photos)
    assert "the different parts among them number 12" in describe(training)
    assert "of 3 held-out good parts" in describe(training)
    assert_tells_apart(training.recipe, plate)


def test_a_frame_too_large_for_one_pass_is_tiled(tmp_path):
    def strip(seed, defect=False):
        return np.hstack([plate(7 * seed + n, defect=defect and n == seed % 7) for n in range(7)])

    assert_tells_apart(quick_train(tmp_path, [strip(n) for n in range(16)], scale=1).recipe, strip)


def test_frames_of_varied_size_are_judged_at_one_scale(tmp_path):
    def cut(seed, defect=False):
        return plate(seed, defect=defect)[:, : 150 + seed * 7 % 42]

    training = quick_train(tmp_path, [cut(n) for n in range(40)])
    assert_tells_apart(training.recipe, cut)
    doubled = cv2.resize(plate(0), None, fx=2, fy=2)
    assert Inspector(training.recipe).inspect(doubled).cause == pb.CAUSE_WRONG_FRAME


@pytest.mark.parametrize(
    ("weights", "licence"), [(LIGHT_WEIGHTS, "bsd-3-clause"), (STRONG_WEIGHTS, "apache-2.0")]
)
def test_weights_come_from_a_folder(tmp_path, weights, licence):
    for name in ("config.json", "model.safetensors"):
        with pytest.raises(InputError, match=f"has no {name}"):
            quick_train(tmp_path, [], weights=str(tmp_path))
        shutil.copy(huggingface_hub.hf_hub_download(weights, name), tmp_path)
    training = quick_train(tmp_path, [plate(n) for n in range(30)], weights=str(tmp_path))
    card = training.recipe.cards["top-surface"]
    assert (f"timm/{card.weights}", card.licence) == (weights, licence)
    assert_tells_apart(training.recipe, plate)


def test_floating_point_is_kept_where_int8_costs_too_much(tmp_path, monkeypatch):
    monkeypatch.setattr(anomaly, "_INT8_LOSS", -1)
    training = quick_train(tmp_path, [plate(n) for n in range(30)])
    assert training.recipe.cards["top-surface"].precision == "float"
    assert_tells_apart(training.recipe, plate)


def test_an_empty_belt_is_no_good_texture(tmp_path):
    def brushed(seed):
        rng = np.random.default_rng(seed)
        grain = cv2.resize(rng.normal(0, 10, (4, 160)), (160, 160))
        shading = cv2.resize(rng.normal(120, 25, (3, 3)), (160, 160))
        return noisy(shading + grain + rng.normal(0, 5, grain.shape), rng)

    inspector = Inspector(quick_train(tmp_path, [brushed(n) for n in range(40)]).recipe)
    assert inspector.inspect(brushed(100)).outcome == pb.OUTCOME_OK
    belt = np.random.default_rng(0).normal(120, 9, (160, 160)).astype(np.uint8)
    assert inspector.inspect(belt).outcome == pb.OUTCOME_NOT_OK


def test_a_model_fitted_on_shrunk_copies_judges_whole_frames(tmp_path):
    def large(seed, defect=False):
        return cv2.resize(moving_plate(seed, defect=defect), None, fx=3, fy=3)

    training = quick_train(tmp_path, [large(n) for n in range(30)], scale=0.33)
    assert training.recipe.spec.views["top"].locate
    assert_tells_apart(training.recipe, large)


def test_a_region_may_lie_beside_the_located_part(tmp_path):
    photos = [moving_plate(n) for n in range(20)]
    first = quick_train(tmp_path / "first", photos).recipe
    beside = {"x": 20, "y": -60, "width": 96, "height": 48}
    training = quick_train(tmp_path / "second", photos, template=first.folder, region=beside)
    assert training.recipe.spec.views["top"].locate == first.spec.views["top"].locate
    assert Inspector(training.recipe).inspect(moving_plate(50)).outcome == pb.OUTCOME_OK


def test_a_user_s_own_template_is_the_region(tmp_path):
    (template,) = save_photos(tmp_path, [plate(0)])
    training = quick_train(tmp_path, [moving_plate(n) for n in range(30)], template=template)
    assert training.recipe.cards["top-surface"].region_size == (192, 128)
    assert_tells_apart(training.recipe, moving_plate)
