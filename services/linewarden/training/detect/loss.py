"""Which cells answer for which box, and how wrong they are.

The assignment is task-aligned (Feng et al., TOOD, 2021): a box goes to the cells that already both
score and place it best. A score learns how well its cell places the box, so it ranks candidates.
"""

import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, generalized_box_iou_loss

from linewarden.training.detect.cells import BINS, Cells, distances, pick, to_boxes

_CELLS_PER_BOX = 10
_LEAST_REACH = 6  # pixels from a box's middle, so that a hairline has cells too
_SCORE_WEIGHT, _BOX_WEIGHT, _EDGE_WEIGHT = 0.25, 2.5, 0.5


def detection_loss(cells: Cells, boxes: Tensor, labels: Tensor) -> Tensor:
    """Against boxes (n, k, 4) and their labels (n, k), of which -1 is padding."""
    with torch.no_grad():
        owner, quality = assign(cells, boxes, labels)
    classes = labels.clamp(min=0).gather(1, owner)
    wanted = torch.zeros_like(cells.logits).scatter(2, classes[:, :, None], quality[:, :, None])
    scoring = nn.functional.binary_cross_entropy_with_logits(cells.logits, wanted, reduction="sum")

    tile, cell = quality.nonzero(as_tuple=True)
    edges, places, owned = (
        cells.edges[tile, cell],
        cells.places[cell],
        pick(boxes, owner)[tile, cell],
    )
    placing = _BOX_WEIGHT * generalized_box_iou_loss(to_boxes(edges, places), owned)
    placing = placing + _EDGE_WEIGHT * _edge_loss(edges, places, owned)
    total: Tensor = _SCORE_WEIGHT * scoring + (placing * quality[tile, cell]).sum()
    return total / quality.sum().clamp(min=1)


def assign(cells: Cells, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell (n, a): the index of its box, and its IoU with it, which is 0 for none."""
    middle = (boxes[..., :2] + boxes[..., 2:]) / 2
    reach = (boxes[..., 2:] - middle).clamp(min=_LEAST_REACH)
    off_centre = ((cells.places[:, :2] - middle[:, :, None]) / reach[:, :, None]).square()
    inside = (off_centre.amax(dim=3) < 1) & (labels >= 0)[:, :, None]  # (n, k, a)
    iou = box_iou(boxes, to_boxes(cells.edges, cells.places)).nan_to_num().clamp(0, 1) * inside
    scores = pick(cells.logits.sigmoid().transpose(1, 2), labels.clamp(min=0))
    fit = scores.sqrt() * iou**3 * (-off_centre.sum(dim=3)).exp()
    chosen = fit >= fit.topk(_CELLS_PER_BOX).values[:, :, -1:]
    # A cell that two boxes chose goes to the one that it overlaps more.
    quality, owner = (iou * chosen).max(dim=1)
    return owner, quality


def _edge_loss(edges: Tensor, places: Tensor, boxes: Tensor) -> Tensor:
    """Cross-entropy with the two bins on either side of each true distance."""
    centres, strides = places[:, :2], places[:, 2:]
    true = (torch.cat([centres - boxes[:, :2], boxes[:, 2:] - centres], dim=1) / strides)[..., None]
    wanted = (1 - (true.clamp(-1, BINS - 2) - distances(edges.device)).abs()).clamp(min=0)
    return -(edges.view(-1, 4, BINS).log_softmax(dim=2) * wanted).sum(dim=2).mean(dim=1)
