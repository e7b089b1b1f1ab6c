"""The default detector: its scale, its tiles, its assignment, and that it learns."""

import math
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from linewarden.inference.runtime import OpenVinoModel
from linewarden.recipe.card import InputSpec, Suppression
from linewarden.training.canvases import Canvases
from linewarden.training.detect.cells import BINS, STRIDES, line_up, to_boxes
from linewarden.training.detect.loss import assign, detection_loss
from linewarden.training.detect.scale import choose_scale
from linewarden.training.detect.tiles import BoxBatches
from linewarden.training.fit import fit, make_plan
from linewarden.training.job import Job
from linewarden.training.quantise import accuracy
from linewarden.training.validation import validate_detector
from support.labelled import surface, usual_labels
from support.samples import sample


def frame(side, *box_sides):
    boxes = [(0, 0, length, length) for length in box_sides]
    return sample(np.zeros((side, side), np.uint8), [0] * len(boxes), boxes)


@pytest.mark.parametrize(
    ("photo", "scale"),
    [
        (frame(2000, 100), 0.2),  # as coarse as keeps the boxes plain
        (frame(2000, 12), 1),
        (frame(2000, 5), 1.6),  # enlarged only for tiny boxes
        (frame(448, 200), 0.5),  # never far below the backbone's own size
        (frame(2000, *[20] * 5, *[640] * 5), 0.5),  # large boxes must fit a tile
        (frame(2000, *[10] * 5, *[1600] * 5), 0.8),  # but not at the loss of small ones
    ],
)
def test_the_scale_comes_from_the_boxes(photo, scale):
    assert choose_scale([photo]) == pytest.approx(scale)


def test_crowded_frames_get_more_candidates_and_long_boxes_more_overlap():
    plan = make_plan("detector", Job([frame(1200, *[16] * 80, *[300] * 20)], [], classes=1))
    assert plan.input.overlap == 300
    _, scores, _ = plan.network.eval()(torch.zeros(1, 48, 80, 3, dtype=torch.uint8))
    assert scores.shape == (1, 3000) and scores.min() < 1e-9


def blending(share):
    return mock.patch("linewarden.training.detect.tiles._BLENDED", share)


@given(st.integers(0, 10**6), st.sampled_from([64, 240]))
def test_boxes_stay_on_their_marks_through_mosaic_zoom_and_mirror(step, side):
    image = np.zeros((side, side), np.uint8)
    image[10:30, 20:56] = 255
    canvases = Canvases([sample(image, [3], [20, 10, 56, 30])], InputSpec())
    with blending(0):
        batch = BoxBatches(canvases, (96, 80), 2, seed=0)(step)
    for tile, boxes, labels in zip(batch.image[..., 0], batch.boxes, batch.labels, strict=True):
        assert set(labels.tolist()) <= {3, -1}
        for x0, y0, x1, y1 in boxes[labels == 3].round().int():
            assert (tile[y0 + 1 : y1 - 1, x0 + 1 : x1 - 1] > 140).all()


def test_good_parts_fill_at_most_a_third_of_the_tiles():
    white = sample(np.full((64, 64), 255, np.uint8), [0], [0, 0, 64, 64])
    batches = BoxBatches(Canvases([white] + [frame(64)] * 59, InputSpec()), (48, 48), 16, seed=0)
    with blending(0):
        pixels = torch.cat([batches(step).image for step in range(10)])
    assert (pixels < 50).float().mean() == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("step", range(5))
def test_a_blended_tile_is_the_mean_of_two_and_has_the_boxes_of_both(step):
    image = np.zeros((64, 64), np.uint8)
    image[10:30, 20:56] = 255
    batches = BoxBatches(
        Canvases([sample(image, [3], [20, 10, 56, 30])], InputSpec()), (96, 80), 1, 0
    )
    fill, tiles, boxes = batches._fill, [], []

    def watched(tile, *arguments):
        own, labels = fill(tile, *arguments)
        tiles.append(tile.copy())
        boxes.extend(own[labels == 3].tolist())
        return own, labels

    with blending(1), mock.patch.object(batches, "_fill", watched):
        batch = batches(step)
    assert len(tiles) == 2
    np.testing.assert_allclose(batch.image[0], np.mean(tiles, axis=0), atol=0.5)
    assert batch.boxes[batch.labels == 3].tolist() == boxes


def cells_reaching(strides):
    """On a 64-pixel tile, each with a box that reaches so far on every side."""
    edges = 30.0 * (torch.arange(BINS) == strides + 1).repeat(4).view(1, -1, 1, 1)
    sides = [64 // stride for stride in STRIDES]
    return line_up([(torch.zeros(1, 2, n, n), edges.expand(1, -1, n, n)) for n in sides])


def test_a_cell_has_its_box_around_its_centre():
    cells = cells_reaching(2)
    boxes = to_boxes(cells.edges, cells.places)[0]
    assert boxes[1].tolist() == pytest.approx([-4, -12, 28, 20])
    assert boxes[-1].tolist() == pytest.approx([-16, -16, 112, 112])


def test_a_box_goes_to_the_cells_that_fit_it_and_a_hairline_gets_some_too():
    boxes = torch.tensor([[[4.0, 4, 36, 36], [47.5, 0, 48.5, 64], [0, 0, 0, 0]]])
    owner, quality = assign(cells_reaching(2), boxes, torch.tensor([[0, 1, -1]]))
    assert quality[0, 2 * 8 + 2] == pytest.approx(1)  # the cell at (20, 20)
    counts = owner[quality > 0].bincount(minlength=3).tolist()
    assert counts[0] == 10 and counts[1] >= 10 and counts[2] == 0


def test_a_good_part_costs_only_its_scores():
    cells = cells_reaching(1)
    loss = detection_loss(cells, torch.zeros(1, 1, 4), torch.tensor([[-1]]))
    assert loss.item() == pytest.approx(0.25 * cells.logits.numel() * math.log(2))


@pytest.mark.slow
def test_it_learns_to_find_marks_that_it_has_not_seen():
    def marked(seed):
        image, boxes = surface(seed, usual_labels(seed))
        return sample(image, usual_labels(seed), boxes)

    train, validation, unseen = ([marked(n) for n in range(at, at + 24)] for at in (0, 30, 60))
    fitted = fit("detector", Job(train, validation, classes=2, scale=0.67, epochs=60))
    model, defect = OpenVinoModel(fitted.onnx), np.ones(2, bool)
    assert accuracy(validate_detector(model, fitted.input, Suppression(), unseen, defect)) > 0.9
