"""Receptive field blocks: branches that see ever farther, joined beside a shortcut."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor, nn

Kernel: TypeAlias = tuple[int, int]
Branch: TypeAlias = tuple[Sequence[Kernel], int]
"""The kernels that follow a branch's 1x1 squeeze, and the dilation of the 3x3 that ends it."""

BASIC_RFB: Sequence[Branch] = (
    ((), 1),
    (((3, 3),), 3),
    (((3, 3), (3, 3)), 5),
    (((1, 7), (7, 1)), 7),
)
BASIC_RFB_A: Sequence[Branch] = (
    (((1, 3),), 1),
    (((3, 1),), 1),
    (((1, 3),), 3),
    (((3, 1),), 3),
    (((1, 3),), 5),
    (((3, 1),), 5),
    (((1, 3), (3, 1)), 7),
    (((3, 1), (1, 3)), 7),
)
_BRANCH_WEIGHT = 0.1  # as in RFBNet: a block starts out close to its shortcut


class Rfb(nn.Module):
    def __init__(self, layout: Sequence[Branch], inputs: int, outputs: int, stride: int = 1):
        super().__init__()
        width = inputs // 8
        self.branches = nn.ModuleList(
            nn.Sequential(
                unit(inputs, width, (1, 1)),
                *(unit(width, width, kernel) for kernel in kernels),
                unit(width, width, (3, 3), stride, dilation),
            )
            for kernels, dilation in layout
        )
        self.fuse = unit(width * len(layout), outputs, (1, 1))[:2]
        self.shortcut = unit(inputs, outputs, (1, 1), stride)[:2]
        self.activation = nn.PReLU(outputs)

    def forward(self, features: Tensor) -> Tensor:
        fused = self.fuse(torch.cat([branch(features) for branch in self.branches], 1))
        joined: Tensor = self.activation(_BRANCH_WEIGHT * fused + self.shortcut(features))
        return joined


def unit(
    inputs: int, outputs: int, kernel: Kernel, stride: int = 1, dilation: int = 1, pad: bool = True
) -> nn.Sequential:
    """Convolution, batch norm and PReLU."""
    padding = (kernel[0] // 2 * dilation, kernel[1] // 2 * dilation) if pad else (0, 0)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.PReLU(outputs))


class InsertedNorm(nn.BatchNorm2d):
    """Batch norm after a convolution that was pretrained without it.

    It takes its scale and shift from the first batch, and so at first changes nothing.
    """

    fresh = True

    def forward(self, features: Tensor) -> Tensor:
        if self.training and self.fresh:
            self.fresh = False
            if self.num_batches_tracked == 0:  # and so not resumed
                self._imitate(features.detach().float())
        return super().forward(features)

    def _imitate(self, features: Tensor) -> None:
        variance, mean = torch.var_mean(features, (0, 2, 3), correction=0)
        start = {
            "weight": (variance + self.eps).sqrt(),
            "bias": mean,
            "running_mean": mean,
            "running_var": variance,
        }
        self.load_state_dict(start, strict=False)
