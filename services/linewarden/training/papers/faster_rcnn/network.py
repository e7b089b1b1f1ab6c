"""torchvision's Faster R-CNN on VGG16.

It trains through torchvision's own code. That code loops over the tiles of a batch, which tracing
would freeze at one count, so `forward` runs the same modules on tensors of fixed shape instead.
"""

import torch
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import MultiScaleRoIAlign, roi_align

from linewarden.training.detect.cells import pick
from linewarden.training.papers.boxes import best_candidates, lay_out, shifted
from linewarden.training.plan import Batch, Network

STRIDE = 16

_ANCHOR_SIDES = (64, 128, 256, 512)  # on an input whose shorter side is 600
_POOLED, _SAMPLES = 7, 2
_CONSIDERED, _PROPOSED = 1000, 300  # when serving: regions before and after suppression
_ROUNDS = 4


def smallest_box(side: int) -> float:
    return _ANCHOR_SIDES[0] * side / 600


class FasterRcnn(Network):
    def __init__(
        self, normalise: nn.Module, vgg: nn.Sequential, size: tuple[int, int], classes: int
    ) -> None:
        """`size` is the input's width and height."""
        super().__init__()
        vgg.out_channels = 512  # type: ignore[assignment]
        sides = tuple(round(side * min(size) / 600) for side in _ANCHOR_SIDES)
        generator = AnchorGenerator((sides,), ((0.5, 1.0, 2.0),))
        model = FasterRCNN(
            vgg,
            classes + 1,
            rpn_anchor_generator=generator,
            rpn_batch_size_per_image=256,
            rpn_pre_nms_top_n_train=6000,
            rpn_post_nms_top_n_train=2000,
            rpn_pre_nms_top_n_test=_CONSIDERED,
            rpn_post_nms_top_n_test=_PROPOSED,
            box_roi_pool=MultiScaleRoIAlign(["0"], _POOLED, _SAMPLES),
            box_batch_size_per_image=128,
            box_positive_fraction=58 / 128,
            box_fg_iou_thresh=0.5,
        )
        self.normalise, self.vgg = normalise, vgg
        self.rpn, self.roi_heads = model.rpn, model.roi_heads
        width, height = size
        grid = height // STRIDE, width // STRIDE
        self.anchors = nn.Buffer(lay_out(generator, (height, width), [grid]))
        self.limits = nn.Buffer(torch.tensor([width, height, width, height]).float())

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.vgg(self.normalise(image))
        regions = self.propose(features)
        count = int(regions.shape[1])
        tile = torch.ones_like(regions[..., :1]).cumsum(0) - 1
        rois = torch.cat([tile, regions], 2).flatten(0, 1)
        pooled = roi_align(features, rois, _POOLED, 1 / STRIDE, _SAMPLES)
        logits, offsets = self.roi_heads.box_predictor(self.roi_heads.box_head(pooled))
        outputs = int(logits.shape[1])  # the background comes first
        offsets = offsets.view(-1, count, outputs, 4)[:, :, 1:]
        boxes = shifted(regions.unsqueeze(2), offsets, self.roi_heads.box_coder)
        return best_candidates(boxes, logits.float().softmax(1).view(-1, count, outputs)[..., 1:])

    def propose(self, features: Tensor) -> Tensor:
        """(n, k, 4). If too few regions outlast suppression, the best of the others fill up."""
        (logits,), (offsets,) = self.rpn.head([features])
        logits = logits.permute(0, 2, 3, 1).flatten(1)
        offsets = offsets.permute(0, 2, 3, 1).reshape(-1, len(self.anchors), 4)
        regions = shifted(self.anchors, offsets, self.rpn.box_coder).clamp(min=0)
        count = min(_CONSIDERED, len(self.anchors))
        best, places = logits.float().topk(count)
        regions = torch.min(pick(regions, places), self.limits)
        merit = best.sigmoid() + survivors(regions, self.rpn.nms_thresh)
        return pick(regions, merit.topk(min(_PROPOSED, count)).indices)

    def loss(self, batch: Batch) -> Tensor:
        assert batch.boxes is not None and batch.labels is not None
        targets = [
            {"boxes": boxes[:count], "labels": labels[:count] + 1}
            for boxes, labels, count in zip(
                batch.boxes, batch.labels, (batch.labels >= 0).sum(1).tolist(), strict=True
            )
        ]
        pictures = self.normalise(batch.image)
        images = ImageList(pictures, [tuple(pictures.shape[2:])] * len(pictures))
        features = {"0": self.vgg(pictures).float()}
        # torchvision keeps anchors in the features' type, and bfloat16 would move them by pixels.
        with torch.autocast(pictures.device.type, enabled=False):
            regions, proposing = self.rpn(images, features, targets)
            _, judging = self.roi_heads(features, regions, images.image_sizes, targets)
        return torch.stack([*proposing.values(), *judging.values()]).sum()


def survivors(boxes: Tensor, most_overlap: float) -> Tensor:
    """1 for each of (n, k, 4) boxes, best first, that outlasts suppression, and 0 for the others.

    Cluster-NMS (Zheng et al., 2020): each round settles one more link of a chain of overlaps.
    """
    x0, y0, x1, y1 = (boxes[..., edge].unsqueeze(2) for edge in range(4))

    def shared(low: Tensor, high: Tensor) -> Tensor:
        return (torch.min(high, high.transpose(1, 2)) - torch.max(low, low.transpose(1, 2))).relu()

    common, area = shared(x0, x1) * shared(y0, y1), (x1 - x0) * (y1 - y0)
    beats = (common > most_overlap * (area + area.transpose(1, 2) - common)).float().triu(1)
    alive = torch.ones_like(area).transpose(1, 2)
    for _ in range(_ROUNDS):
        alive = (alive @ beats < 0.5).float()
    return alive.squeeze(1)
