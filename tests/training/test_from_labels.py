"""What `train` does around the training loop.

Toy models stand in for the loop, since their answers are known. The contract test runs the loop.
"""

from pathlib import Path

import numpy as np
import pytest

from linewarden.contract.errors import InputError
from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.datasets import DataSet, Example
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import encode_png
from linewarden.recipe.baseline import read_baseline
from linewarden.recipe.card import InputSpec
from linewarden.training import from_labels
from linewarden.training.job import Fitted
from linewarden.training.options import TrainOptions
from linewarden.training.summary import describe
from linewarden.training.train import train
from support.toy_classes import BLUE, CLASSES, GREEN, RED, classifier_onnx, detector_onnx, scene

STRIPE = (GREEN, 0, 88, 128, 8, 0.2)  # so that no frame is blank


@pytest.fixture(autouse=True)
def jobs(monkeypatch):
    seen = []

    def fit(family, job):
        seen.append(job)
        job.checkpoint.touch()
        onnx, spec = detector_onnx(), InputSpec(max_side=512)
        if family == "classifier":
            onnx, spec = classifier_onnx(), InputSpec(size=(32, 32))
        return Fitted(onnx, "int8", spec, "none", "none", steps=9, epochs=1, resumed_at=4)

    monkeypatch.setattr(from_labels, "fit", fit)
    return seen


def square(colour, place, confidence=1.0):
    return colour, 8 + 32 * place, 16, 16, 16, confidence**0.25


def boxed(folder, photos):
    """Each photo is (labelled squares, other squares). Every other one is for validation."""
    examples = []
    for number, (labelled, others) in enumerate(photos):
        path = folder / f"{number}.png"
        path.write_bytes(encode_png(scene(*labelled, *others, STRIPE)))
        labels = np.array([each[0] for each in labelled], np.int64)
        boxes = np.float32([(x, y, x + w, y + h) for _, x, y, w, h, _ in labelled]).reshape(-1, 4)
        examples.append(Example(path, 128, 96, labels, boxes, not labelled, number))
    return DataSet("boxes", CLASSES["detect"], (*examples[::2],), (*examples[1::2],))


def trained(data, **options):
    return train(data, data.train[0].path.with_name("recipe"), TrainOptions(**options))


def test_without_good_parts_each_class_takes_its_best_f1(tmp_path):
    labelled = [square(RED, 0, 0.9), square(GREEN, 1, 0.5)]
    mistaken = [square(RED, 2, 0.7), square(GREEN, 3, 0.3)]
    training = trained(boxed(tmp_path, [(labelled, mistaken)] * 40))
    confidences = training.recipe.confidences(training.learnt.check)
    assert (confidences["scratch"], confidences["stain"]) == pytest.approx((0.8, 0.4), abs=0.02)
    assert "nothing is known of false rejects" in describe(training)
    assert "resumed an interrupted training at step 4" in describe(training)
    assert not list(tmp_path.glob(".*"))


def test_good_parts_set_the_threshold_and_do_no_other_job(tmp_path, jobs):
    good = [([], [square(RED, 0, 0.15 + number / 1000)]) for number in range(160)]
    data = boxed(tmp_path, good + [([square(RED, 1, 0.9)], [])] * 10)
    training = trained(data, false_reject=0.05)
    calibrating = {photo.path for photo in training.learnt.split.calibrate}
    assert len(calibrating) == 64
    assert not calibrating & {each.photo.path for each in [*jobs[0].train, *jobs[0].validation]}
    inspector = Inspector(training.recipe)
    served = max(inspector.inspect(path).views[0].checks[0].score for path in calibrating)
    assert served <= training.recipe.threshold(training.learnt.check) < served + 0.001
    assert "of 64 held-out good parts, none would be rejected. That meets" in describe(training)


def test_a_defect_that_nobody_labelled_is_named_and_loosens_nothing(tmp_path):
    photos = [([], [square(RED, 0, 0.95 if number in (1, 3, 5) else 0.1)]) for number in range(20)]
    training = trained(boxed(tmp_path, photos + [([square(RED, 1, 0.9)], [])] * 10))
    assert training.learnt.suspects
    assert {photo.path.stem for photo in training.learnt.suspects} <= {"1", "3", "5"}
    assert training.recipe.threshold(training.learnt.check) < 0.6


def test_parts_are_defects_until_their_count_is_given(tmp_path):
    bolts = [square(BLUE, place) for place in range(3)]
    data = boxed(tmp_path, [(bolts, []), (bolts[:2], []), (bolts[:2], [])] * 8)
    training = trained(data)
    assert not any(training.passed.values())
    assert describe(training).endswith("--expect bolt=2-3")
    inspector = Inspector(trained(data, expect={"bolt": 3}).recipe)
    outcomes = [inspector.inspect(scene(*bolts[:count], STRIPE)).outcome for count in (2, 3)]
    assert outcomes == [pb.OUTCOME_NOT_OK, pb.OUTCOME_OK]


def test_boxes_outside_the_region_are_not_learnt(tmp_path, jobs):
    data = boxed(tmp_path, [([square(RED, 0), square(GREEN, 3)], [])] * 12)
    training = trained(data, region={"x": 64, "y": 0, "width": 64, "height": 64})
    assert {tuple(sample.labels) for sample in jobs[0].train} == {(GREEN,)}
    assert training.learnt.classes["stain"].found == 6


def class_photos(folder, good):
    examples = []
    for number in range(30):
        path, label = folder / f"{number}.png", number % 3
        path.write_bytes(encode_png(scene((label, 0, 0, 128, 48), STRIPE)))
        examples.append(Example(path, 128, 96, np.array([label]), group=number))
    return DataSet("classes", CLASSES["classify"], (*examples[:18],), (*examples[18:],), good)


def test_a_classifier_passes_its_good_class_alone(tmp_path, jobs):
    text = describe(trained(class_photos(tmp_path, "good")))
    assert "passes 0 of 8 bad parts and rejects 0 of 4 good ones" in text
    text = describe(trained(class_photos(tmp_path, None)))
    assert "passes 0 of 12 bad parts." in text
    assert "every part will be a reject" in text
    assert [job.good for job in jobs] == [2, None]


@pytest.mark.parametrize(
    ("kind", "options", "named"),
    [
        ("boxes", {"expect": {"nut": 4}}, "--expect nut: the classes are scratch, stain, bolt"),
        ("classes", {"expect": {"bolt": 4}}, "--expect counts boxes"),
        ("classes", {"model": "detector"}, "the data suits classify"),
        (None, {"epochs": 3}, "not trained in epochs"),
    ],
)
def test_options_that_do_not_suit_the_data_are_refused_before_any_work(
    tmp_path, kind, options, named
):
    data = DataSet(kind, CLASSES["detect"], (), ()) if kind else [Path("photo.png")]
    with pytest.raises(InputError, match=named):
        train(data, tmp_path / "recipe", TrainOptions(**options))


def test_an_interruption_keeps_the_checkpoint_and_the_earlier_recipe(tmp_path, jobs, monkeypatch):
    data = class_photos(tmp_path, "good")
    earlier = trained(data).recipe

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(from_labels, "model_files", interrupted)
    with pytest.raises(KeyboardInterrupt):
        trained(data)
    assert jobs[0].checkpoint == jobs[1].checkpoint
    assert jobs[1].checkpoint.exists()
    assert Inspector(earlier.folder).recipe.version == earlier.version


@pytest.mark.parametrize(("good", "measured"), [(30, 15), (0, 20)])
def test_the_baseline_is_of_good_parts_if_there_are_any(tmp_path, good, measured):
    data = boxed(tmp_path, [([], [])] * good + [([square(RED, 1, 0.9)], [])] * 20)
    recipe = trained(data).recipe
    seen = read_baseline(recipe, "top-surface").seen
    (view,) = Inspector(recipe).inspect(data.train[0].path).views
    assert seen == {
        "brightness": (view.brightness,) * measured,
        "sharpness": (view.sharpness,) * measured,
    }
