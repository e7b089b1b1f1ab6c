"""The default detector: a feature pyramid on the backbone, and one box for each of its cells."""

import math

import torch
from torch import Tensor, nn

from linewarden.training.backbone import STRIDES, Backbone
from linewarden.training.detect.loss import detection_loss
from linewarden.training.plan import Batch, Network

_WIDTH = 64
_CANDIDATES = 300
_PRIOR = 0.01  # every score at the start


class Detector(Network):
    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.pyramid = _Pyramid(backbone.channels)
        self.heads = nn.ModuleList(_Head(classes) for _ in STRIDES)
        self.decode = _Decode()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        boxes, scores, labels = self.decode(self._maps(image))
        return boxes, scores, labels

    def loss(self, batch: Batch) -> Tensor:
        assert batch.boxes is not None and batch.labels is not None
        return detection_loss(*_cells(self._maps(batch.image)), batch.boxes, batch.labels)

    def _maps(self, image: Tensor) -> list[tuple[Tensor, Tensor]]:
        levels = self.pyramid(self.backbone(image))
        return [head(level) for head, level in zip(self.heads, levels, strict=True)]


class _Pyramid(nn.Module):
    """Context flows down to the fine maps, and detail back up to the coarse ones."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(_conv(count, 1) for count in channels)
        self.down = nn.ModuleList(_conv(_WIDTH, 3) for _ in channels)
        self.pool = nn.ModuleList(_conv(_WIDTH, 3, stride=2) for _ in channels[1:])
        self.up = nn.ModuleList(_conv(_WIDTH, 3) for _ in channels[1:])

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        maps = [lateral(x) for lateral, x in zip(self.lateral, features, strict=True)]
        maps[-1] = self.down[-1](maps[-1])
        for level in reversed(range(len(maps) - 1)):
            rows, columns = maps[level].shape[2:]
            above = nn.functional.interpolate(maps[level + 1], scale_factor=2.0)
            maps[level] = self.down[level](maps[level] + above[:, :, :rows, :columns])
        for level, (pool, up) in enumerate(zip(self.pool, self.up, strict=True), start=1):
            maps[level] = up(maps[level] + pool(maps[level - 1]))
        return maps


class _Head(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.tower = _conv(_WIDTH, 3)
        self.logits, self.box = nn.Conv2d(_WIDTH, classes, 1), nn.Conv2d(_WIDTH, 4, 1)
        assert self.logits.bias is not None
        nn.init.constant_(self.logits.bias, math.log(_PRIOR / (1 - _PRIOR)))

    def forward(self, level: Tensor) -> tuple[Tensor, Tensor]:
        level = self.tower(level)
        return self.logits(level), self.box(level)


class _Decode(nn.Module):
    def forward(self, maps: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor, Tensor]:
        logits, boxes, _ = _cells(maps)
        classes = int(logits.shape[2])
        # A small tile has fewer cells than there are candidates.
        padded = nn.functional.pad(logits.flatten(1), (0, _CANDIDATES), value=-100)
        best, places = padded.topk(_CANDIDATES)
        cells = (places // classes).clamp(max=boxes.shape[1] - 1)
        chosen = boxes.gather(1, cells[:, :, None].expand(-1, -1, 4))
        return chosen, best.sigmoid(), (places % classes).float()


def _cells(maps: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor, Tensor]:
    """The cells of all levels in a row: logits (n, a, classes), boxes (n, a, 4), centres (a, 2)."""
    logits, boxes, centres = [], [], []
    for stride, (level_logits, level_box) in zip(STRIDES, maps, strict=True):
        rows, columns = (torch.arange(n, device=level_box.device) for n in level_box.shape[2:])
        centre = (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1) + 0.5).view(-1, 2)
        offset, log_reach = level_box.flatten(2).transpose(1, 2).float().split(2, dim=2)
        middle, reach = centre + offset, 2 * log_reach.clamp(max=5).exp()
        logits.append(level_logits.flatten(2).transpose(1, 2).float())
        boxes.append(stride * torch.cat([middle - reach, middle + reach], dim=2))
        centres.append(stride * centre)
    return torch.cat(logits, dim=1), torch.cat(boxes, dim=1), torch.cat(centres)


def _conv(channels: int, kernel: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(channels, _WIDTH, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(_WIDTH), nn.ReLU(inplace=True))
