"""The two sizes agree on real parts."""

import json
import shutil

import pytest
import yaml

from support.command import run
from support.trained import trained
from support.up import running_up

pytestmark = [pytest.mark.ray, pytest.mark.slow]

PARTS = {"mvtec-bottle": 83, "mvtec-screw": 160}


def patient_copy(recipe, folder):
    """With a deadline that a busy machine keeps."""
    spec = shutil.copytree(recipe, folder) / "recipe.yaml"
    spec.write_text(yaml.safe_dump(yaml.safe_load(spec.read_text()) | {"deadline_ms": 20_000}))
    return folder


def outcomes(*arguments):
    done = run("inspect", *arguments, "--json")
    assert done.returncode == 1, done.stderr
    return [json.loads(line)["outcome"] for line in done.stdout.splitlines()]


def test_the_plant_gives_every_part_the_outcome_that_embedded_inspect_does(data, tmp_path):
    recipes = {name: patient_copy(trained(data, name), tmp_path / name) for name in PARTS}
    with running_up(tmp_path / "data", *recipes.values()) as up:
        for name, recipe in recipes.items():
            embedded = outcomes(recipe, data / name / "test")
            assert len(embedded) == PARTS[name]
            assert set(embedded) == {"OUTCOME_OK", "OUTCOME_NOT_OK"}
            assert outcomes(recipe, data / name / "test", "--server", up.address) == embedded
