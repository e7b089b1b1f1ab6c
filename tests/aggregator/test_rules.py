import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.aggregator.rules import decide, undecided_view
from linewarden.contract.v1 import verdict_pb2 as pb
from support import toy

DISPOSITIONS = {"surface": "scrap", "label": "rework"}
SCORES = st.sampled_from([0.0, 1.0, 1.001, math.inf, math.nan])


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    checks = {
        name: {"kind": "anomaly", "model": "toy", "disposition": disposition}
        for name, disposition in DISPOSITIONS.items()
    }
    views = {name: toy.toy_view(**checks) for name in ("top", "side")}
    return toy.toy_recipe(tmp_path_factory.mktemp("rules") / "recipe", views=views)


def scored(view, **scores):
    checks = [{"name": name, "score": score, "threshold": 1} for name, score in scores.items()]
    return pb.ViewResult(name=view, checks=checks)


def results_for(view):
    return st.one_of(
        st.none(),
        st.just(undecided_view(view, pb.CAUSE_PART_NOT_FOUND, "no part")),
        st.builds(scored, st.just(view), surface=SCORES),
        st.builds(scored, st.just(view), surface=SCORES, label=SCORES),
        st.just(scored(view, surface=0, label=1)),
    )


@given(top=results_for("top"), side=results_for("side"))
def test_a_part_is_ok_only_if_every_check_of_every_view_passed(recipe, top, side):
    verdict = decide(recipe, [result for result in (side, top) if result])
    scores = [check.score for result in (top, side) if result for check in result.checks]
    if len(scores) < 4 or any(map(math.isnan, scores)):
        expected = pb.OUTCOME_NOT_DECIDABLE
    else:
        expected = pb.OUTCOME_OK if max(scores) <= 1 else pb.OUTCOME_NOT_OK
    assert verdict.outcome == expected
    assert [view.name for view in verdict.views] == ["top", "side"]
    assert verdict.reason
    assert bool(verdict.cause) == bool(verdict.disposition) == (expected != pb.OUTCOME_OK)


def test_a_view_cannot_declare_itself_ok(recipe):
    boastful = [pb.ViewResult(name=name, outcome=pb.OUTCOME_OK) for name in ("top", "side")]
    assert decide(recipe, boastful).cause == pb.CAUSE_CHECK_FAILED


@pytest.mark.parametrize(
    ("top", "side", "disposition"),
    [
        ({"surface": 0, "label": 2}, {"surface": 0, "label": 0}, "rework"),
        ({"surface": 0, "label": 2}, {"surface": 2, "label": 0}, "scrap"),
        ({"surface": 0, "label": 0}, None, "reinspect"),
        ({"surface": 2, "label": 0}, None, "scrap"),
    ],
)
def test_the_gravest_disposition_is_given(recipe, top, side, disposition):
    results = [scored("top", **top), *([scored("side", **side)] if side else [])]
    assert decide(recipe, results).disposition == disposition
