"""A narrowed backbone sees what the whole one saw, with fewer weights."""

import numpy as np
import pytest
import timm
import torch

from linewarden.demo.render import Station, render_mouth
from linewarden.training.anomaly.backbone import LIGHT_WEIGHTS
from linewarden.training.anomaly.features import ConvFeatures
from linewarden.training.anomaly.narrow import can_narrow, narrowed
from linewarden.training.pretrained import load_pretrained


@pytest.fixture(scope="module")
def whole():
    return ConvFeatures(load_pretrained(LIGHT_WEIGHTS)).eval().requires_grad_(False)


def mouth(seed):
    return render_mouth(seed, "chip", Station(scale=0.2)).image[:192]


def weights(network):
    return sum(parameter.numel() for parameter in network.parameters())


def test_it_keeps_the_features_of_a_photo_that_it_never_saw(whole):
    photo = torch.from_numpy(mouth(99))[None]
    before, count = whole(photo), weights(whole)
    narrow = narrowed(whole, [mouth(seed) for seed in range(8)])
    assert 0.5 * count <= weights(narrow) < 0.7 * count
    assert (narrow(photo) - before).square().mean() < 0.1 * before.var(dim=(1, 2)).mean()
    assert torch.equal(whole(photo), before)


def test_blank_tiles_of_several_sizes_leave_it_giving_numbers(whole):
    narrow = narrowed(whole, [np.zeros((48, side, 3), np.uint8) for side in (48, 64)])
    assert narrow(torch.from_numpy(mouth(0))[None]).isfinite().all()


@pytest.mark.parametrize(
    ("architecture", "can"),
    [("resnet34", True), ("resnet50", False), ("seresnet18", False), ("resnetblur18", False)],
)
def test_only_plain_blocks_are_narrowed(architecture, can):
    with torch.device("meta"):
        assert can_narrow(timm.create_model(architecture)) == can
