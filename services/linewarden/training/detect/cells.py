"""What the detector's cells say: a score for each class, and the edges of one box.

Each edge is a distribution over its distance from the cell (Li et al., Generalized Focal Loss,
2020), which suits defects whose outline is a matter of opinion.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

STRIDES = (8, 16, 32)
BINS = 16  # distances in strides, from -1: a cell may lie just outside a thin box


@dataclass(frozen=True)
class Cells:
    """Those of all levels, in one row."""

    logits: Tensor  # (n, a, classes)
    edges: Tensor  # (n, a, 4 * BINS): logits for the left, top, right and bottom
    places: Tensor  # (a, 3): x and y of the centre, and the stride


def line_up(maps: list[tuple[Tensor, Tensor]]) -> Cells:
    """From each level's maps of logits and of edges."""
    places = []
    for stride, (level, _) in zip(STRIDES, maps, strict=True):
        rows, columns = (torch.arange(n, device=level.device) + 0.5 for n in level.shape[2:])
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        places.append(stride * torch.stack([x, y, torch.ones_like(x)], dim=2).flatten(0, 1))
    logits, edges = (
        torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], dim=1).float()
        for levels in zip(*maps, strict=True)
    )
    return Cells(logits, edges, torch.cat(places))


def to_boxes(edges: Tensor, places: Tensor) -> Tensor:
    """(..., 4): x0, y0, x1, y1, each at its expected distance."""
    odds = edges.reshape(*edges.shape[:-1], 4, BINS).softmax(dim=-1)
    reach = (odds * distances(edges.device)).sum(dim=-1) * places[..., 2:]
    return torch.cat([places[..., :2] - reach[..., :2], places[..., :2] + reach[..., 2:]], dim=-1)


def distances(device: torch.device) -> Tensor:
    return torch.arange(-1.0, BINS - 1, device=device)


def pick(rows: Tensor, indices: Tensor) -> Tensor:
    """Of (n, a, c), those at (n, k), as (n, k, c)."""
    return rows.gather(1, indices[:, :, None].expand(-1, -1, rows.shape[2]))
