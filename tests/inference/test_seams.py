"""Each tile reports what it sees of each thing, and the merged list must be the things again."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from linewarden.inference.boxes import Detections, clip, iou
from linewarden.inference.seams import merge_tiles
from linewarden.preprocess.crop import plan_crop
from linewarden.recipe.card import InputSpec

OVERLAP = 64


def tiles_of(width, height, max_side, fixed=False):
    spec = InputSpec(max_side=max_side, overlap=OVERLAP, fixed_tile=fixed)
    crop = plan_crop((height, width), None, None, spec)
    return np.array([(x, y, x + w, y + h) for x, y, w, h in crop.tiles()], float)


def merged(things, tiles, rng, jitter=0.0):
    found = []
    for tile in tiles:
        seen = clip(things, tile)
        seen = seen[(seen[:, 2:] > seen[:, :2]).all(axis=1)]
        sides = np.tile(np.minimum(seen[:, 2:] - seen[:, :2], 40), 2)
        seen = clip(seen + jitter * sides * rng.uniform(-1, 1, seen.shape), tile)
        found.append(Detections(seen, rng.uniform(0.5, 1, len(seen)), np.zeros(len(seen), int)))
    return merge_tiles(found, tiles, OVERLAP).boxes


def scatter(rng, size, longest):
    """Things of one class that may touch, but do not overlap."""
    things = np.zeros((0, 4))
    for _ in range(60):
        sides = np.minimum(rng.integers(6, [rng.choice([30, longest]) for _ in "xy"]), size)
        corner = rng.integers(0, size - sides + 1)
        box = np.array([[*corner, *(corner + sides)]], float)
        if not iou(box, things).any():
            things = np.vstack([things, box])
    return things


LAYOUTS = st.tuples(
    st.integers(8, 40).map(lambda n: 16 * n),
    st.integers(8, 30).map(lambda n: 16 * n),
    st.sampled_from([128, 192, 256]),
    st.booleans(),
)


@settings(max_examples=100)
@given(LAYOUTS, st.sampled_from([40, 120, 500]), st.integers(0, 10**6))
def test_every_thing_comes_out_once_and_whole(layout, longest, seed):
    rng, tiles = np.random.default_rng(seed), tiles_of(*layout)
    things = scatter(rng, tiles[-1, 2:].astype(int), longest)
    assert sorted(merged(things, tiles, rng).tolist()) == sorted(things.tolist())


@settings(max_examples=100)
@given(LAYOUTS, st.sampled_from([40, 120, 500]), st.integers(0, 10**6))
def test_tiles_need_not_agree_on_the_edges(layout, longest, seed):
    rng, tiles = np.random.default_rng(seed), tiles_of(*layout)
    things = scatter(rng, tiles[-1, 2:].astype(int), longest)
    boxes = merged(things, tiles, rng, jitter=0.08)
    assert len(boxes) == len(things)
    assert (iou(things, boxes).max(axis=1) > 0.6).all()


@given(st.integers(0, 200), st.integers(10, 90), st.floats(0, 0.4))
def test_a_row_of_things_that_touch_or_overlap_is_not_fused(start, side, shared):
    tiles, step = tiles_of(800, 128, 256), max(1, round(side * (1 - shared)))
    things = np.array([(x, 40, x + side, 70) for x in range(start, 800 - side, step)], float)
    assert sorted(merged(things, tiles, np.random.default_rng(0)).tolist()) == things.tolist()


def test_half_a_thing_is_not_taken_for_another_class():
    tiles = tiles_of(448, 128, 256)  # 0 to 256, and 192 to 448
    half = Detections(np.array([[236.0, 9, 256, 40]]), np.array([0.9]), np.array([1]))
    whole = Detections(np.array([[236.0, 9, 276, 40]]), np.array([0.8]), np.array([0]))
    assert merge_tiles([half, whole], tiles, OVERLAP).labels.tolist() == [0]
