import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.evaluation.classes import score_detection
from linewarden.evaluation.comparison import Comparison
from linewarden.inference.boxes import Detections


def things(*rows):
    """Squares of 10 px, each as (x, class, confidence)."""
    x, labels, scores = np.reshape(rows, (-1, 3)).T.astype(float)
    boxes = np.stack([x, 0 * x, x + 10, 0 * x + 10], axis=1)
    return Detections(boxes, scores, labels.astype(np.intp)).best_first()


def frame(truth, ranked):
    return Comparison("top", truth, ranked[ranked.scores > 0.5], ranked)


def test_figures_match_a_count_by_hand():
    truth = things((0, 0, 1), (20, 0, 1), (40, 1, 1))
    # A hit, its double, a weak hit at an IoU of 2/3, and a thing taken for another class.
    ranked = things((0, 0, 0.9), (1, 0, 0.8), (22, 0, 0.2), (40, 2, 0.7))
    found = score_detection([frame(truth, ranked), frame(things(), things())], "abc")
    assert found.confusion == [[1, 0, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
    assert (found.precision, found.recall, found.f1) == pytest.approx((1 / 3, 1 / 3, 1 / 3))
    both, first_only = (51 + 50 * 2 / 3) / 101, 51 / 101
    assert [each.ap50 for each in found.classes] == [pytest.approx(both), 0, None]
    assert found.map50 == pytest.approx(both / 2)
    assert found.map50_95 == pytest.approx((4 * both + 6 * first_only) / 10 / 2)
    assert found.classes[0].curve.confidence[::100] == [0.9, 0.2]


def test_a_dense_frame_can_score_in_full():
    truth = things(*((20 * n, 0, 1) for n in range(300)))
    assert score_detection([frame(truth, truth)], "a").map50_95 == pytest.approx(1)


ROWS = st.lists(st.tuples(st.integers(0, 30), st.integers(0, 1), st.floats(0.6, 1)), max_size=8)


@given(ROWS, ROWS)
def test_every_box_is_paired_once_and_recall_is_cocos(true_rows, found_rows):
    truth = things(*((x + 0.1 * n, label, 1) for n, (x, label, _) in enumerate(true_rows)))
    found = score_detection([frame(truth, things(*found_rows))], "ab")
    confusion = np.array(found.confusion)
    assert (confusion[:-1].sum(), confusion[:, :-1].sum()) == (len(true_rows), len(found_rows))
    for each in found.classes:
        if each.curve:
            assert np.count_nonzero(each.curve.precision) / 101 == pytest.approx(
                each.recall, abs=0.02
            )
