import numpy as np
import pytest

from linewarden.archive.overlay import BOX_COLOUR, MASK_COLOUR, draw_overlay
from linewarden.contract.frames import as_frame
from linewarden.inspector import Inspector
from support.toy import SPOT, bad_image, good_image, toy_recipe


@pytest.fixture
def examine(tmp_path):
    inspector = Inspector(toy_recipe(tmp_path))
    return lambda image: inspector.examine("top", as_frame(image))


def extent(picture, colour):
    rows, columns = np.nonzero((picture == colour).all(axis=2))
    return columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1


@pytest.mark.parametrize("zoom", [0.5, 1, 2])
def test_heat_box_and_mask_lie_where_they_are_in_the_frame(examine, zoom):
    seen = examine(bad_image())
    mask = np.zeros(seen.image.shape, bool)
    mask[70:80, 10:30] = True
    picture = draw_overlay(seen.image, seen.result, seen.heat, mask=mask, longer_side=128 * zoom)
    assert extent(picture, BOX_COLOUR) == tuple(zoom * value for value in SPOT)
    assert extent(picture, MASK_COLOUR) == pytest.approx(zoom * np.array([10, 70, 20, 10]), abs=1)
    red, green, _ = picture[int(40 * zoom), int(72 * zoom)].astype(int)
    assert red > green + 50


def test_a_cool_frame_is_left_as_it_is(examine):
    seen = examine(good_image())
    picture = draw_overlay(seen.image, seen.result, seen.heat)
    assert (picture == good_image()[..., None]).all()
