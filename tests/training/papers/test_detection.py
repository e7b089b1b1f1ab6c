"""The detectors' matching, losses and inputs, against torchvision and sums worked by hand."""

from dataclasses import replace
from math import atan, exp, log, pi
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import nms

from linewarden.training.job import Job, Sample
from linewarden.training.papers import ssd
from linewarden.training.papers.boxes import best_candidates, shifted
from linewarden.training.papers.faster_rcnn.network import FasterRcnn, survivors
from linewarden.training.papers.faster_rcnn.plan import transposed
from linewarden.training.papers.inputs import detector_input, input_side, ssd_input
from linewarden.training.papers.ssd_gc import network as ssd_gc
from linewarden.training.papers.ssd_rfb import network as ssd_rfb
from linewarden.training.photos import Photo
from linewarden.training.plan import Batch

DEFAULT_BOXES = torch.tensor([[20.0 * i, 0, 20 * i + 10, 10] for i in range(6)])
PADDING = [0, 0, 0, 0]


def batch(boxes, labels):
    return Batch(torch.zeros(0), torch.tensor([labels]), torch.tensor([boxes], dtype=torch.float32))


def test_a_true_box_takes_the_twelve_default_boxes_that_fit_it_best():
    # Twenty slide off the first true box, one by one. The last lies on a hairline.
    sliding = [[float(i), 0, i + 40, 40] for i in range(20)]
    defaults = torch.tensor([*sliding, [100, 0, 140, 40]])
    truth = batch([[0, 0, 40, 40], [119, 0, 120, 40], PADDING], [1, 0, -1])
    scores, offsets = torch.full((1, 21, 2), 0.5), torch.zeros(1, 21, 4)
    offsets[0, 15, 0] = -10 * 15 / 40  # it moves back on to the true box
    scores[0, 3, 1] = 1e-9  # it places the box well, but does not see it

    labels, boxes = ssd.match(defaults, scores, offsets, truth)

    assert (labels[0] == 1).nonzero().flatten().tolist() == [0, 1, 2, *range(4, 12), 15]
    assert (labels[0, 20], boxes[0, 20].tolist()) == (0, [119, 0, 120, 40])
    assert (labels == -1).sum() == 8


def test_focal_loss_and_smooth_l1():
    # Every score is 0.2. Only the second default box touches the true one, which is twice as high.
    logits, offsets = torch.full((1, 6, 2), log(0.2 / 0.8)), torch.zeros(1, 6, 4)
    loss = ssd_gc.detection_loss(logits, offsets, DEFAULT_BOXES, batch([[20.5, 0, 30.5, 20]], [1]))
    focal = -0.25 * 0.8**2 * log(0.2) - 11 * 0.75 * 0.2**2 * log(0.8)
    smooth_l1 = 0.5 * 0.5**2 + (5 - 0.5) + (5 * log(2) - 0.5)  # x, y and height
    assert loss.item() == pytest.approx(focal + 0.2 * smooth_l1, rel=1e-5)


def test_smoothed_softmax_with_hard_negatives_and_ciou():
    logits = torch.tensor([[[0.0, wrong] for wrong in (-3, 1, 2, -1, 0, -2)]])
    truth = batch([[20, 0, 30, 20]], [0])
    loss = ssd_rfb.detection_loss(logits, torch.zeros(1, 6, 4), DEFAULT_BOXES, truth)

    def error(lead):  # of the right class over the other
        return 0.9975 * log(1 + exp(-lead)) + 0.0025 * log(1 + exp(lead))

    shape = 4 / pi**2 * (atan(0.5) - atan(1)) ** 2
    ciou = (1 - 0.5) + 5**2 / (10**2 + 20**2) + shape**2 / (1 - 0.5 + shape)
    expected = error(1) + error(-2) + error(0) + error(1) + 3 * ciou
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("family", [ssd_gc, ssd_rfb])
def test_a_batch_of_good_parts_teaches_the_background(family):
    logits, offsets = torch.zeros(1, 6, 2, requires_grad=True), torch.zeros(1, 6, 4)
    family.detection_loss(logits, offsets, DEFAULT_BOXES, batch([PADDING], [-1])).backward()
    assert logits.grad[..., 1].min() >= 0 and logits.grad[..., 1].max() > 0


def test_boxes_are_decoded_as_torchvision_does_and_keep_their_classes():
    offsets = 3 * torch.randn(2, 6, 4, generator=torch.manual_seed(0))
    boxes = shifted(DEFAULT_BOXES, offsets, ssd.CODER)
    torch.testing.assert_close(boxes[1], ssd.CODER.decode_single(offsets[1], DEFAULT_BOXES))
    scores = torch.zeros(2, 6, 3)
    scores[1, 4, 2] = 0.5
    best = [output[1, 0].tolist() for output in best_candidates(boxes, scores)]
    assert best == [boxes[1, 4].tolist(), 0.5, 2]


def test_suppression_in_the_graph_is_torchvisions():
    corners = 100 * torch.rand(2, 200, 2, generator=torch.manual_seed(0))
    boxes = torch.cat([corners, corners + 30 + 10 * torch.rand(2, 200, 2)], 2)
    for own, alive in zip(boxes, survivors(boxes, 0.7), strict=True):
        kept = nms(own, -torch.arange(200.0), 0.7)
        assert len(kept) < 180 and alive.nonzero().flatten().tolist() == kept.tolist()


@torch.no_grad()
def test_faster_rcnn_serves_what_torchvisions_own_inference_finds():
    torch.manual_seed(0)
    network = FasterRcnn(nn.Identity(), nn.Conv2d(3, 512, 16, 16), (96, 64), classes=2).eval()
    network.roi_heads.box_predictor.cls_score.weight *= 30
    pictures = torch.randn(2, 3, 64, 96)
    features, sizes = {"0": network.vgg(pictures)}, [(64, 96)] * 2
    regions, _ = network.rpn(ImageList(pictures, sizes), features)
    expected, _ = network.roi_heads(features, regions, sizes)
    for found, boxes, scores, labels in zip(expected, *network(pictures), strict=True):
        ours = torch.column_stack([boxes.clamp(min=0).minimum(network.limits), scores, labels + 1])
        theirs = torch.column_stack([found["boxes"], found["scores"], found["labels"]])
        assert len(theirs) > 20 and torch.cdist(theirs, ours, p=1).amin(1).max() < 0.01


def test_a_quarter_turn_moves_boxes_with_their_pixels():
    image = torch.zeros(1, 8, 12, 3, dtype=torch.uint8)
    image[0, 1:3, 5:11] = 1
    turned = transposed(Batch(image, torch.zeros(1, 1), torch.tensor([[[5, 1, 11, 3]]])))
    x0, y0, x1, y1 = turned.boxes[0, 0]
    assert turned.image[0, y0:y1, x0:x1].sum() == image.sum()


def job(shape, box, **options):
    photo = Photo(Path("a.png"), shape, 1, lambda: np.zeros(shape, np.uint8))
    return Job([Sample(photo, np.array([0]), np.array([[0, 0, box, box]], "f"))], [], **options)


@pytest.mark.parametrize(
    ("options", "side"),
    [({}, 300), ({"shrink": 0.5}, 160), ({"scale": 0.1}, 96), ({"scale": 4}, 300)],
)
def test_the_input_is_the_papers_unless_time_or_scale_reduce_it(options, side):
    assert input_side(job((400, 400), 50, **options), 300) == side


def test_a_frame_is_resized_whole_unless_its_boxes_would_be_lost():
    assert detector_input(job((960, 1280), 200), (300, 300), 21).size == (300, 300)
    tiled = detector_input(job((960, 1280), 40), (300, 300), 21)
    assert tiled.size is None and tiled.fixed_tile and tiled.max_side == 300
    assert 40 * tiled.scale >= 21 and tiled.overlap >= 40 * tiled.scale


@pytest.mark.parametrize(("box", "side", "tiles"), [(14, 128, 8), (170, 224, 3), (400, 300, 2)])
def test_short_time_never_makes_tiles_too_small_for_the_long_boxes(box, side, tiles):
    small, long = (job((1080, 1920), each, shrink=0.4) for each in (13, box))
    spec, batch = ssd_input(replace(small, train=[*small.train * 3, *long.train] * 5), 300)
    assert (spec.fixed_tile, spec.max_side, batch) == (True, side, tiles)
