"""What both SSDs share: default boxes on six maps, their matching, and a head for each map."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.anchor_utils import DefaultBoxGenerator
from torchvision.ops import box_iou

from linewarden.training.detect.cells import pick
from linewarden.training.papers.boxes import lay_out, shifted
from linewarden.training.plan import Batch

CODER = BoxCoder((10, 10, 5, 5))

_SCALES = (0.05, 0.12, 0.26, 0.45, 0.65, 0.87, 1.05)  # of the side; parts and defects run small
_LEAST_BOX = 10  # pixels
_MATCHES_PER_BOX = 12


@dataclass(frozen=True)
class Level:
    side: int
    channels: int
    boxes: int = 6  # for each cell: two squares, then pairs in the ratios 2 and 3


def smallest_box(side: int) -> float:
    return max(_LEAST_BOX, _SCALES[0] * side)


class SsdHead(nn.Module):
    """From the maps to (n, k, outputs) logits and (n, k, 4) offsets, for k default boxes."""

    def __init__(self, side: int, levels: Sequence[Level], bias: Tensor) -> None:
        """`bias` is where each default box's logits start."""
        super().__init__()
        generator = DefaultBoxGenerator(
            [[2, 3][: level.boxes // 2 - 1] for level in levels],
            scales=[smallest_box(side) / side, *_SCALES[1:]],
        )
        maps = [(level.side, level.side) for level in levels]
        self.default_boxes = nn.Buffer(lay_out(generator, (side, side), maps))
        self.outputs = len(bias)
        self.convolutions = nn.ModuleList()
        for level in levels:
            convolution = nn.Conv2d(level.channels, level.boxes * (len(bias) + 4), 3, padding=1)
            nn.init.normal_(convolution.weight, std=0.003)
            convolution.bias = nn.Parameter(torch.cat([bias, torch.zeros(4)]).repeat(level.boxes))
            self.convolutions.append(convolution)

    def forward(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        rows = [
            convolution(features).permute(0, 2, 3, 1).flatten(1)
            for convolution, features in zip(self.convolutions, maps, strict=True)
        ]
        joined = torch.cat(rows, 1).view(-1, len(self.default_boxes), self.outputs + 4).float()
        return joined[..., : self.outputs], joined[..., self.outputs :]


def match(
    default_boxes: Tensor, scores: Tensor, offsets: Tensor, batch: Batch
) -> tuple[Tensor, Tensor]:
    """Each default box's label (n, k), which is -1 for background, and its true box (n, k, 4).

    A true box takes the default boxes that already score and place it best, given their scores
    (n, k, classes). By overlap alone, a scratch would get one and a broad patch dozens.
    """
    assert batch.boxes is not None and batch.labels is not None
    given = box_iou(batch.boxes, default_boxes[None])  # (n, true boxes, k), as are the others
    placed = box_iou(batch.boxes, shifted(default_boxes, offsets.detach(), CODER))
    classes = batch.labels.clamp(min=0)[:, :, None].expand_as(given)
    scored = scores.detach().transpose(1, 2).gather(1, classes)
    fit = (scored.sqrt() * given * placed**3).nan_to_num() * (batch.labels >= 0)[:, :, None]
    best = fit.topk(min(_MATCHES_PER_BOX, len(default_boxes))).values[:, :, -1:]
    # A default box that two true ones chose goes to the one that it places better.
    quality, which = torch.where((fit >= best) & (fit > 0), placed, 0).max(dim=1)
    return batch.labels.gather(1, which).masked_fill(quality == 0, -1), pick(batch.boxes, which)
