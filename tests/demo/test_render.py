import cv2
import numpy as np
import pytest

from linewarden.demo.render import Station, render_empty_belt, render_mouth


def test_a_seed_always_gives_the_same_frame():
    first, again, other = render_mouth(3), render_mouth(3), render_mouth(4)
    assert first.image.shape == (1024, 1280, 3)
    assert first.image.dtype == np.uint8
    assert np.array_equal(first.image, again.image)
    assert first.centre != other.centre
    assert not first.mask.any()


@pytest.mark.parametrize("seed", range(5))
def test_the_glass_is_centred_where_the_renderer_says(seed):
    mouth = render_mouth(seed)
    red, green, _ = cv2.split(mouth.image.astype(np.float32))
    glass = (green > 1.4 * red).astype(np.uint8)
    outline = max(cv2.findContours(glass, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    centre, radius = cv2.minEnclosingCircle(outline)
    assert centre == pytest.approx(mouth.centre, abs=1.5)
    assert 450 < 2 * radius < 550


@pytest.mark.parametrize("defect", ["chip", "crack"])
def test_the_mask_covers_a_visible_defect_on_the_rim_and_nothing_else_changes(defect):
    for seed in range(25):
        good, bad = render_mouth(seed), render_mouth(seed, defect)
        change = cv2.absdiff(good.image, bad.image).max(axis=2)
        assert change[bad.mask > 0].mean() > 25
        assert not change[cv2.dilate(bad.mask, np.ones((9, 9))) == 0].any()
        rows, columns = np.nonzero(bad.mask)
        radii = np.hypot(columns - bad.centre[0], rows - bad.centre[1])
        assert 130 < radii.min() < radii.max() < 260


def test_an_empty_belt_is_the_same_belt_without_the_bottle():
    empty, mouth = render_empty_belt(1), render_mouth(1)
    assert empty.shape == mouth.image.shape
    assert empty.min() > 40 > mouth.image.min()
    assert empty[:30].mean() == pytest.approx(mouth.image[:30].mean(), abs=0.5)


def test_a_station_changes_the_light_and_the_size_but_not_the_bottle():
    usual = render_mouth(5, "chip")
    dim = render_mouth(5, "chip", Station(light=0.5, lamp_turn=90))
    assert np.array_equal(dim.mask, usual.mask)
    assert dim.image.mean() == pytest.approx(usual.image.mean() / 2, rel=0.05)
    small = render_mouth(5, "chip", Station(scale=0.25))
    shrunk = cv2.resize(usual.image, (320, 256), interpolation=cv2.INTER_AREA)
    assert cv2.absdiff(small.image, shrunk).mean() < 4
    assert np.count_nonzero(small.mask) == pytest.approx(np.count_nonzero(usual.mask) / 16, rel=0.2)
