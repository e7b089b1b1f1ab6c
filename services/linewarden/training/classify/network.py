"""The default classifier: the backbone's features, pooled so that a small defect is not lost."""

import torch
from torch import Tensor, nn

from linewarden.training.backbone import Backbone
from linewarden.training.plan import Batch, Network

_SMOOTHING = 0.05


class Classifier(Network):
    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.decode = _Decode(backbone.channels[-1], classes)

    def forward(self, image: Tensor) -> Tensor:
        return self._logits(image).softmax(dim=1)

    def loss(self, batch: Batch) -> Tensor:
        assert batch.labels is not None
        logits = self._logits(batch.image)
        return nn.functional.cross_entropy(logits, batch.labels, label_smoothing=_SMOOTHING)

    def _logits(self, image: Tensor) -> Tensor:
        logits: Tensor = self.decode(self.backbone(image)[-1])
        return logits.float()


class _Decode(nn.Module):
    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * channels, classes)
        nn.init.zeros_(self.linear.weight)

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.linear(torch.cat([features.mean((2, 3)), features.amax((2, 3))], 1))
        return logits
