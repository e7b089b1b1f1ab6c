"""Detect and classify checks, from a frame to a verdict."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.inference.checks import MAX_FINDINGS
from linewarden.inspector import Inspector
from support import toy
from support.toy_classes import BLUE, GREEN, RED, blob_model, scene, tinted, toy_class_recipe

OK, NOT_OK, UNDECIDED = pb.OUTCOME_OK, pb.OUTCOME_NOT_OK, pb.OUTCOME_NOT_DECIDABLE


def detector(folder, model=None, min_confidence=None, **rules):
    recipe = toy_class_recipe(folder, "detect", **rules)
    return Inspector(recipe, lambda *_: model or blob_model(), min_confidence)


def findings(verdict):
    return [
        (each.label, each.box.x, each.box.y, each.box.width, each.box.height, each.disposition)
        for each in verdict.views[0].checks[0].findings
    ]


def bolts(count, step=20, per_row=6):
    return [
        (BLUE, 4 + n % per_row * step, 4 + n // per_row * step, step // 2, step // 2)
        for n in range(count)
    ]


def test_a_real_graph_is_proven_and_any_class_without_a_rule_is_a_defect(tmp_path):
    inspector = Inspector(toy_class_recipe(tmp_path, "detect"))
    assert inspector.inspect(scene()).outcome == OK
    verdict = inspector.inspect(scene((GREEN, 40, 20, 16, 16)))
    assert (verdict.outcome, verdict.reason) == (NOT_OK, "top: surface found stain")
    assert findings(verdict) == [("stain", 40, 20, 16, 16, "scrap")]


def test_boxes_are_in_the_frame_s_pixels_whatever_the_region_scale_and_tiles(tmp_path):
    region = {"x": 100, "y": 40, "width": 768, "height": 128}
    inspector = detector(tmp_path, region=region, input={"scale": 0.5, "max_side": 128})
    frame = scene((RED, 140, 100, 700, 8), (RED, 10, 10, 20, 20), size=(900, 200))
    assert findings(inspector.inspect(frame)) == [("scratch", 140, 100, 700, 8, "scrap")]


def test_each_class_has_its_own_confidence_and_disposition(tmp_path):
    classes = {
        "scratch": {"confidence": 0.8},
        "stain": {"confidence": 0.2, "disposition": "rework"},
    }
    inspector = detector(tmp_path, classes=classes)
    faint = inspector.inspect(scene((RED, 5, 5, 9, 9, 0.6)))
    assert (faint.outcome, findings(faint)) == (OK, [])
    assert faint.views[0].checks[0].score == pytest.approx(0.5 * 0.6 / 0.8)
    stain = (GREEN, 50, 5, 9, 9, 0.3)
    assert inspector.inspect(scene(stain, (RED, 5, 5, 9, 9, 0.6))).disposition == "rework"
    assert inspector.inspect(scene(stain, (RED, 5, 5, 9, 9, 0.9))).disposition == "scrap"


@pytest.mark.parametrize("min_size", ["20 px", "1mm"])
def test_a_defect_counts_from_its_minimum_length(tmp_path, min_size):
    rules = {"classes": {"scratch": {"min_size": min_size}}, "view": {"mm_per_pixel": 0.05}}
    inspector = detector(tmp_path, **rules)
    sizes = [(19, 19), (20, 1), (1, 20)]
    outcomes = [inspector.inspect(scene((RED, 5, 5, *size))).outcome for size in sizes]
    assert outcomes == [OK, NOT_OK, NOT_OK]


def test_only_what_lies_wholly_in_a_zone_is_ignored(tmp_path):
    inspector = detector(tmp_path, ignore=[{"x": 10, "y": 10, "width": 40, "height": 40}])
    inside = inspector.inspect(scene((RED, 10, 10, 40, 40)))
    assert (inside.outcome, inside.views[0].checks[0].score, findings(inside)) == (OK, 0, [])
    assert inspector.inspect(scene((RED, 10, 10, 41, 40))).outcome == NOT_OK


@pytest.mark.parametrize(("width", "outcome"), [(16, OK), (15, NOT_OK)])
def test_an_anomaly_check_ignores_zones_too(tmp_path, width, outcome):
    zone = {"x": 64, "y": 32, "width": width, "height": 16}
    view = toy.toy_view(surface={"kind": "anomaly", "model": "toy", "ignore": [zone]})
    inspector = Inspector(toy.toy_recipe(tmp_path, views={"top": view}))
    assert inspector.inspect(toy.bad_image()).outcome == outcome


def test_a_counted_class_is_no_defect_but_a_wrong_count_is(tmp_path):
    inspector = detector(tmp_path, classes={"bolt": {"count": 4, "disposition": "rework"}})
    verdicts = [inspector.inspect(scene(*bolts(count))) for count in (0, 3, 4, 5)]
    assert [verdict.disposition for verdict in verdicts] == ["rework", "rework", "", "rework"]
    assert [v.views[0].checks[0].counts["bolt"] for v in verdicts] == [0, 3, 4, 5]
    assert verdicts[1].reason == "top: surface found 3 bolt and not 4"
    assert [finding[-1] for finding in findings(verdicts[2])] == [""] * 4
    assert inspector.inspect(scene(*bolts(4), (RED, 9, 60, 9, 9))).disposition == "scrap"


def test_dense_parts_that_fill_the_list_are_counted_on_smaller_tiles(tmp_path):
    inspector = detector(tmp_path, blob_model(k=200, copies=3), classes={"bolt": {"count": 144}})
    parts = bolts(144, step=40, per_row=12)
    assert inspector.inspect(scene(*parts, size=(480, 480))).outcome == OK
    hidden = inspector.inspect(scene(*parts, (RED, 230, 230, 6, 6, 0.6), size=(480, 480)))
    assert hidden.reason == "top: surface found scratch"


@pytest.mark.parametrize("rule", [{"good": True}, {"count": 10}, {"min_size": "50 px"}])
def test_a_list_that_stays_full_passes_nothing(tmp_path, rule):
    inspector = detector(tmp_path, blob_model(k=10), classes={"bolt": rule})
    verdict = inspector.inspect(scene(*bolts(12), (RED, 9, 60, 9, 9, 0.6)))
    assert (verdict.outcome, verdict.cause) == (UNDECIDED, pb.CAUSE_CHECK_FAILED)


def test_a_long_list_is_cut_without_losing_a_count_or_a_disposition(tmp_path):
    classes = {"bolt": {"count": 1200}, "stain": {"disposition": "rework"}}
    inspector = detector(tmp_path, blob_model(k=1500), classes=classes)
    frame = scene(*bolts(1200, step=10, per_row=40), (GREEN, 9, 380, 9, 9, 0.6), size=(416, 400))
    verdict = inspector.inspect(frame)
    assert (len(findings(verdict)), verdict.disposition) == (MAX_FINDINGS, "rework")
    assert verdict.views[0].checks[0].counts["bolt"] == 1200


@pytest.mark.parametrize(
    "spoilt",
    [
        {"scores": [np.nan]},
        {"boxes": [[0, 0, np.inf, 9]]},
        {"labels": [3]},
        {"scores": [-4]},
        {"boxes": np.zeros((0, 4)), "scores": [], "labels": []},
    ],
)
def test_a_detector_that_talks_nonsense_decides_nothing(tmp_path, spoilt):
    outputs = {"boxes": [[0, 0, 9, 9]], "scores": [0], "labels": [0]} | spoilt
    inspector = detector(tmp_path, lambda tile: {k: np.float32(v) for k, v in outputs.items()})
    assert inspector.inspect(scene()).cause == pb.CAUSE_CHECK_FAILED


@pytest.mark.parametrize("values", [[0, 0, np.nan], [0, 0, 0], [0, 1], [-1, 0, 2]])
def test_nor_does_such_a_classifier(tmp_path, values):
    outputs = {"probabilities": np.float32(values)}
    inspector = Inspector(toy_class_recipe(tmp_path, "classify"), lambda *_: lambda tile: outputs)
    assert inspector.inspect(tinted(0, 0, 1)).cause == pb.CAUSE_CHECK_FAILED


@pytest.fixture(scope="module")
def plain_and_listing(tmp_path_factory):
    rules = {
        "classes": {"bolt": {"count": [0, 1]}, "stain": {"confidence": 0.3, "min_size": "90 px"}},
        "input": {"max_side": 128},
    }
    return [detector(tmp_path_factory.mktemp("r"), None, x, **rules) for x in (None, 0.001)]


THINGS = st.tuples(
    *(st.integers(*span) for span in [(0, 2), (0, 300), (0, 90), (2, 150), (2, 20)]),
    st.floats(0.01, 1),
)


@given(st.lists(THINGS, max_size=6))
def test_listing_weaker_findings_changes_nothing_else(plain_and_listing, things):
    plain, listing = (each.inspect(scene(*things, size=(320, 96))) for each in plain_and_listing)
    assert findings(plain) == [each for each in findings(listing) if each in findings(plain)]
    for verdict in (plain, listing):
        verdict.views[0].checks[0].ClearField("findings")
    assert plain.views[0].checks == listing.views[0].checks
    assert (plain.reason, plain.disposition) == (listing.reason, listing.disposition)


def test_weaker_findings_are_listed_on_request(tmp_path):
    frame = scene((RED, 5, 5, 9, 9, 0.2), (GREEN, 50, 5, 9, 9, 0.05))
    verdict = detector(tmp_path, min_confidence=0.1).inspect(frame)
    assert (verdict.outcome, findings(verdict)) == (OK, [("scratch", 5, 5, 9, 9, "")])


def test_so_are_weaker_anomalies(tmp_path):
    frame = toy.good_image()
    frame[32:48, 64:80] = 110
    verdict = Inspector(toy.toy_recipe(tmp_path), min_confidence=0.4).inspect(frame)
    assert (verdict.outcome, findings(verdict)) == (OK, [("anomaly", 64, 32, 16, 16, "")])


@pytest.mark.parametrize(
    ("shares", "score", "listed", "disposition"),
    [
        ((0.1, 0.1, 0.8), 0.2, ["good"], ""),
        ((0.1, 0.8, 0.1), 0.9, ["stain"], "rework"),
        ((0.35, 0.25, 0.4), 0.6, ["good", "crack"], "scrap"),
    ],
)
def test_a_classifier_names_its_top_class_first_and_pools_its_doubts(
    tmp_path, shares, score, listed, disposition
):
    recipe = toy_class_recipe(tmp_path, "classify", classes={"stain": {"disposition": "rework"}})
    verdict = Inspector(recipe).inspect(tinted(*shares))
    assert verdict.views[0].checks[0].score == pytest.approx(score, abs=0.01)
    assert ([each[0] for each in findings(verdict)], verdict.disposition) == (listed, disposition)
    listing = Inspector(recipe, min_confidence=0).inspect(tinted(*shares))
    assert (len(findings(listing)), listing.disposition) == (3, disposition)


def test_a_grave_class_may_fail_a_part_on_a_slight_suspicion(tmp_path):
    recipe = toy_class_recipe(tmp_path, "classify", classes={"crack": {"confidence": 0.1}})
    assert Inspector(recipe).inspect(tinted(0.15, 0, 0.85)).reason == "top: surface found crack"
    assert Inspector(recipe).inspect(tinted(0.05, 0.3, 0.65)).outcome == OK


def test_a_classifier_with_no_good_class_passes_nothing(tmp_path):
    classes = {"good": {"confidence": 0.9}}
    recipe = toy_class_recipe(tmp_path, "classify", classes=classes)
    assert Inspector(recipe).inspect(tinted(0.2, 0.2, 0.6)).outcome == NOT_OK


def test_the_card_chooses_soft_suppression(tmp_path):
    outputs = {"boxes": [[0, 0, 10, 10], [5, 0, 15, 10]], "scores": [0.9, 0.7], "labels": [0, 0]}
    recipe = toy_class_recipe(tmp_path, "detect", suppression="soft")
    outputs = {k: np.float32([*v, np.zeros_like(v[0])]) for k, v in outputs.items()}
    check = Inspector(recipe, lambda *_: lambda tile: outputs).inspect(scene()).views[0].checks[0]
    assert [each.confidence for each in check.findings] == pytest.approx([0.9, 0.5605], abs=1e-4)
