"""A classifier of parallel depthwise modules, small enough to fit in 0.6 MB."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation

from linewarden.training.plan import Batch, Network

PLAIN = ((3, 3),)
ASYMMETRIC = ((1, 3), (3, 1))


class ParallelModule(nn.Module):
    """A 1x1 squeeze, then a 1x1 branch beside a depthwise-separable one."""

    def __init__(
        self, inputs: int, squeezed: int, outputs: int, kernels: Sequence[tuple[int, int]] = PLAIN
    ) -> None:
        super().__init__()
        self.squeeze = Conv2dNormActivation(inputs, squeezed, 1)
        self.pointwise = Conv2dNormActivation(squeezed, outputs // 2, 1)
        self.separable = nn.Sequential(
            *(Conv2dNormActivation(squeezed, squeezed, size, groups=squeezed) for size in kernels),
            Conv2dNormActivation(squeezed, outputs // 2, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        squeezed = self.squeeze(features)
        return torch.cat([self.pointwise(squeezed), self.separable(squeezed)], 1)


class ParallelDw(Network):
    def __init__(self, classes: int) -> None:
        super().__init__()
        # The paper's widths are lost. These give the model the size that its ratios imply.
        self.features = nn.Sequential(
            Conv2dNormActivation(3, 32, 3, stride=2),
            ParallelModule(32, 16, 64),
            ParallelModule(64, 16, 64),
            nn.MaxPool2d(2),
            ParallelModule(64, 32, 128),
            nn.MaxPool2d(2),
            ParallelModule(128, 32, 256),
            nn.MaxPool2d(2),
            ParallelModule(256, 64, 512, ASYMMETRIC),
            nn.MaxPool2d(2),
            ParallelModule(512, 48, 384),
        )
        self.classify = nn.Linear(384, classes)

    def forward(self, image: Tensor) -> Tensor:
        return self._logits(image).softmax(1)

    def loss(self, batch: Batch) -> Tensor:
        assert batch.labels is not None
        return functional.cross_entropy(self._logits(batch.image), batch.labels)

    def _logits(self, image: Tensor) -> Tensor:
        features = self.features(image.permute(0, 3, 1, 2).float() / 64 - 2)
        logits: Tensor = self.classify(features.mean((2, 3)))
        return logits.float()
