"""Which cells answer for which box, and how wrong they are.

The assignment is task-aligned (Feng et al., TOOD, 2021): a box goes to the cells that already both
score and place it best. A score learns how well its cell places the box, so it ranks candidates.
"""

import torch
from torch import Tensor, nn
from torchvision.ops import box_iou, generalized_box_iou_loss

_CELLS_PER_BOX = 10
_LEAST_REACH = 6  # pixels from a box's middle, so that a hairline has cells too
_BOX_WEIGHT = 2.5


def detection_loss(
    logits: Tensor, predicted: Tensor, centres: Tensor, boxes: Tensor, labels: Tensor
) -> Tensor:
    """Of cells (n, a, classes), (n, a, 4) and (a, 2), against boxes (n, k, 4) and (n, k)."""
    owner, quality = assign(logits.detach().sigmoid(), predicted.detach(), centres, boxes, labels)
    wanted = torch.zeros_like(logits).scatter(
        2, labels.clamp(min=0).gather(1, owner)[:, :, None], quality[:, :, None]
    )
    # Quality focal loss (Li et al., 2020): the many easy cells count for nothing.
    entropy = nn.functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
    scoring = (entropy * (logits.sigmoid() - wanted).square()).sum()
    owned = boxes.gather(1, owner[:, :, None].expand(-1, -1, 4))
    placing = (generalized_box_iou_loss(predicted, owned) * quality).sum()
    loss: Tensor = (scoring + _BOX_WEIGHT * placing) / quality.sum().clamp(min=1)
    return loss


def assign(
    scores: Tensor, predicted: Tensor, centres: Tensor, boxes: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    """For each cell (n, a): the index of its box, and the score it should give, 0 if it has none."""
    middle = (boxes[..., :2] + boxes[..., 2:]) / 2
    reach = (boxes[..., 2:] - middle).clamp(min=_LEAST_REACH)
    inside = ((centres - middle[:, :, None]).abs() < reach[:, :, None]).all(dim=3)
    iou = box_iou(boxes, predicted) * (inside & (labels >= 0)[:, :, None])  # (n, k, a)
    own_class = labels.clamp(min=0)[:, :, None].expand_as(iou)
    fit = scores.transpose(1, 2).gather(1, own_class).sqrt() * iou**6
    chosen = (fit >= fit.topk(_CELLS_PER_BOX).values[:, :, -1:]) & (fit > 0)

    # A cell that two boxes chose goes to the one that it overlaps more.
    owner = (iou * chosen).argmax(dim=1, keepdim=True)
    mine = torch.zeros_like(fit).scatter(1, owner, 1.0) * chosen
    fit, iou = fit * mine, iou * mine
    # A box's best cell should score its IoU, and the others in proportion to their fit.
    quality = fit / fit.amax(dim=2, keepdim=True).clamp(min=1e-30) * iou.amax(dim=2, keepdim=True)
    return owner[:, 0], quality.amax(dim=1)
