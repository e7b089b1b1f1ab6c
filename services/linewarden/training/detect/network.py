"""The default detector: a feature pyramid on the backbone, and one box for each of its cells."""

import math

import torch
from torch import Tensor, nn

from linewarden.training.backbone import Backbone, conv
from linewarden.training.detect.cells import BINS, STRIDES, distances, line_up, pick, to_boxes
from linewarden.training.detect.loss import detection_loss
from linewarden.training.plan import Batch, Network
from linewarden.training.pretrained import Pretrained

_WIDTH = 64
_DROPPED = 0.1  # of the backbone's channels, in each tile of training
_PRIOR = 0.01  # every score at the start


class Detector(Network):
    def __init__(self, pretrained: Pretrained, classes: int, candidates: int) -> None:
        super().__init__()
        self.backbone = Backbone(pretrained, STRIDES)
        self.dropout = nn.Dropout2d(_DROPPED)
        self.pyramid = _Pyramid(self.backbone.channels)
        self.heads = nn.ModuleList(_Head(classes) for _ in STRIDES)
        self.decode = _Decode(classes, candidates)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, labels = self.decode(self._maps(image))
        return boxes, scores, labels

    def loss(self, batch: Batch) -> Tensor:
        assert batch.boxes is not None and batch.labels is not None
        cells = line_up(self._maps(batch.image))
        return detection_loss(cells, batch.boxes, batch.labels)

    def _maps(self, image: Tensor) -> list[tuple[Tensor, Tensor]]:
        features = [self.dropout(maps) for maps in self.backbone(image)]
        levels = self.pyramid(features)
        return [head(level) for head, level in zip(self.heads, levels, strict=True)]


class _Pyramid(nn.Module):
    """Context flows down to the fine maps, and detail back up to the coarse ones."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(conv(count, _WIDTH, 1) for count in channels)
        self.down = nn.ModuleList([conv(_WIDTH, _WIDTH, 3), _far_seeing(), conv(_WIDTH, _WIDTH, 3)])
        self.pool = nn.ModuleList(conv(_WIDTH, _WIDTH, 3, stride=2) for _ in channels[1:])
        self.up = nn.ModuleList(_far_seeing() for _ in channels[1:])

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        maps = [lateral(x) for lateral, x in zip(self.lateral, features, strict=True)]
        maps[-1] = self.down[-1](maps[-1])
        for level in reversed(range(len(maps) - 1)):
            above = nn.functional.interpolate(maps[level + 1], maps[level].shape[2:])
            maps[level] = self.down[level](maps[level] + above)
        for level, (pool, up) in enumerate(zip(self.pool, self.up, strict=True), start=1):
            maps[level] = up(maps[level] + pool(maps[level - 1]))
        return maps


def _far_seeing() -> nn.Sequential:
    """Dilation lets a cell see the ends of a long defect, and costs little on a coarse map."""
    return nn.Sequential(conv(_WIDTH, _WIDTH, 3), _Dilated(2), _Dilated(3))


class _Dilated(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.conv = conv(_WIDTH, _WIDTH, 3, dilation=dilation)

    def forward(self, level: Tensor) -> Tensor:
        return torch.add(level, self.conv(level))


class _Head(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.tower = conv(_WIDTH, _WIDTH, 3)
        self.logits = nn.Conv2d(_WIDTH, classes, 1)
        self.logits.bias = nn.Parameter(torch.full([classes], math.log(_PRIOR / (1 - _PRIOR))))
        self.edges = nn.Conv2d(_WIDTH, 4 * BINS, 1)
        # Boxes start small, so that a small defect overlaps its cells' boxes from the first step.
        self.edges.bias = nn.Parameter(-0.4 * distances(torch.device("cpu")).repeat(4))

    def forward(self, level: Tensor) -> tuple[Tensor, Tensor]:
        level = self.tower(level)
        return self.logits(level), self.edges(level)


class _Decode(nn.Module):
    def __init__(self, classes: int, candidates: int) -> None:
        super().__init__()
        self.classes, self.candidates = classes, candidates

    def forward(self, maps: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor, Tensor]:
        cells = line_up(maps)
        # A small tile has fewer cells than there are candidates.
        padded = nn.functional.pad(cells.logits.flatten(1), (0, self.candidates), value=-100)
        logits, ranks = padded.topk(self.candidates)
        chosen = (ranks // self.classes).clamp(max=cells.logits.shape[1] - 1)
        boxes = to_boxes(pick(cells.edges, chosen), cells.places[chosen])
        return boxes, logits.sigmoid(), (ranks % self.classes).float()
