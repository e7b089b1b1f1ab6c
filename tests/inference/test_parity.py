"""Which departures of a detector or a classifier keep it from taking parts."""

import numpy as np
import pytest

from linewarden.inference.parity import load_proven, parity_fault
from linewarden.inference.runtime import OpenVinoModel
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import card_path
from support.toy import bad_image, toy_files, toy_recipe
from support.toy_classes import toy_class_recipe


def fault(recipe, output, change):
    model = load_proven(recipe, "toy")

    def altered(tile):
        outputs = dict(model(tile))
        return outputs | {output: np.float32(change(outputs[output]))}

    return parity_fault(recipe, "toy", altered)


@pytest.mark.parametrize(
    ("kind", "output", "change", "named"),
    [
        ("detect", "scores", lambda scores: scores * 0.98, None),
        ("detect", "boxes", lambda boxes: boxes + 0.7, None),
        ("detect", "scores", lambda scores: scores * 0.9, "for scratch"),
        ("detect", "scores", lambda scores: scores * np.nan, "not a number"),
        ("detect", "labels", lambda labels: (labels + 1) % 3, "for stain"),
        ("detect", "boxes", lambda boxes: boxes + 3, "has no"),
        ("detect", "boxes", lambda boxes: boxes / 128, "has no"),
        ("classify", "probabilities", lambda each: 0.97 * each + 0.01, None),
        ("classify", "probabilities", lambda each: np.roll(each, 1), "for stain"),
        ("classify", "probabilities", lambda each: each[:0], "fails"),
    ],
)
def test_rounding_is_allowed_and_no_more(tmp_path, kind, output, change, named):
    found = fault(toy_class_recipe(tmp_path, kind), output, change)
    assert named in found if named else found is None


@pytest.mark.parametrize(
    "classes",
    [
        {"scratch": {"confidence": 0.99}, "bolt": {"good": True}},
        {"bolt": {"confidence": 0.99, "count": 1}},
    ],
)
def test_a_drift_within_the_tolerance_may_change_no_outcome_or_count(tmp_path, classes):
    recipe = toy_class_recipe(tmp_path, "detect", classes=classes)
    assert "another outcome" in fault(recipe, "scores", lambda scores: scores * 0.98)


@pytest.mark.parametrize(("drift", "one_size"), [(1, True), (1.01, False)])
def test_int8_is_compiled_for_one_size_only_if_no_score_moves(
    tmp_path, monkeypatch, drift, one_size
):
    def compiled(onnx, float_type, usual):
        model = OpenVinoModel(onnx, float_type, usual)
        return lambda tile: {
            "score": model(tile)["score"] * (drift if usual else 1),
            "usual": usual,
        }

    files = toy_files()
    files[card_path("toy")] = files[card_path("toy")].replace(b'"float"', b'"int8"')
    monkeypatch.setattr("linewarden.inference.parity.OpenVinoModel", compiled)
    model = load_proven(toy_recipe(tmp_path, files=files), "toy")
    assert bool(model(as_rgb(bad_image()))["usual"]) == one_size
