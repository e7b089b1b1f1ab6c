"""From features to heat and score.

Each cell gives two kinds of evidence. Its distance from the nearest good cell catches whatever is
new, but also any rare and harmless mark. A small classifier, taught on synthetic defects, tells
harm from rarity, but only for what it was shown. Their weighted sum is better than either. One
classifier owes much to the luck of its training, so the logit is the mean of several.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Scoring:
    worst_cells: int  # a score is the mean heat of so many
    distance_weight: float
    logit_weight: float
    offset: float

    def heat(self, evidence: Tensor) -> Tensor:
        distance, logit = evidence.unbind(-1)
        return (self.distance_weight * distance + self.logit_weight * logit + self.offset).relu()

    def score(self, heat: Tensor) -> Tensor:
        return heat.flatten(-2).topk(self.worst_cells).values.mean(-1)


class Evidence(nn.Module):
    """(..., channels) features to (..., 2): the distance, and the classifiers' logit."""

    def __init__(
        self, embed: nn.Module, bank: Tensor, allowances: Tensor, classifiers: list[nn.Module]
    ) -> None:
        super().__init__()
        self.embed, self.classifiers = embed, nn.ModuleList(classifiers)
        # The search is one int8 matrix product. The bank has 7 bits, like the backbone's weights.
        reach = float(bank.abs().max())
        self.cell_step, self.bank_step = reach / 127, reach / 63
        self.bank = nn.Buffer((bank.T / self.bank_step).round().contiguous() * self.bank_step)
        self.half_norms = nn.Buffer((self.bank.square().sum(0) - allowances) / 2)

    def forward(self, features: Tensor) -> Tensor:
        return self.weigh(self.embed(features))

    def weigh(self, cells: Tensor) -> Tensor:
        rounded = torch.fake_quantize_per_tensor_affine(cells, self.cell_step, 128, 0, 255)
        bank: Tensor = self.bank
        if torch.onnx.is_in_onnx_export():  # it is rounded already: this only marks it as int8
            bank = torch.fake_quantize_per_tensor_affine(bank, self.bank_step, 0, -128, 127)
        nearest = (rounded @ bank).sub_(self.half_norms).amax(-1)
        # What rounding cut off a cell beyond the bank's range is distance too.
        squared = (rounded.square() + (cells - rounded).square()).sum(-1) - 2 * nearest
        logit = torch.cat([each(cells) for each in self.classifiers], dim=-1).mean(-1)
        return torch.stack([squared.relu().sqrt(), logit], dim=-1)


class Head(nn.Module):
    """`max_shift` is the farthest that a good tile's mean cell lies from the mean of all."""

    def __init__(self, evidence: Evidence, scoring: Scoring, max_shift: float) -> None:
        super().__init__()
        self.evidence, self.scoring, self.max_shift = evidence, scoring, max_shift

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.evidence.embed(features)
        # An empty belt or a blurred frame may have no odd cell, but all its cells lean one way.
        # That counts for less than a usual good part's score up to `max_shift`, and then soars.
        shift = cells.mean(dim=(1, 2), keepdim=True).square().sum(-1).sqrt() / self.max_shift
        overall = (shift - 0.7).relu() * shift / 0.3
        heat = torch.maximum(self.scoring.heat(self.evidence.weigh(cells)), overall)
        return heat, self.scoring.score(heat)
