import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from linewarden.contract.errors import InputError
from linewarden.training.fit import make_plan
from linewarden.training.job import Job, Sample
from linewarden.training.papers.schedule import drops
from linewarden.training.photos import Photo

PHOTO = Photo(Path("a.png"), (256, 256), 1, lambda: np.full((256, 256), 120, np.uint8))
JOB = Job([Sample(PHOTO, np.array([0]), np.array([[9, 9, 99, 99]], np.float32))], [], classes=2)


def test_a_family_takes_its_papers_optimiser_unless_the_run_is_limited():
    published = make_plan("parallel-dw", JOB)
    (group,) = published.optimiser(published.network).param_groups
    assert (group["lr"], group["momentum"], published.steps) == (1e-3, 0.9, 140_000)
    assert published.draw(0).image.shape == (20, 200, 200, 3)
    for limit in ({"epochs": 3}, {"finish_by": time.monotonic() + 60}):
        short = make_plan("parallel-dw", replace(JOB, **limit))
        assert isinstance(short.optimiser(short.network), torch.optim.AdamW)


def test_a_rate_drops_tenfold_at_each_share():
    assert list(map(drops(0.7, 0.85), (0.5, 0.7, 0.9))) == [1, 0.1, 0.01]


def test_the_autoencoder_sees_some_defects_and_is_never_asked_to_give_one_back():
    plan = make_plan("cbam-cae", JOB)
    seen, wanted = torch.cat([plan.draw(step).image.view(2, 8, -1) for step in range(3)], 1)
    assert torch.equal(wanted.amin(1), wanted.amax(1))
    assert 0 < (seen != wanted).any(1).sum() < len(seen)


def test_weights_of_another_architecture_are_refused_by_name(tmp_path):
    config = {"architecture": "resnet18", "pretrained_cfg": {"mean": [0] * 3, "std": [1] * 3}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match="is a resnet18, and this family is built on a vgg16"):
        make_plan("ssd-rfb", replace(JOB, weights=str(tmp_path)))
