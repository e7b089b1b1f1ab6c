"""The frozen, pretrained part of the model: exported and quantised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import onnx
import torch

from linewarden.contract.geometry import Image
from linewarden.inference.runtime import Model, OpenVinoModel, float_types
from linewarden.recipe.card import Precision
from linewarden.training.anomaly.features import ConvFeatures, TransformerFeatures
from linewarden.training.export import to_onnx
from linewarden.training.pretrained import load_pretrained, refusing
from linewarden.training.quantise import to_int8

LIGHT_WEIGHTS = "timm/resnet18.tv_in1k"
STRONG_WEIGHTS = "timm/vit_small_patch14_dinov2.lvd142m"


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
    pretrained = load_pretrained(weights)
    is_transformer = pretrained.architecture.startswith("vit_")
    with refusing(weights):
        module = (TransformerFeatures if is_transformer else ConvFeatures)(pretrained)
    graph = to_onnx(module, {"image": torch.zeros(1, 64, 64, 3, dtype=torch.uint8)}, ["features"])
    return Backbone(graph, "float", is_transformer, pretrained.name, pretrained.licence)


def quantise(backbone: Backbone, tiles: Sequence[Image]) -> Backbone:
    """The int8 backbone, with ranges that span these tiles."""
    graph = to_int8(backbone.graph, tiles, is_transformer=backbone.is_transformer)
    return replace(backbone, graph=graph, precision="int8")
