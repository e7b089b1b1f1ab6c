import cv2
import numpy as np
import pytest

from linewarden.contract.geometry import Pose
from linewarden.inspector import Inspector
from linewarden.preprocess.appearance import measure_appearance
from linewarden.preprocess.view import Located
from support.toy import good_image

PART = cv2.GaussianBlur(np.kron(good_image()[:8, :20] * 3, np.ones((12, 12), np.uint8)), (0, 0), 1)


def test_light_moves_brightness_alone_and_blur_moves_sharpness_alone():
    brightness, sharpness = measure_appearance(PART, None)
    assert brightness == pytest.approx(PART.mean(), rel=0.02)
    dim = measure_appearance(PART // 2, None)
    assert dim == pytest.approx((brightness / 2, sharpness), rel=0.02)
    blurred = measure_appearance(cv2.GaussianBlur(PART, (0, 0), 2), None)
    assert blurred[0] == pytest.approx(brightness, rel=0.02)
    assert blurred[1] < 0.7 * sharpness
    assert measure_appearance(np.dstack([PART] * 3), None) == (brightness, sharpness)


@pytest.mark.parametrize("pose", [Pose(200, 200), Pose(170, 230, 37), Pose(250, 160, -110)])
def test_a_located_part_measures_the_same_wherever_it_lies(pose):
    placement = pose.affine(PART.shape)
    frame = cv2.warpAffine(PART, placement[:2], (400, 400), borderMode=cv2.BORDER_REPLICATE)
    frame[cv2.warpAffine(np.ones_like(PART), placement[:2], (400, 400)) == 0] //= 2
    measured = measure_appearance(frame, Located(None, placement, PART.shape))
    assert measured == pytest.approx(measure_appearance(PART, None), rel=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9000), (9000, 2, 3)])
def test_any_frame_can_be_measured(shape):
    assert measure_appearance(np.zeros(shape, np.uint8), None) == (0, 0)


def test_a_result_has_both_unless_its_frame_was_refused(recipe):
    inspector = Inspector(recipe)
    (view,) = inspector.inspect(good_image()).views
    assert (view.brightness, view.sharpness) == measure_appearance(good_image(), None)
    (blank,) = inspector.inspect(np.zeros_like(good_image())).views
    assert not blank.HasField("brightness")
    assert not blank.HasField("sharpness")
