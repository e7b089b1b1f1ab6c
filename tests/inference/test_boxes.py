import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.inference.boxes import Detections, iou, suppress, vote
from linewarden.recipe.card import Suppression

# IoU of the first and second 80/120, the first and third 50/150, the second and third 70/130.
ROW = [(0, 0, 10, 10), (2, 0, 12, 10), (5, 0, 15, 10)]


def detections(boxes, scores, labels=None):
    labels = labels or [0] * len(scores)
    return Detections(np.array(boxes, float), np.array(scores, float), np.array(labels))


def test_nms_drops_only_what_overlaps_a_survivor():
    kept = suppress(detections(ROW, [0.9, 0.8, 0.7]), Suppression(iou=0.5), 0)
    assert kept.scores.tolist() == [0.9, 0.7]


def test_soft_nms_gives_the_scores_worked_by_hand():
    kept = suppress(detections(ROW, [0.9, 0.8, 0.7]), Suppression(method="soft", sigma=0.5), 0)
    third = 0.7 * math.exp(-2 / 9)  # 0.5605, which now leads the second's 0.3289
    second = 0.8 * math.exp(-8 / 9) * math.exp(-2 * (7 / 13) ** 2)
    assert kept.scores == pytest.approx([0.9, third, second])
    assert kept.scores == pytest.approx([0.9, 0.5605, 0.1842], abs=1e-4)
    assert kept.boxes[:, 0].tolist() == [0, 5, 2]


@pytest.mark.parametrize("method", ["nms", "soft"])
def test_classes_never_compete(method):
    both = detections([ROW[0]] * 2, [0.9, 0.6], [0, 1])
    assert suppress(both, Suppression(method=method), 0).scores.tolist() == [0.9, 0.6]


def test_only_sure_candidates_of_its_class_and_place_vote_on_a_box():
    boxes = [*ROW, (1, 0, 11, 10), (1, 0, 11, 10)]
    every = detections(boxes, [0.8, 0.6, 0.7, 0.3, 0.9], [0, 0, 0, 0, 1])
    shift = 2 * 0.36 / (0.64 + 0.36)
    assert vote(every[:1], every).boxes[0] == pytest.approx([shift, 0, 10 + shift, 10])


def crowd(seed):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, 40, (60, 2))
    boxes = np.hstack([corner, corner + rng.uniform(5, 30, (60, 2))])
    return Detections(boxes, rng.uniform(0, 1, 60), rng.integers(0, 3, 60))


@given(st.integers(0, 10**6), st.sampled_from(["nms", "soft"]), st.floats(0, 1))
def test_a_lower_floor_only_adds_weaker_boxes(seed, method, floor):
    few, all_ = (suppress(crowd(seed), Suppression(method=method), at) for at in (floor, 0))
    assert few.scores.tolist() == all_.scores[all_.scores > floor].tolist()


@given(st.integers(0, 10**6))
def test_nms_keeps_a_box_exactly_if_no_better_survivor_overlaps_it(seed):
    every = crowd(seed)
    kept = suppress(every, Suppression(iou=0.4), 0)
    rivals = (every.labels[:, None] == kept.labels) & (every.scores[:, None] < kept.scores)
    beaten = (rivals & (iou(every.boxes, kept.boxes) > 0.4)).any(axis=1)
    assert sorted(every.scores[~beaten]) == sorted(kept.scores)
