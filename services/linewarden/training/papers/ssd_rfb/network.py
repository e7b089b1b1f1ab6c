"""RFBNet300-E: an SSD on VGG16 with receptive field blocks."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from linewarden.training.papers.boxes import best_candidates, shifted
from linewarden.training.papers.ssd import CODER, Level, SsdHead, match
from linewarden.training.papers.ssd_rfb.blocks import (
    BASIC_RFB,
    BASIC_RFB_A,
    InsertedNorm,
    Rfb,
    unit,
)
from linewarden.training.plan import Batch, Network

LABEL_SMOOTHING = 0.005

_NEGATIVES = 3  # the hardest so many background boxes count for each matched one
_PLACING = 3  # CIoU is at most 2 or so, and needs this weight to rival the smooth L1 it replaces
_BACKGROUND_ODDS = 100  # against each class, at the start


class SsdRfb(Network):
    def __init__(self, normalise: nn.Module, vgg: nn.Sequential, side: int, classes: int) -> None:
        super().__init__()
        self.normalise = normalise
        layers = [new for layer in vgg for new in _rebuilt(layer)]
        last_pool = max(i for i, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d))
        self.to_conv4_3 = nn.Sequential(*layers[:last_pool])
        self.to_fc7 = nn.Sequential(
            *layers[last_pool:],
            nn.MaxPool2d(3, 1, 1),
            unit(512, 1024, (3, 3), dilation=6),
            unit(1024, 1024, (1, 1)),
        )
        self.reduce_conv4_3, self.reduce_fc7 = unit(512, 256, (1, 1)), unit(1024, 256, (1, 1))
        self.finest = Rfb(BASIC_RFB_A, 512, 512)
        self.coarser = nn.ModuleList(
            Rfb(BASIC_RFB, *shape) for shape in ((1024, 1024, 1), (1024, 512, 2), (512, 256, 2))
        )
        levels = [
            Level(math.ceil(side / stride), channels)
            for stride, channels in ((8, 512), (16, 1024), (32, 512), (64, 256))
        ]
        for _ in range(2):
            pad = levels[-1].side < 3  # only a reduced input leaves so small a map
            self.coarser.append(
                nn.Sequential(unit(256, 128, (1, 1)), unit(128, 256, (3, 3), pad=pad))
            )
            levels.append(Level(levels[-1].side - (0 if pad else 2), 256, boxes=4))
        self.head = SsdHead(side, levels, torch.tensor([_BACKGROUND_ODDS] + [1] * classes).log())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, offsets = self.head(self.maps(image))
        boxes = shifted(self.head.default_boxes, offsets, CODER)
        return best_candidates(boxes, logits.softmax(2)[..., 1:])

    def loss(self, batch: Batch) -> Tensor:
        logits, offsets = self.head(self.maps(batch.image))
        return detection_loss(logits, offsets, self.head.default_boxes, batch)

    def maps(self, image: Tensor) -> list[Tensor]:
        conv4_3 = self.to_conv4_3(self.normalise(image))
        features = self.to_fc7(conv4_3)
        above = functional.interpolate(self.reduce_fc7(features), scale_factor=2.0)
        maps = [self.finest(torch.cat([self.reduce_conv4_3(conv4_3), above], 1))]
        for block in self.coarser:
            maps.append(features := block(features))
        return maps


def detection_loss(logits: Tensor, offsets: Tensor, default_boxes: Tensor, batch: Batch) -> Tensor:
    """Smoothed softmax loss and CIoU, per matched box. The first logit is the background's.

    Hard negatives are sought in the whole batch, so that a tile of a good part teaches too.
    """
    labels, boxes = match(default_boxes, logits.softmax(2)[..., 1:], offsets, batch)
    tile, place = torch.where(labels >= 0)
    matched = max(1, len(place))
    errors = functional.cross_entropy(
        logits.flatten(0, 1),
        labels.flatten() + 1,
        reduction="none",
        label_smoothing=LABEL_SMOOTHING,
    ).view_as(labels)
    background = errors.masked_fill(labels >= 0, 0).flatten()
    hardest = background.topk(min(_NEGATIVES * matched, len(background))).values
    found = shifted(default_boxes[place], offsets[tile, place], CODER)
    placing: Tensor = complete_box_iou_loss(found, boxes[tile, place], "sum")
    return (errors[tile, place].sum() + hardest.sum() + _PLACING * placing) / matched


def _rebuilt(layer: nn.Module) -> list[nn.Module]:
    """A layer of VGG16 as the paper has it. Until it is trained, it computes what it did."""
    if isinstance(layer, nn.Conv2d):
        return [layer, InsertedNorm(layer.out_channels), nn.PReLU(layer.out_channels, init=0)]
    return [nn.MaxPool2d(2, ceil_mode=True)] if isinstance(layer, nn.MaxPool2d) else []
