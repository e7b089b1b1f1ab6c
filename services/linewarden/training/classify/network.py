"""The default classifier: it finds where a photo is suspect, and names what it sees there.

A defect may fill one cell in three hundred. A mean over the photo would drown it, and leave the
network to tell its few defective photos by their backgrounds.
"""

import math
from typing import Self

import torch
from torch import Tensor, nn

from linewarden.training.backbone import Backbone, conv
from linewarden.training.classify.batches import SOME_DEFECT
from linewarden.training.classify.graft import graft
from linewarden.training.plan import Batch, Network
from linewarden.training.pretrained import Pretrained

STRIDE = 16

_WIDTH = 128
_GAIN = 2  # on the logits, which then grow sharp within a short training
_SMOOTHING = 0.05


class Classifier(Network):
    def __init__(
        self, pretrained: Pretrained, classes: int, good: int | None, good_odds: float
    ) -> None:
        """Once it is trained, the odds that a part is good are multiplied by `good_odds`."""
        super().__init__()
        self.good = good
        self.backbone = Backbone(pretrained, (STRIDE,))
        (channels,) = self.backbone.channels
        self.neck = nn.Sequential(conv(channels, _WIDTH, 1), conv(_WIDTH, _WIDTH, 1))
        self.decode = _Decode(classes, good, good_odds)

    def train(self, mode: bool = True) -> Self:
        """The backbone keeps its pretrained statistics: a batch of look-alikes gives poor ones."""
        super().train(mode)
        self.backbone.eval()
        return self

    def forward(self, image: Tensor) -> Tensor:
        return self._look(image)[0].exp()

    def loss(self, batch: Batch) -> Tensor:
        """What the first half of the batch shows is grafted on good parts of the second."""
        assert batch.labels is not None
        first, second = map(Batch, batch.image.chunk(2), batch.labels.chunk(2))
        loss, truth, suspicion = self._judge(first)
        if self.good is not None:
            second = graft(first, truth.detach().exp(), suspicion.detach(), second, self.good)
        return (loss + self._judge(second)[0]) / 2

    def _judge(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the log of the probability given to each photo's label, and the suspicion."""
        assert batch.labels is not None
        logs, suspicion = self._look(batch.image)
        truth = logs.gather(1, batch.labels.clamp(min=0)[:, None])[:, 0]
        anything = logs.mean(dim=1)
        if self.good is not None:
            defects = torch.arange(logs.shape[1], device=logs.device) != self.good
            truth = truth.where(batch.labels != SOME_DEFECT, logs[:, defects].logsumexp(dim=1))
            anything = (anything + logs[:, self.good]) / 2
        return -truth.lerp(anything, _SMOOTHING).mean(), truth, suspicion

    def _look(self, image: Tensor) -> tuple[Tensor, Tensor]:
        logs, suspicion = self.decode(self.neck(self.backbone(image)[0]))
        return logs, suspicion


class _Decode(nn.Module):
    """To the log of each class's probability (n, classes), and a suspicion (n, rows, columns)."""

    def __init__(self, classes: int, good: int | None, good_odds: float) -> None:
        super().__init__()
        self.good, self.good_odds = good, good_odds
        self.logits = nn.Conv2d(_WIDTH, 1 + classes - (good is not None), 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        maps = _GAIN * self.logits(features).float()
        suspicion, votes = maps[:, :1].flatten(2), maps[:, 1:].flatten(2)
        attention = suspicion.softmax(dim=2)
        logs = (attention * votes).sum(dim=2).log_softmax(dim=1)
        if self.good is None:
            return logs, maps[:, 0]
        # A part is as suspect as its worst cells, and good only if none of them is.
        peak = suspicion.amax(dim=2)
        worst = peak + (suspicion - peak[:, :, None]).exp().mean(dim=2).log()
        if not self.training:
            worst = worst - math.log(self.good_odds)
        good, defects = -nn.functional.softplus(worst), logs - nn.functional.softplus(-worst)
        return torch.cat([defects[:, : self.good], good, defects[:, self.good :]], 1), maps[:, 0]
