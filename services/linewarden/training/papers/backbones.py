"""The pretrained networks that the papers build on."""

import timm
import torch
from safetensors import safe_open
from torch import nn

from linewarden.contract.errors import InputError
from linewarden.training.job import Job
from linewarden.training.pretrained import Pretrained, load_pretrained, refusing

RESNET_50 = "timm/resnet50.tv_in1k"
VGG_16 = "timm/vgg16.tv_in1k"


def load_backbone(job: Job, published: str) -> Pretrained:
    """Other weights may be given, but no other architecture: it is part of the method."""
    pretrained = load_pretrained(job.weights or published)
    if pretrained.architecture != (needed := published.split("/")[1].split(".")[0]):
        raise InputError(
            f"--weights {job.weights} is a {pretrained.architecture}, and this family is built on "
            f"a {needed}, such as {published}"
        )
    return pretrained


def vgg_convolutions(pretrained: Pretrained) -> nn.Sequential:
    """VGG16 up to conv5_3 and its ReLU. The 120 million weights that follow are never read."""
    with torch.device("meta"):
        layers = nn.Sequential(*timm.create_model("vgg16").get_submodule("features").children())
    with refusing(pretrained.source), safe_open(pretrained.file, "pt") as file:
        state = {name: file.get_tensor(f"features.{name}") for name in layers.state_dict()}
        layers.to_empty(device="cpu").load_state_dict(state)
    return layers[:-1]


def freeze_convolutions(layers: nn.Sequential, count: int) -> None:
    """The first so many, with whatever lies between them and the next."""
    starts = [index for index, layer in enumerate(layers) if isinstance(layer, nn.Conv2d)]
    layers[: starts[count]].requires_grad_(False)
