"""The monitor, on made-up verdicts by a toy recipe whose calibration is known."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from linewarden.contract.v1.verdict_pb2 import (
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
    Verdict,
)
from linewarden.contract.verdicts import is_challenge
from linewarden.quality import drift
from linewarden.quality.drift import Monitor
from linewarden.quality.drift_limits import Limits, limits_of, quantity_span, wrap
from linewarden.quality.drift_metrics import DriftCollector
from linewarden.recipe.baseline import Baseline, baseline_path
from linewarden.recipe.card import card_path
from linewarden.recipe.combine import combine
from linewarden.recipe.schema import FrameSpec
from support.toy import THRESHOLD, toy_files, toy_recipe, toy_view

# The mean and the standard deviation of good parts.
USUAL = {
    "score": (2.2, 0.4),
    "brightness": (120, 6),
    "sharpness": (20, 2),
    "x": (60, 5),
    "y": (40, 5),
    "angle": (178, 8),
    "scale": (1, 0.01),
}


def calibrated(folder, photos=100, seed=0, *, model="toy", usual=USUAL, **options):
    rng = np.random.default_rng(seed)
    seen = {kind: rng.normal(*spread, photos) for kind, spread in usual.items()}
    seen["angle"] = wrap(seen["angle"])
    files, scores = toy_files(model), seen.pop("score")[: max(2, photos // 4)].tolist()
    card = json.loads(files[card_path(model)])
    card["calibration"] |= {"good_scores": scores, "independent_parts": len(scores)}
    files[card_path(model)] = json.dumps(card).encode()
    baseline = Baseline(format=1, independent_parts=photos, seen=seen)
    files[baseline_path(model)] = baseline.model_dump_json().encode()
    return toy_recipe(folder, files=files, **options)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return calibrated(tmp_path_factory.mktemp("calibrated"))


@pytest.fixture
def monitor(recipe):
    return Monitor({recipe.version: recipe}.get)


def verdict(recipe, outcome=OUTCOME_OK, *, line="a", seconds=0, **fields):
    names = {"recipe": recipe.spec.name, "recipe_version": recipe.version}
    return Verdict(line=line, outcome=outcome, decide_time={"seconds": seconds}, **names | fields)


def parts(recipe, count, *, seed=1, line="a", **moved):
    """One in ten has a defect, and one in fifty is an empty belt."""
    rng = np.random.default_rng(seed)
    drawn = {kind: rng.normal(*spread, count) for kind, spread in (USUAL | moved).items()}
    drawn["angle"] = wrap(drawn["angle"])
    for number, luck in enumerate(rng.random(count)):
        part = verdict(recipe, OUTCOME_NOT_DECIDABLE, line=line, part_id=str(number))
        if luck > 0.02:
            values = {kind: column[number] for kind, column in drawn.items()}
            score = values.pop("score") + (20 if luck > 0.9 else 0)
            part.outcome = OUTCOME_OK if score <= THRESHOLD else OUTCOME_NOT_OK
            looks = {kind: values.pop(kind) for kind in ("brightness", "sharpness")}
            checks = [{"name": "surface", "score": score}]
            part.views.add(name="top", pose=values, checks=checks, **looks)
        yield part


def play(monitor, verdicts):
    """Each change, as its kind and whether it was raised."""
    return [(c.alarm.kind, c.raised) for each in verdicts for c in monitor.observe(each)]


@pytest.mark.parametrize("photos", [10, 30, 300])
def test_a_sound_line_raises_nothing(tmp_path, photos):
    for seed in range(5):
        recipe = calibrated(tmp_path / str(seed), photos, seed)
        assert play(Monitor({recipe.version: recipe}.get), parts(recipe, 4000, seed=99)) == []


@pytest.mark.parametrize("kind", USUAL)
def test_a_shift_raises_its_own_alarm_soon_and_its_end_clears_it(recipe, monitor, kind):
    mean, sigma = USUAL[kind]
    assert play(monitor, parts(recipe, 100, **{kind: (mean + 5 * sigma, sigma)})) == [(kind, True)]
    (alarm,) = monitor.alarms()
    assert (alarm.line, alarm.view, alarm.recipe_version) == ("a", "top", recipe.version)
    assert int(alarm.part_id) < 50
    assert play(monitor, parts(recipe, 100)) == [(kind, False)]
    assert monitor.alarms() == []


@pytest.mark.parametrize(
    ("moved", "words"),
    [
        ({"brightness": (71, 0)}, "view top: brightness fell from 120 to 71, past its limit of 1"),
        ({"score": (4.5, 0)}, "the score of check surface rose from 2.1"),
        ({"angle": (-120, 0)}, "° to -120°, past its limit of -16"),
        ({"x": (60, 60)}, "the part's distance from the left scatters from"),
    ],
)
def test_an_alarm_says_what_moved_from_what_to_what(recipe, monitor, moved, words):
    play(monitor, parts(recipe, 100, **moved))
    (alarm,) = monitor.alarms()
    assert words in alarm.message


@given(st.floats(-720, 720), st.floats(0.1, 20), st.integers(0, 99))
def test_limits_on_an_angle_are_the_same_all_round_the_circle(centre, sigma, seed):
    frame = FrameSpec(width=9, height=9, color="mono", min_contrast=0)
    about = np.random.default_rng(seed).normal(0, sigma, 100)
    plain, turned = (
        Limits("angle", "", "", *quantity_span("angle", wrap(about + at), 100, frame))
        for at in (0, centre)
    )
    for angle in (-90, -sigma, 0, 3 * sigma):
        ratio = turned.ratio(turned.unwrap(wrap(centre + angle)))
        assert ratio == pytest.approx(plain.ratio(plain.unwrap(angle)), abs=1e-6)


def test_parts_that_come_at_any_angle_have_no_limits_on_it(tmp_path):
    recipe = calibrated(tmp_path, usual=USUAL | {"angle": (0, 500)})
    assert {limits.kind for limits in limits_of(recipe)} == USUAL.keys() - {"angle"}


def test_a_recipe_without_a_baseline_is_watched_by_its_scores(tmp_path):
    recipe = toy_recipe(tmp_path)
    monitor = Monitor({recipe.version: recipe}.get)
    assert play(monitor, parts(recipe, 200, brightness=(10, 1))) == []
    assert play(monitor, parts(recipe, 100, score=(4.2, 0.1))) == [("score", True)]


def test_a_combined_recipe_keeps_every_baseline(tmp_path, recipe):
    def other(name, view, usual):
        views = {view: toy_view(**{name: {"kind": "anomaly", "model": name}})}
        return calibrated(tmp_path / name, model=name, views=views, usual=USUAL | usual)

    darker = other("dark", "top", {"brightness": (60, 3)})
    side = other("wall", "side", {"brightness": (200, 3)})
    whole = combine([recipe, darker, side], tmp_path / "all", "all")
    found = {(each.view, each.check, each.kind): each for each in limits_of(whole)}
    assert found["top", "", "brightness"].low < 60 < 120 < found["top", "", "brightness"].high
    assert found["side", "", "brightness"].low > 180
    assert {check for _, check, kind in found if kind == "score"} == {"surface", "dark", "wall"}


def test_ten_rejects_in_a_row_raise_an_alarm_and_five_passes_clear_it(recipe, monitor):
    good, bad = verdict(recipe), verdict(recipe, OUTCOME_NOT_OK)
    blank = verdict(recipe, OUTCOME_NOT_DECIDABLE, reason="the frame is blank")
    elsewhere = verdict(recipe, line="b")
    assert play(monitor, [*[bad] * 9, good, *[bad] * 9, elsewhere]) == []
    assert play(monitor, [blank] * 3) == [("reject_run", True)]
    assert play(monitor, [good] * 4 + [bad] + [good] * 4) == []
    assert monitor.alarms()[0].message.startswith("12 parts in a row were rejected")
    assert monitor.alarms()[0].message.endswith("the frame is blank")
    assert play(monitor, [good]) == [("reject_run", False)]


@pytest.mark.parametrize("value", ["", "0", "False", " no ", "OFF"])
def test_a_tag_that_denies_a_challenge_is_none(value):
    assert not is_challenge(Verdict(tags={"challenge": value}))
    assert not is_challenge(Verdict(tags={"lot": "7"}))
    assert is_challenge(Verdict(tags={"challenge": "true"}))


def test_challenges_stay_out_of_drift_and_of_runs(recipe, monitor):
    challenges = list(parts(recipe, 100, score=(30, 1), brightness=(10, 1)))
    for each in challenges:
        each.tags["challenge"] = "chip"
    assert play(monitor, challenges) == []
    assert monitor.readings() == []


def test_a_challenge_that_passed_stands_until_that_piece_is_caught(recipe, monitor):
    def challenge(name, outcome, seconds):
        return verdict(recipe, outcome, seconds=seconds, tags={"challenge": name})

    assert play(monitor, [challenge("chip", OUTCOME_OK, 0)]) == [("challenge", True)]
    no_proof = [
        challenge("chip", OUTCOME_NOT_OK, 2),  # may be the next piece of the set
        challenge("crack", OUTCOME_NOT_OK, 900),
        challenge("chip", OUTCOME_NOT_DECIDABLE, 900),
        verdict(recipe, recipe_version="another"),
    ]
    assert play(monitor, no_proof) == []
    assert "challenge chip passed" in monitor.alarms()[0].message
    assert play(monitor, [challenge("chip", OUTCOME_NOT_OK, 900)]) == [("challenge", False)]


def test_alarms_end_with_their_version_and_after_a_changeover(recipe, monitor):
    raised, cleared = [("brightness", True)], [("brightness", False)]
    dark = list(parts(recipe, 50, brightness=(50, 1)))
    assert play(monitor, dark) == raised
    assert play(monitor, [verdict(recipe, recipe_version="next")]) == cleared

    other = Verdict(line="a", outcome=OUTCOME_OK, recipe="other", recipe_version="1")
    assert play(monitor, [each for part in dark for each in (other, part)]) == raised
    assert play(monitor, [other] * (drift.CHANGEOVER_PARTS - 1)) == []
    assert play(monitor, [other]) == cleared


def test_a_recipe_that_was_out_of_reach_is_asked_for_again(recipe):
    known = {}
    monitor = Monitor(known.get)
    assert play(monitor, parts(recipe, 50, brightness=(50, 1))) == []
    known[recipe.version] = recipe
    assert play(monitor, parts(recipe, 100, brightness=(50, 1))) == [("brightness", True)]


def test_scores_that_are_no_numbers_are_passed_over(recipe, monitor):
    broken = list(parts(recipe, 60))
    for view in (view for each in broken for view in each.views):
        view.checks[0].score = float("nan")
    assert play(monitor, broken) == []
    assert Monitor({}.get, monitor.save()).readings() == monitor.readings()


def test_a_restart_at_any_moment_changes_nothing(recipe, monitor):
    passed = verdict(recipe, tags={"challenge": "chip"})
    stream = [passed, *parts(recipe, 60, score=(9, 1), angle=(-90, 1)), *parts(recipe, 60)]
    saved = ""
    for each in stream:
        restarted = Monitor({recipe.version: recipe}.get, saved)
        assert restarted.observe(each) == monitor.observe(each)
        assert restarted.alarms() == monitor.alarms()
        saved = restarted.save()
    assert sum(monitor.raised().values()) == 4


def test_memory_is_bounded_and_whatever_is_forgotten_is_cleared(recipe, monitor, monkeypatch):
    monkeypatch.setattr(drift, "MAX_LINES", 3)
    changes, sizes = Counter(), []
    for number in range(10, 40):
        line = str(number)
        stream = [verdict(recipe, line=line, tags={"challenge": f"c{n}"}) for n in range(number)]
        stream += [Verdict(line=line, recipe=str(n)) for n in range(number)]
        stream += parts(recipe, 10 * number, line=line, brightness=(50, 1))
        changes.update(raised for _, raised in play(monitor, stream))
        sizes.append(len(monitor.save()))
    assert max(sizes) < 50_000
    assert changes[True] - changes[False] == len(monitor.alarms()) == 3 * (drift.MAX_CHALLENGES + 1)


def test_alarms_are_metrics(recipe, monitor):
    registry = CollectorRegistry()
    registry.register(DriftCollector(monitor))
    sample = registry.get_sample_value
    labels = {"line": "a", "recipe": "toy", "kind": "brightness", "view": "top", "check": ""}
    assert sample("linewarden_alarms_raised_total", {"kind": "brightness"}) == 0
    play(monitor, parts(recipe, 50, brightness=(50, 1)))
    assert sample("linewarden_alarm", labels) == 1
    assert sample("linewarden_drift_ratio", labels) < -1
    play(monitor, parts(recipe, 100))
    assert sample("linewarden_alarm", labels) is None
    assert abs(sample("linewarden_drift_ratio", labels)) < 0.5
    assert sample("linewarden_alarms_raised_total", {"kind": "brightness"}) == 1
