"""Pretrained timm networks, by their name on the model hub or from a folder."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from linewarden.contract.errors import InputError

_FILES = ("config.json", "model.safetensors")

# timm warns of each layer that a cut-down network leaves out.
logging.getLogger("timm.models._builder").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Pretrained:
    source: str  # as the user gave it
    architecture: str
    name: str
    licence: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    file: Path

    def create(self, **options: Any) -> Any:
        """The network with its weights. The options are those of `timm.create_model`."""
        overlay = {"file": str(self.file), "custom_load": False}
        with refusing(self.source):
            return timm.create_model(
                self.architecture, pretrained=True, pretrained_cfg_overlay=overlay, **options
            )


class Normalise(nn.Module):
    """From uint8 (n, height, width, 3) to what a network was pretrained on, channels first."""

    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(pretrained.mean).view(3, 1, 1))
        self.std = nn.Buffer(255 * torch.tensor(pretrained.std).view(3, 1, 1))

    def forward(self, image: Tensor) -> Tensor:
        return (image.permute(0, 3, 1, 2).float() - self.mean) / self.std


def load_pretrained(weights: str) -> Pretrained:
    config_file, weights_file = (_fetch(weights, name) for name in _FILES)
    with refusing(weights):
        config = json.loads(config_file.read_bytes())
        architecture, stated = config["architecture"], config["pretrained_cfg"]
        mean, std = tuple(stated["mean"]), tuple(stated["std"])
    name, licence = ".".join(filter(None, [architecture, stated.get("tag")])), stated.get("license")
    # timm's own record first: a config.json is not rewritten when its weights are relicensed.
    if name != architecture and timm.is_model_pretrained(name):
        licence = timm.get_pretrained_cfg_value(name, "license")
    return Pretrained(weights, architecture, name, licence or "not stated", mean, std, weights_file)


@contextmanager
def refusing(weights: str) -> Iterator[None]:
    """Blames these weights for a network that cannot be built from them."""
    try:
        yield
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{weights} cannot serve as a backbone: {error}") from error


def _fetch(weights: str, name: str) -> Path:
    if Path(weights).is_dir():
        if not Path(weights, name).is_file():
            raise InputError(f"{weights} has no {name}: it needs {' and '.join(_FILES)}")
        return Path(weights, name)
    try:
        # The cache first, so that the hub is asked nothing once the weights are here.
        cached = huggingface_hub.try_to_load_from_cache(weights, name)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(weights, name))
    except Exception as error:
        raise InputError(
            f"{weights} is no folder, and could not be fetched from the model hub "
            f"({type(error).__name__}). Give --weights a folder with its {' and '.join(_FILES)}."
        ) from error
