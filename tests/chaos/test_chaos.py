"""The short chaos run, and the same plant once it has been broken on purpose."""

import pytest

from chaos.checker import CHECKS, check
from chaos.run import report

pytestmark = [pytest.mark.ray, pytest.mark.slow]


def test_every_promise_is_kept_under_faults(runs):
    assert check(runs.honest) == {title: [] for title in CHECKS}
    assert report(runs.honest)


def test_the_faults_were_felt(runs):
    calls = runs.honest.calls
    assert any(call.verdict and call.verdict.provisional for call in calls)
    assert {"UNAVAILABLE", "ALREADY_EXISTS"} <= {call.error for call in calls}


def test_a_plant_that_is_really_broken_fails(runs):
    breaches = check(runs.sabotaged)
    assert breaches["bad parts passed"]
    assert breaches["answers off the record"]
    (lost,) = (text for text in breaches["NOT_OK parts missing frames"] if "'A-" in text)
    assert "lacks the bytes that were sent" in lost
    assert not report(runs.sabotaged)
