import shutil
from pathlib import Path

import onnx
import pytest
import yaml

from linewarden.contract.errors import InputError
from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.inspector import Inspector
from linewarden.recipe.combine import combine
from linewarden.recipe.load import load_recipe
from support import toy
from support.toy_classes import toy_class_recipe

ZONE = {"x": 0, "y": 0, "width": 9, "height": 9}


def test_a_recipe_written_by_0_1_0_keeps_its_version_and_verdicts(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "recipe")
    graph = folder / "models/toy/1/model.textproto"  # kept as text, so that it can be read
    onnx.save(onnx.load(graph), graph.with_suffix(".onnx"))

    inspector = Inspector(folder)
    assert inspector.recipe.version == "9e92cddab0516697"
    assert inspector.inspect(toy.good_image()).outcome == pb.OUTCOME_OK
    assert inspector.inspect(toy.bad_image()).disposition == "scrap"


@pytest.mark.parametrize(
    ("kind", "edit", "named"),
    [
        ("detect", {"classes": {"Bolt": {"count": 4}}}, "classes.Bolt: the model's classes are"),
        ("detect", {"classes": {"bolt": {"count": [5, 4]}}}, "classes.bolt.count: the least"),
        ("detect", {"classes": {"bolt": {"count": -1}}}, "classes.bolt.count"),
        ("detect", {"classes": {"bolt": {"confidence": 50}}}, "classes.bolt.confidence"),
        ("detect", {"classes": {"bolt": {"min_size": 12}}}, "such as 12 px or 0.5 mm"),
        ("detect", {"classes": {"bolt": {"min_size": "2 mm"}}}, "needs the view's mm_per_pixel"),
        ("detect", {"classes": {"bolt": {"disposition": "melt"}}}, "classes.bolt.disposition"),
        ("detect", {"classes": {"bolt": {"good": True, "count": 1}}}, "takes no count"),
        ("detect", {"classes": {"bolt": {"expect": 1}}}, "classes.bolt.expect: unknown key"),
        ("detect", {"threshold": 1}, "below 1"),
        ("detect", {"kind": "classify"}, "kind: the model was trained to be of kind detect"),
        ("classify", {"classes": {"good": {"good": True, "confidence": 0.9}}}, "lower the"),
        ("classify", {"ignore": [ZONE]}, "sees no boxes"),
        (
            "classify",
            {"classes": {label: {"good": True} for label in ("good", "crack", "stain")}},
            "would pass any part",
        ),
    ],
)
def test_a_rule_that_cannot_hold_is_refused_by_its_key(tmp_path, kind, edit, named):
    path = toy_class_recipe(tmp_path, kind).folder / "recipe.yaml"
    fields = yaml.safe_load(path.read_text())
    fields["views"]["top"]["checks"]["surface"] |= edit
    path.write_text(yaml.safe_dump(fields))
    with pytest.raises(InputError, match=named):
        load_recipe(tmp_path)


def test_rules_are_written_as_people_write_them_and_outlast_combining(tmp_path):
    classes = {"bolt": {"count": 4}, "stain": {"min_size": "0.5mm", "disposition": "rework"}}
    view = {"mm_per_pixel": 0.1}
    recipe = toy_class_recipe(tmp_path / "a", "detect", classes=classes, ignore=[ZONE], view=view)
    text = (recipe.folder / "recipe.yaml").read_text()
    assert "bolt: {count: 4}" in text
    assert "stain: {min_size: 0.5 mm, disposition: rework}" in text
    assert combine([recipe], tmp_path / "b", "toy").spec == recipe.spec
