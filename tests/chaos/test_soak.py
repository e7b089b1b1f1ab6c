"""The soak's rule, on the 600 samples of 20 minutes."""

from chaos.soak import Trend

TIMES = range(600)


def test_a_steady_leak_grows():
    assert Trend.of([100 + time / 60 for time in TIMES]).grows


def test_warming_up_a_collectors_cycles_and_a_spike_do_not():
    assert not Trend.of([min(time, 150) for time in TIMES]).grows
    assert not Trend.of([100 + time % 30 for time in TIMES]).grows
    assert not Trend.of([900 if time > 590 else 100 for time in TIMES]).grows
