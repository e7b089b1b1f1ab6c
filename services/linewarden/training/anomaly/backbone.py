"""The frozen, pretrained part of the model: fetched, exported and quantised."""

import json
import logging
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path

import huggingface_hub
import nncf
import onnx
import timm
import torch
from safetensors import SafetensorError

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Image
from linewarden.inference.runtime import Model, OpenVinoModel, float_types
from linewarden.recipe.card import Precision
from linewarden.training.anomaly.features import ConvFeatures, TransformerFeatures
from linewarden.training.export import to_onnx

LIGHT_WEIGHTS = "timm/resnet18.tv_in1k"
STRONG_WEIGHTS = "timm/vit_small_patch14_dinov2.lvd142m"

_FILES = ("config.json", "model.safetensors")

# NNCF's import of this warns that a CUDA toolkit has no GPU, which nothing here needs.
logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Backbone:
    graph: onnx.ModelProto  # from `image` to `features`
    precision: Precision
    is_transformer: bool
    name: str
    licence: str

    def compile(self) -> Model:
        return OpenVinoModel(self.graph.SerializeToString(), float_types(self.precision)[0])


def load_backbone(weights: str) -> Backbone:
    """A timm model, by its name on the model hub or from a folder."""
    config_file, weights_file = (_fetch(weights, name) for name in _FILES)
    try:
        config = json.loads(config_file.read_bytes())
        architecture, pretrained = config["architecture"], config["pretrained_cfg"]
        is_transformer = architecture.startswith("vit_")
        features = TransformerFeatures if is_transformer else ConvFeatures
        module = features(architecture, pretrained, str(weights_file))
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"{weights} cannot serve as a backbone: {error}") from error
    graph = to_onnx(module, {"image": torch.zeros(1, 64, 64, 3, dtype=torch.uint8)}, ["features"])
    name = ".".join(filter(None, [architecture, pretrained.get("tag")]))
    # timm's own record first: a config.json is not rewritten when its weights are relicensed.
    if name != architecture and timm.is_model_pretrained(name):
        pretrained = {"license": timm.get_pretrained_cfg_value(name, "license")}
    return Backbone(graph, "float", is_transformer, name, pretrained.get("license") or "not stated")


def quantise(backbone: Backbone, tiles: Sequence[Image]) -> Backbone:
    """The int8 backbone, with ranges that span these tiles."""
    nncf.set_log_level(logging.ERROR)
    advanced = nncf.AdvancedQuantizationParameters(
        disable_bias_correction=True,  # the head is fitted on these features, bias and all
        overflow_fix=nncf.OverflowFix.ENABLE,  # 7-bit weights: CPUs without VNNI then agree
    )
    with redirect_stdout(StringIO()):  # NNCF draws bars of its own
        graph = nncf.quantize(
            backbone.graph,
            nncf.Dataset([{"image": tile[None]} for tile in tiles]),
            subset_size=len(tiles),
            model_type=nncf.ModelType.TRANSFORMER if backbone.is_transformer else None,
            advanced_parameters=advanced,
        )
    return replace(backbone, graph=graph, precision="int8")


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
