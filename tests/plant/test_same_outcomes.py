"""The two sizes agree on real parts."""

import json

import pytest

from support.command import run
from support.trained import trained
from support.up import running_up

pytestmark = [pytest.mark.ray, pytest.mark.slow]

PARTS = {"mvtec-bottle": 83, "mvtec-screw": 160}


def outcomes(*arguments):
    done = run("inspect", *arguments, "--json")
    assert done.returncode == 1, done.stderr
    return [json.loads(line)["outcome"] for line in done.stdout.splitlines()]


def test_the_plant_gives_every_part_the_outcome_that_embedded_inspect_does(data, tmp_path):
    recipes = {name: trained(data, name) for name in PARTS}
    with running_up(tmp_path, *recipes.values()) as up:
        for name, recipe in recipes.items():
            embedded = outcomes(recipe, data / name / "test")
            assert len(embedded) == PARTS[name]
            assert set(embedded) == {"OUTCOME_OK", "OUTCOME_NOT_OK"}
            assert outcomes(recipe, data / name / "test", "--server", up.address) == embedded
