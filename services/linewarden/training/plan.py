"""What a family hands to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linewarden.recipe.card import InputSpec


@dataclass(frozen=True)
class Batch:
    image: Tensor  # uint8 (n, height, width, 3), RGB
    labels: Tensor | None = None  # int64: (n,) to classify, or (n, k) to detect, padded with -1
    boxes: Tensor | None = None  # (n, k, 4): x0, y0, x1, y1

    def to(self, device: torch.device) -> "Batch":
        parts = (self.labels, self.boxes)
        return Batch(self.image.to(device), *(x if x is None else x.to(device) for x in parts))


class Network(nn.Module, ABC):
    """`forward` takes `image` as in a batch, and gives its kind's outputs in float32:

    - anomaly: `heat` (n, rows, columns) and `score` (n,)
    - detect: `boxes` (n, k, 4), `scores` (n, k) and `labels` (n, k), before suppression
    - classify: `probabilities` (n, classes)

    Whatever happens in a child module named `decode` stays in floating point in an int8 export.
    """

    @abstractmethod
    def loss(self, batch: Batch) -> Tensor:
        """A scalar. It runs under autocast, so sums and box arithmetic need `.float()` first."""


@dataclass(frozen=True)
class Plan:
    network: Network
    input: InputSpec
    draw: Callable[[int], Batch]  # a step's batch: always the same one, from any thread
    optimiser: Callable[[Network], torch.optim.Optimizer]
    rate: Callable[[float], float]  # from the share of training behind to a factor on each rate
    epoch_steps: float  # the steps that show the training photos once
    steps: int  # when neither epochs nor minutes are given
    fewest_steps: int = 0  # when there is no time for so many, the input shrinks
    weights: str = "none"
    licence: str = "none"
    int8: bool = True  # whether to try it
    any_size: bool = True  # whether the graph takes tiles of other sizes than the batches have
    averaged: float = 0  # the share of training over which the exported weights are averaged
    clip: float = 10  # the longest that a gradient may be
