"""An SSD on a ResNet-50 with global context blocks, whose maps are fused from the top down."""

import math
from itertools import pairwise

import torch
from timm.layers.global_context import GlobalContext
from timm.models.resnet import Bottleneck
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation, sigmoid_focal_loss

from linewarden.training.papers.boxes import best_candidates, shifted
from linewarden.training.papers.ssd import CODER, Level, SsdHead, match
from linewarden.training.plan import Batch, Network

_WIDTH = 256
_DILATIONS = (3, 5, 7, 9)
_CHANNELS = (512, 1024, 2048, 512, 256, 256)  # of layer2 to layer4, and of the three extra pairs
_PRIOR = 0.01  # every score at the start, so that the background does not swamp the first steps
_PLACING_WEIGHT = 0.2  # SSD's offsets are scaled up by 5 and 10, and would swamp a focal loss


class ScaleFusion(nn.Module):
    """A map plus the one above it, stacked with four dilated convolutions of that sum."""

    def __init__(self) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(
            Conv2dNormActivation(_WIDTH, _WIDTH, dilation=dilation) for dilation in _DILATIONS
        )
        self.fuse = Conv2dNormActivation((1 + len(_DILATIONS)) * _WIDTH, _WIDTH, 1)

    def forward(self, own: Tensor, above: Tensor) -> Tensor:
        rows, columns = (int(side) for side in own.shape[2:])
        both = own + functional.interpolate(above, scale_factor=2.0)[:, :, :rows, :columns]
        fused: Tensor = self.fuse(torch.cat([both, *(wider(both) for wider in self.dilated)], 1))
        return fused


class SsdGc(Network):
    def __init__(self, normalise: nn.Module, resnet: nn.Module, side: int, classes: int) -> None:
        """`resnet` is timm's, and gives the maps of its last three layers."""
        super().__init__()
        for block in [module for module in resnet.modules() if isinstance(module, Bottleneck)]:
            block.se = _global_context(block.conv3.out_channels)  # timm's place for attention
        self.normalise, self.resnet = normalise, resnet
        self.extras = nn.ModuleList(
            nn.Sequential(
                Conv2dNormActivation(inputs, outputs // 2, 1),
                Conv2dNormActivation(outputs // 2, outputs, 3, stride=2),
            )
            for inputs, outputs in pairwise(_CHANNELS[2:])
        )
        self.laterals = nn.ModuleList(Conv2dNormActivation(n, _WIDTH, 1) for n in _CHANNELS)
        self.fusions = nn.ModuleList(ScaleFusion() for _ in _CHANNELS[1:])
        levels = [Level(math.ceil(side / (8 << level)), _WIDTH) for level in range(len(_CHANNELS))]
        self.head = SsdHead(side, levels, torch.full((classes,), _PRIOR).logit())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, offsets = self.head(self.maps(image))
        return best_candidates(shifted(self.head.default_boxes, offsets, CODER), logits.sigmoid())

    def loss(self, batch: Batch) -> Tensor:
        logits, offsets = self.head(self.maps(batch.image))
        return detection_loss(logits, offsets, self.head.default_boxes, batch)

    def maps(self, image: Tensor) -> list[Tensor]:
        maps = list(self.resnet(self.normalise(image)))
        for extra in self.extras:
            maps.append(extra(maps[-1]))
        maps = [lateral(own) for lateral, own in zip(self.laterals, maps, strict=True)]
        for level in reversed(range(len(self.fusions))):
            maps[level] = self.fusions[level](maps[level], maps[level + 1])
        return maps


def detection_loss(logits: Tensor, offsets: Tensor, default_boxes: Tensor, batch: Batch) -> Tensor:
    """Focal loss on every default box and smooth L1 on the matched ones, per matched box."""
    labels, boxes = match(default_boxes, logits.sigmoid(), offsets, batch)
    truth = labels.unsqueeze(2) == torch.arange(logits.shape[2], device=labels.device)
    tile, place = torch.where(labels >= 0)
    wanted = CODER.encode_single(boxes[tile, place], default_boxes[place])
    placing = functional.smooth_l1_loss(offsets[tile, place], wanted, reduction="sum")
    naming: Tensor = sigmoid_focal_loss(logits, truth.float(), 0.25, 2, "sum")
    return (naming + _PLACING_WEIGHT * placing) / max(1, len(place))


def _global_context(channels: int) -> GlobalContext:
    """GCNet's block. It starts out adding nothing, so the pretrained features are whole."""
    block = GlobalContext(channels, fuse_add=True, fuse_scale=False, rd_ratio=1 / 16)
    nn.init.zeros_(block.get_parameter("mlp_add.fc2.bias"))
    return block
