"""What the three detectors do with boxes. All are x0, y0, x1, y1 in the tile's pixels."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torchvision.models.detection._utils import BoxCoder
from torchvision.models.detection.image_list import ImageList

from linewarden.training.detect.cells import pick

_CANDIDATES = 1000


def lay_out(
    generator: Callable[[ImageList, list[Tensor]], list[Tensor]],
    size: tuple[int, int],
    maps: Sequence[tuple[int, int]],
) -> Tensor:
    """(k, 4): a torchvision generator's anchors, for a tile and its maps as height and width."""
    tile = ImageList(torch.empty(1, 0, *size), [size])
    return generator(tile, [torch.empty(1, 0, *shape) for shape in maps])[0]


def shifted(anchors: Tensor, offsets: Tensor, coder: BoxCoder) -> Tensor:
    """`coder.decode` with broadcasting, so that a traced graph takes any batch."""
    low, high = torch.split(anchors, 2, -1)
    move, grow = torch.split(offsets.float(), 2, -1)
    centre = (low + high) / 2 + (high - low) * move / coder.weights[0]
    reach = (high - low) / 2 * (grow / coder.weights[2]).clamp(max=coder.bbox_xform_clip).exp()
    return torch.cat([centre - reach, centre + reach], -1)


def best_candidates(boxes: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A detector's outputs from (n, m, classes) scores, with a box for each or one for all."""
    count, classes = (int(side) for side in scores.shape[1:])
    best, places = scores.flatten(1).topk(min(_CANDIDATES, count * classes))
    if boxes.ndim == 4:
        return pick(boxes.flatten(1, 2), places), best, (places % classes).float()
    return pick(boxes, places // classes), best, (places % classes).float()
