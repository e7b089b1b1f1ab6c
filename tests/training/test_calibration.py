import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from linewarden.training.calibration import (
    calibrate,
    calibrate_confidence,
    outliers,
    parts_to_prove,
    proven_rate,
)
from linewarden.training.split import _held_out, parts_needed


def calibrated(scores, budget=0.01, parts=None):
    return calibrate(list(scores), outliers(scores), parts or len(scores), budget)


def test_one_percent_takes_299_parts():
    assert parts_to_prove(0.01) == 299
    assert proven_rate(299) <= 0.01 < proven_rate(298)


@given(parts=st.integers(2, 2000), rejected=st.integers(0, 1))
def test_the_proven_rate_is_the_exact_binomial_bound(parts, rejected):
    interval = stats.binomtest(rejected, parts, alternative="less").proportion_ci(0.95)
    assert proven_rate(parts, rejected) == pytest.approx(interval.high)


@given(st.integers(3, 3000))
def test_the_photos_asked_for_are_just_enough(wanted):
    parts = parts_needed(wanted)
    assert _held_out(parts)[1] >= wanted > _held_out(parts - 1)[1]


def test_with_enough_parts_the_budget_holds_19_times_in_20_whatever_the_distribution():
    rng, scores = np.random.default_rng(0), stats.beta(8, 2, scale=2)
    rates = [scores.sf(calibrated(scores.rvs(700, rng)).threshold(0.01)) for _ in range(60)]
    assert np.mean(np.array(rates) <= 0.01) >= 0.9
    assert np.median(rates) > 0.002  # and is not met by passing everything


@pytest.mark.parametrize("parts", [3, 10, 50])
def test_with_few_parts_the_budget_holds_on_average(parts):
    rng, scores = np.random.default_rng(0), stats.gumbel_r(0.97, 0.08)
    rates = [scores.sf(calibrated(scores.rvs(parts, rng)).threshold(0.01)) for _ in range(60)]
    assert 0.003 < np.mean(rates) < 0.015


@pytest.mark.parametrize("parts", [2, 40, 400])
def test_a_tighter_budget_never_lowers_the_threshold(parts):
    calibration = calibrated(np.random.default_rng(0).normal(1, 0.05, parts))
    thresholds = [calibration.threshold(rate) for rate in np.geomspace(1e-7, 0.25, 200)]
    assert thresholds == sorted(thresholds, reverse=True)


def test_a_defective_photo_does_not_loosen_the_threshold():
    good = np.random.default_rng(0).gumbel(1, 0.05, 50)
    tainted = calibrated(np.append(good, [2.5, 4]))
    assert tainted.threshold(0.01) == pytest.approx(calibrated(good).threshold(0.01))
    assert tainted.good_scores[-2:] == (2.5, 4)


def test_twins_prove_nothing_more_than_their_part_does():
    scores = np.random.default_rng(0).gumbel(1, 0.05, 4).repeat(100)
    assert calibrated(scores, parts=4).threshold(0.01) > 1.1 * scores.max()


def confidence_threshold(good, bad, rate=0.01):
    return calibrate_confidence(list(good), list(bad), 0.5, rate)[0].threshold(rate)


def test_a_confidence_keeps_a_budget_that_its_good_parts_can_prove():
    rng, scores = np.random.default_rng(0), stats.beta(1, 8)
    rates = [scores.sf(confidence_threshold(scores.rvs(400, rng), [0.99])) for _ in range(20)]
    assert np.mean(np.array(rates) <= 0.01) >= 0.85


def test_a_few_good_parts_raise_no_confidence_past_their_own():
    assert confidence_threshold([0.01, 0.3, 0.02], [0.99], rate=1e-5) == pytest.approx(
        0.5, abs=1e-3
    )
    assert confidence_threshold([0.01, 0.7, 0.02], [0.99]) == pytest.approx(0.7, abs=1e-3)


@pytest.mark.parametrize("level", [0.002, 0.05, 0.6, 0.97])
@pytest.mark.parametrize("parts", [0, 1, 50])
def test_a_model_that_tells_nothing_apart_rejects_rather_than_passes(level, parts):
    rng = np.random.default_rng(0)
    good, bad = (level * rng.uniform(0.98, 1.02, count) for count in (parts, 50))
    assert np.mean(bad > confidence_threshold(good, bad)) >= 0.5
