"""What training sees of the photos, and in which order."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.preprocess.crop import cut_tiles
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.recipe.schema import Region
from linewarden.training import canvases
from linewarden.training.canvases import Canvases, Order
from support.samples import sample

NOISE = np.random.default_rng(0).integers(256, size=(4, 200, 300), dtype=np.uint8)


@pytest.mark.parametrize("spec", [InputSpec(scale=0.3), InputSpec(size=(100, 150))])
def test_a_canvas_has_the_pixels_that_serving_cuts(spec):
    each = sample(NOISE[0], region=Region(x=20, y=10, width=250, height=180))
    (served,) = cut_tiles(NOISE[0], each.photo.crop(spec))
    assert np.array_equal(as_rgb(Canvases([each], spec).image(0)), served)


def test_boxes_follow_the_region_and_the_scale():
    each = sample(
        NOISE[0], [0], [30, 20, 70, 100], region=Region(x=20, y=10, width=192, height=160)
    )
    assert Canvases([each], InputSpec(scale=0.5)).boxes(0).tolist() == [[5, 5, 25, 45]]


def test_canvases_past_the_memory_limit_wait_on_disk(monkeypatch):
    monkeypatch.setattr(canvases, "_KEPT_BYTES", 2 * NOISE[0].nbytes)
    cut = Canvases([sample(image) for image in NOISE], InputSpec(size=(300, 200)))
    images = [cut.image(index) for index in range(4)]
    assert [isinstance(image, np.memmap) for image in images] == [False, False, True, True]
    assert np.array_equal(images, NOISE)


@given(st.lists(st.floats(0.01, 10), min_size=1, max_size=30), st.integers(0, 9))
def test_each_round_draws_an_index_as_often_as_its_weight_says(weights, number):
    drawn = Counter(Order(np.array(weights), seed=0).batch(number, len(weights)))
    for index, weight in enumerate(weights):
        assert abs(drawn[index] - len(weights) * weight / sum(weights)) < 1 + 1e-9
