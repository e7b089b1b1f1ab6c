"""Mirroring must never turn one class into another."""

import numpy as np
import pytest

from linewarden.recipe.card import InputSpec
from linewarden.training.canvases import Canvases
from linewarden.training.detect.tiles import BoxBatches
from linewarden.training.mirrors import safe_mirrors
from support.samples import sample

EVERY_WAY = {(1, 1), (-1, 1), (1, -1), (-1, -1)}


def diode(seed, change=lambda image: image):
    """A dark body with a light band at its left end, a little off its place."""
    rng = np.random.default_rng(seed)
    image = rng.normal(128, 10, (48, 48))
    image[16:32, 6:42], image[16:32, 9:15] = 30, 230
    return np.roll(change(image), rng.integers(-2, 3, 2), (0, 1)).astype(np.uint8)


def spotted(image):
    image[20:28, 20:28] = 255
    return image


@pytest.mark.parametrize(("change", "safe"), [(spotted, EVERY_WAY), (np.fliplr, {(1, 1), (1, -1)})])
def test_only_mirrors_that_keep_the_classes_apart_are_safe(change, safe):
    pictures = [diode(n) for n in range(20)] + [diode(n, change) for n in range(20, 26)]
    mirrors = safe_mirrors(np.array([0] * 20 + [1] * 6), pictures.__getitem__)
    assert set(map(tuple, mirrors)) == safe


def test_a_detector_compares_what_its_boxes_hold():
    boards = [np.hstack([diode(n), diode(n + 9, np.fliplr)]) for n in range(9)]
    samples = [sample(board, [0, 1], [0, 0, 48, 48, 48, 0, 96, 48]) for board in boards]
    batch = BoxBatches(Canvases(samples, InputSpec()), (192, 192), 16, seed=0)(0)
    bands = {0: set(), 1: set()}
    for tile, boxes, labels in zip(batch.image[..., 0], batch.boxes, batch.labels, strict=True):
        for (x0, y0, x1, y1), label in zip(boxes.int().tolist(), labels.tolist(), strict=True):
            if min(x1 - x0, y1 - y0) > 44:
                row = tile[(y0 + y1) // 2, x0:x1]
                bands[label].add("left" if row.argmax() < len(row) / 2 else "right")
    assert bands == {0: {"left"}, 1: {"right"}}
