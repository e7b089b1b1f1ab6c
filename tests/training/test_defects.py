import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from linewarden.training.defects import add_defects, add_dust

SEEDS, SIDES = st.integers(0, 2**32), st.integers(8, 300)


def surface(height, width, colour):
    shape = (height, width, 3) if colour else (height, width)
    return np.random.default_rng(0).integers(90, 150, shape, np.uint8)


@given(SEEDS, SIDES, SIDES, st.booleans())
def test_a_mask_marks_a_real_change_and_the_photo_is_left_alone(seed, height, width, colour):
    image = surface(height, width, colour)
    painted, mask = add_defects(
        image, np.random.default_rng(seed), 1, np.ones((height, width), bool)
    )
    np.testing.assert_array_equal(image, surface(height, width, colour))
    assert painted.shape == image.shape
    change = np.abs(painted.astype(int) - image)
    assert change[mask].mean() > 3 if mask.any() else not change.any()


@given(SEEDS)
def test_dust_lies_on_the_belt_alone(seed):
    image, belt = surface(120, 160, colour=False), np.ones((120, 160), bool)
    belt[30:90, 20:140] = False
    changed = add_dust(image, np.random.default_rng(seed), 6, belt) != image
    assert changed[belt].any()
    assert not changed[~belt].any()
