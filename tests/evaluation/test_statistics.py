import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from linewarden.evaluation.statistics import PixelCounts, auroc, auroc_interval, rate_interval

scores = st.lists(st.sampled_from([0, 0.5, 1, 1.5, 7, math.inf]), min_size=1, max_size=30)


@given(scores, scores)
def test_auroc_agrees_with_sklearn_and_lies_in_its_interval(good, bad):
    expected = roc_auc_score([0] * len(good) + [1] * len(bad), np.minimum(good + bad, 99))
    assert auroc(good, bad) == pytest.approx(expected)
    low, high = auroc_interval(good, bad)
    assert 0 <= low <= auroc(good, bad) <= high <= 1
    assert low < high


def test_a_perfect_auroc_is_less_sure_on_fewer_parts():
    few, many = (auroc_interval([0] * count, [1] * count) for count in (5, 500))
    assert few[0] < 0.8
    assert 0.99 < many[0] < many[1] == 1


@pytest.mark.parametrize(("shift", "spread"), [(1, 1), (3, 1), (3, 3), (2, 0.3)])
def test_the_auroc_interval_covers_the_truth(shift, spread):
    rng = np.random.default_rng(0)
    truth = norm.cdf(shift / math.hypot(1, spread))
    spans = [
        auroc_interval(rng.normal(0, 1, 40), rng.normal(shift, spread, 60)) for _ in range(400)
    ]
    assert np.mean([low <= truth <= high for low, high in spans]) > 0.93
    assert np.mean([high - low for low, high in spans]) < 0.2


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (0, 299), (3, 20), (20, 20)])
def test_rate_intervals_are_exact(count, total):
    assert rate_interval(count, total) == pytest.approx(binomtest(count, total).proportion_ci())


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_pixel_auroc_agrees_with_sklearn_on_any_scale(scale):
    rng = np.random.default_rng(0)
    defective = rng.random((3, 90, 120)) < 0.02
    heat = (scale * (rng.normal(1, 0.1, defective.shape) + 0.15 * defective)).astype(np.float32)
    heat[:, :10], heat[:, 10:20] = 0.0, -0.0
    counts = PixelCounts()
    for frame in zip(heat, defective, strict=True):
        counts.add(*frame)
    assert counts.auroc() == pytest.approx(roc_auc_score(defective.ravel(), heat.ravel()), abs=1e-4)


def test_every_pixel_of_a_large_frame_is_counted_and_one_kind_gives_no_auroc():
    counts = PixelCounts()
    counts.add(np.ones((1500, 1500), np.float32), np.zeros((1500, 1500), bool))
    assert counts.counts.sum() == 1500**2
    assert counts.auroc() is None
