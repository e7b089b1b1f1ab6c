import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.contract.errors import InputError
from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.inference.parity import scores_agree
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import encode_png
from support import toy

OUTLINE = np.array([[10, 10], [150, 10], [150, 40], [60, 50], [50, 85], [10, 85]])


@pytest.fixture(scope="module")
def inspector(tmp_path_factory):
    return Inspector(toy.toy_recipe(tmp_path_factory.mktemp("toy") / "recipe"))


@pytest.fixture(scope="module")
def locating(tmp_path_factory):
    view = toy.toy_view(
        surface={
            "kind": "anomaly",
            "model": "toy",
            "region": {"x": 0, "y": 0, "width": 160, "height": 96},
        }
    )
    view["frame"] |= {"width": 600, "height": 400, "min_contrast": 1}
    view["locate"] = {"template": "templates/top.png", "min_score": 0.5}
    files = toy.toy_files(region_size=(160, 96)) | {"templates/top.png": encode_png(part())}
    folder = tmp_path_factory.mktemp("locating") / "recipe"
    return Inspector(toy.toy_recipe(folder, views={"top": view}, files=files))


def part(spot=False):
    image = cv2.fillPoly(np.zeros((96, 160), np.uint8), [OUTLINE], 90, cv2.LINE_AA)
    image[32:48, 24:40] = 255 if spot else 90
    return image


def belt(*parts):
    """Each part is (image, x, y, angle)."""
    frame = np.random.default_rng(0).integers(10, 20, (400, 600), np.uint8)
    for image, x, y, angle in parts:
        to_frame = cv2.getRotationMatrix2D((79.5, 47.5), angle, 1)
        to_frame[:, 2] += (x - 79.5, y - 47.5)
        frame = np.maximum(frame, cv2.warpAffine(image, to_frame, (600, 400)))
    return frame


def box_of(verdict):
    (finding,) = verdict.views[0].checks[0].findings
    return finding.box.x, finding.box.y, finding.box.width, finding.box.height


def test_a_defect_is_boxed_in_the_frame_s_pixels(inspector):
    assert inspector.inspect(toy.good_png()).outcome == pb.OUTCOME_OK
    verdict = inspector.inspect(toy.bad_image(), part_id="A7")
    assert (verdict.part_id, verdict.outcome) == ("A7", pb.OUTCOME_NOT_OK)
    assert box_of(verdict) == toy.SPOT


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (toy.good_image() * 0, pb.CAUSE_BLANK_FRAME),
        (toy.good_png()[:500], pb.CAUSE_UNREADABLE_FRAME),
        (b"", pb.CAUSE_UNREADABLE_FRAME),
        (toy.good_image().T, pb.CAUSE_WRONG_FRAME),
        (np.dstack([toy.good_image(seed) for seed in range(3)]), pb.CAUSE_WRONG_FRAME),
        ({}, pb.CAUSE_MISSING_VIEW),
    ],
    ids=["black", "truncated", "empty", "size", "colour", "missing"],
)
def test_bad_input_is_not_decidable_with_its_cause(inspector, frames, cause):
    verdict = inspector.inspect(frames)
    assert (verdict.outcome, verdict.cause) == (pb.OUTCOME_NOT_DECIDABLE, cause)


def test_a_region_moved_off_the_frame_passes_nothing(tmp_path):
    region = {"x": 100, "y": 0, "width": 64, "height": 48}
    views = {"top": toy.toy_view(surface={"kind": "anomaly", "model": "toy", "region": region})}
    files = toy.toy_files(region_size=(64, 48))
    inspector = Inspector(toy.toy_recipe(tmp_path / "recipe", views=views, files=files))
    assert inspector.inspect(toy.good_png()).cause == pb.CAUSE_WRONG_FRAME


def test_a_misnamed_view_is_an_error(inspector):
    with pytest.raises(InputError, match="no view 'Top': its views are top"):
        inspector.inspect({"Top": toy.good_png()})


@pytest.mark.parametrize("fault", ["crash", "score", "heat"])
def test_a_failing_model_never_passes_a_part(tmp_path, fault):
    def model(_):
        if fault == "crash":
            raise MemoryError
        return {"score": np.float32(0), "heat": np.zeros((12, 16))} | {fault: np.full(1, math.nan)}

    inspector = Inspector(toy.toy_recipe(tmp_path / "recipe"), lambda *_: model)
    verdict = inspector.inspect(toy.good_png())
    assert (verdict.outcome, verdict.cause) == (pb.OUTCOME_NOT_DECIDABLE, pb.CAUSE_CHECK_FAILED)


def test_a_runtime_that_scores_otherwise_takes_no_traffic(tmp_path):
    drifted = toy.toy_recipe(tmp_path / "recipe", files=toy.toy_files(gain=9.5 / 255))
    with pytest.raises(InputError, match=r"0\.png scores 9\.5000 and not 10\.0000"):
        Inspector(drifted)


def test_parity_takes_the_same_outcome_as_well_as_a_close_score():
    assert scores_agree(0.98, 0.99, [1], tolerance=0.03)
    assert not scores_agree(0.99, 1.01, [1], tolerance=0.03)
    assert not scores_agree(0.5, math.nan, [1], tolerance=0.03)


def test_threads_do_not_mix_up_their_parts(inspector):
    frames = [toy.bad_png(n) if n % 3 else toy.good_png(n) for n in range(200)]
    with ThreadPoolExecutor(6) as pool:
        outcomes = [verdict.outcome for verdict in pool.map(inspector.inspect, frames)]
    assert outcomes == [pb.OUTCOME_NOT_OK if n % 3 else pb.OUTCOME_OK for n in range(200)]


@pytest.fixture(scope="module")
def tiling(tmp_path_factory):
    view = toy.toy_view()
    view["frame"] |= {"width": 1600, "height": 800}
    folder = tmp_path_factory.mktemp("tiling") / "recipe"
    return Inspector(toy.toy_recipe(folder, views={"top": view}))


@given(column=st.integers(0, 197), row=st.integers(0, 98))
def test_a_defect_anywhere_in_a_tiled_frame_is_one_finding(tiling, column, row):
    frame = np.random.default_rng(0).integers(20, 80, (800, 1600), np.uint8)
    frame[8 * row : 8 * row + 16, 8 * column : 8 * column + 24] = 255
    assert box_of(tiling.inspect(frame)) == (8 * column, 8 * row, 24, 16)


@given(x=st.floats(120, 480), y=st.floats(120, 280), angle=st.floats(-180, 180))
def test_a_finding_on_a_located_part_maps_back_to_the_frame(locating, x, y, angle):
    assert locating.inspect(belt((part(), x, y, angle))).outcome == pb.OUTCOME_OK
    frame = belt((part(spot=True), x, y, angle))
    rows, columns = np.nonzero(frame > 170)
    truth = (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1)
    assert box_of(locating.inspect(frame)) == pytest.approx(truth, abs=3)


@pytest.mark.parametrize(
    "frame", [belt(), belt((part(), 30, 200, 0))], ids=["empty belt", "cut off"]
)
def test_a_part_that_is_not_wholly_there_is_not_decidable(locating, frame):
    assert locating.inspect(frame).cause == pb.CAUSE_PART_NOT_FOUND


def test_a_good_neighbour_cannot_pass_for_a_bad_part(locating):
    verdict = locating.inspect(belt((part(), 150, 200, 20), (part(spot=True), 420, 200, 75)))
    assert (verdict.outcome, verdict.cause) == (pb.OUTCOME_NOT_DECIDABLE, pb.CAUSE_SEVERAL_PARTS)


@pytest.mark.parametrize(("zone_x", "outcome"), [(12, pb.OUTCOME_OK), (90, pb.OUTCOME_NOT_OK)])
def test_an_ignored_zone_follows_the_part(locating, tmp_path, zone_x, outcome):
    view = locating.recipe.spec.views["top"].model_dump()
    view["checks"]["surface"]["ignore"] = [{"x": zone_x, "y": 20, "width": 40, "height": 40}]
    files = {name: locating.recipe.read(name) for name in locating.recipe.checksums}
    inspector = Inspector(toy.toy_recipe(tmp_path, views={"top": view}, files=files))
    assert inspector.inspect(belt((part(spot=True), 400, 220, 125))).outcome == outcome
