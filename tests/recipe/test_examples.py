"""The example recipes are valid, fit their commands, and do what they say with a toy model."""

import shlex
from pathlib import Path

import pytest
import typer

from linewarden.cli.main import app
from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.inspector import Inspector
from linewarden.recipe.parse import parse_yaml, validate
from linewarden.recipe.schema import RecipeSpec
from linewarden.training.options import FAMILY_KINDS
from support.toy_classes import BLUE, GREEN, RED, scene, tinted, toy_class_recipe

EXAMPLES = Path(__file__).parents[2] / "examples" / "recipes"


def only_check(name):
    spec = validate(RecipeSpec, parse_yaml((EXAMPLES / f"{name}.yaml").read_text(), name), name)
    ((_, check),) = spec.checks()
    return check


def toy_inspector(folder, name, toy_names):
    """The example's class rules, under the names that the toy model has for its classes."""
    check = only_check(name)
    rules = {
        toy_names[label]: rule.model_dump(mode="json") for label, rule in check.classes.items()
    }
    return Inspector(toy_class_recipe(folder, check.kind, classes=rules))


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_an_examples_command_trains_the_model_that_it_names(example):
    (line,) = (line for line in example.read_text().splitlines() if "linewarden train" in line)
    command = typer.main.get_command(app).commands["train"]
    options = command.make_context("train", shlex.split(line)[3:]).params
    check = only_check(example.stem)
    assert check.kind == FAMILY_KINDS[options["model"]]
    assert check.model == f"{options['view']}-{options['check']}"


def test_film_with_a_stain_is_reworked_and_with_a_defect_scrapped(tmp_path):
    names = {"defect": "crack", "stain": "stain", "good": "good"}
    inspector = toy_inspector(tmp_path / "film", "film", names)
    frames = tinted(0.9, 0.05, 0.05), tinted(0.05, 0.9, 0.05), tinted(0.05, 0.05, 0.9)
    verdicts = [inspector.inspect(frame) for frame in frames]
    assert [verdict.disposition for verdict in verdicts] == ["scrap", "rework", ""]
    assert verdicts[2].outcome == pb.OUTCOME_OK


def test_a_kit_passes_with_four_of_each_and_nothing_else(tmp_path):
    names = {"bolt": "bolt", "washer": "stain", "nut": "scratch"}
    inspector = toy_inspector(tmp_path / "kit", "fastener-count", names)
    kit = [(colour, 32 * i, y, 16, 16) for colour, y in ((BLUE, 0), (GREEN, 32)) for i in range(4)]
    kits = kit, kit[1:], [*kit, (RED, 0, 64, 16, 16)]
    outcomes = [inspector.inspect(scene(*things)).outcome for things in kits]
    assert outcomes == [pb.OUTCOME_OK, pb.OUTCOME_NOT_OK, pb.OUTCOME_NOT_OK]
