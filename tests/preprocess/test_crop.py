import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.contract.geometry import Pose, scaling, transform
from linewarden.preprocess.crop import GRID, cut_tiles, plan_crop
from linewarden.recipe.card import InputSpec
from linewarden.recipe.schema import Region


def test_a_pose_turns_counter_clockwise_about_the_template_s_centre():
    to_frame = Pose(100, 50, angle=90, scale=2).affine((11, 21))
    centre_and_right_end = np.array([[10.0, 5.0], [20.0, 5.0]])
    np.testing.assert_allclose(transform(to_frame, centre_and_right_end), [[100, 50], [100, 30]])


def test_scaling_keeps_the_outer_edges_together():
    corners = np.array([[-0.5, -0.5], [9.5, 9.5]])
    np.testing.assert_allclose(transform(scaling(3, 0.5), corners), [[-0.5, -0.5], [29.5, 4.5]])


@given(st.integers(1, 9000), st.integers(1, 3000), st.floats(0.1, 1.5))
def test_tiles_of_one_size_cover_the_crop_and_overlap(width, height, scale):
    crop = plan_crop((height, width), None, None, InputSpec(scale=scale, max_side=640))
    tiles = np.array(list(crop.tiles()))
    assert not (tiles % GRID).any()
    for axis, length in enumerate((crop.width, crop.height)):
        (size,) = set(tiles[:, axis + 2])
        starts = sorted(set(tiles[:, axis]))
        assert size <= 640
        assert (starts[0], starts[-1] + size) == (0, length)
        assert all(np.diff(starts) <= size - crop.spec.overlap)
    np.testing.assert_allclose(crop.corners()[2], (width - 0.5, height - 0.5))


@given(st.integers(200, 3000), st.integers(200, 3000), st.floats(0.25, 1))
def test_the_aspect_ratio_is_kept_to_within_half_a_cell(width, height, scale):
    crop = plan_crop((height, width), None, None, InputSpec(scale=scale, max_side=640))
    assert (crop.width, crop.height) == pytest.approx((width * scale, height * scale), abs=GRID / 2)


def test_a_fixed_region_at_full_scale_is_its_exact_pixels():
    image = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    region = Region(x=13, y=7, width=96, height=48)
    (tile,) = cut_tiles(
        image, plan_crop(image.shape, region, None, InputSpec(scale=1, max_side=640))
    )
    np.testing.assert_array_equal(tile, image[7:55, 13:109])


def test_a_region_follows_the_part():
    part = np.random.default_rng(0).integers(0, 256, (48, 96), np.uint8)
    frame = np.zeros((300, 300), np.uint8)
    frame[100:196, 50:98] = np.rot90(part)
    placement = Pose(73.5, 147.5, angle=90).affine(part.shape)
    region, spec = Region(x=0, y=0, width=96, height=48), InputSpec(scale=1, max_side=640)
    (tile,) = cut_tiles(frame, plan_crop(frame.shape, region, placement, spec))
    np.testing.assert_array_equal(tile[..., 0], part)


@given(st.integers(20, 780), st.floats(0.1, 1))
def test_shrinking_skips_no_hairline(column, scale):
    image = np.zeros((480, 800), np.uint8)
    image[:, column] = 255
    crop = plan_crop(image.shape, None, None, InputSpec(scale=scale, max_side=800))
    (tile,) = cut_tiles(image, crop)
    assert tile[0, :, 0].sum() >= 0.33 * 255 * crop.width / 800


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(1, 225))
def test_fixed_tiles_have_their_size_and_overlap_and_cover_the_crop(width, height, overlap):
    spec = InputSpec(max_side=300, overlap=overlap, fixed_tile=True)
    crop = plan_crop((height, width), None, None, spec)
    tiles = np.array(list(crop.tiles()))
    assert (tiles[:, 2:] == 300).all()
    for starts, length in zip(tiles.T, (crop.width, crop.height), strict=False):
        assert (starts.min(), starts.max()) == (0, length - 300)
        assert all(np.diff(np.unique(starts)) <= 300 - overlap)


def test_a_fixed_size_takes_the_whole_region_in_one_tile():
    image = np.zeros((90, 700), np.uint8)
    image[45:, 350:] = 200
    (tile,) = cut_tiles(image, plan_crop(image.shape, None, None, InputSpec(size=(200, 150))))
    assert tile.shape == (150, 200, 3)
    assert (tile[77:, 101:].min(), tile[:73].max(), tile[:, :99].max()) == (200, 0, 0)
