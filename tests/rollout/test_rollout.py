"""The rollout as a value."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.access.callers import PLANT
from linewarden.gateway.recipes.history import Author
from linewarden.gateway.recipes.rollout import Rollout

ME = Author(name="me")
VERSIONS = {f"{name}{number}": name for name in "xy" for number in range(3)}
PLACES = st.sampled_from([PLANT, "a", "b"])

FORMAT_1 = (
    '{"format":1,"revision":9,"pushed":{"x0":{"name":"x","time":"2027-01-01T06:00:00.000001Z"},'
    '"x1":{"name":"x","time":"2027-01-01T07:00:00Z"},'
    '"x2":{"name":"x","time":"2027-01-01T08:00:00Z"}},'
    '"activations":{"":[{"version":"x0","time":"2027-01-01T06:00:01Z"},'
    '{"version":"x1","time":"2027-01-01T07:00:01Z"}],'
    '"a":[{"version":"x2","time":"2027-01-01T08:00:01Z"}]},"standby":["x0"]}'
)


def all_pushed():
    rollout = Rollout()
    for version, name in VERSIONS.items():
        rollout = rollout.with_pushed(version, name)
    return rollout


def story(rollout):
    return [(c.action, c.line, c.previous_version, c.version) for c in rollout.unfiled]


@given(st.lists(st.tuples(st.sampled_from(sorted(VERSIONS)), PLACES), min_size=1, max_size=16))
def test_a_roll_back_undoes_an_activation_but_not_its_record(activations):
    rollout = all_pushed()

    for version, line in activations:
        before, rollout = rollout, rollout.activating(version, line, ME)

        assert rollout.served(line)[VERSIONS[version]] == version
        assert rollout.activating(version, line, ME) == rollout
        assert before.active() <= set(rollout.wanted())
        if line:
            assert rollout.served(line)[""] == version
            assert rollout.served("other") == before.served("other")
        if rollout != before and (undone := rollout.rolling_back(line, "", ME)):
            assert undone.activations == before.activations
            assert undone.unfiled[:-1] == rollout.unfiled != before.unfiled
            assert (undone.unfiled[-1].action, undone.unfiled[-1].previous_version) == (
                "rollback",
                version,
            )


def test_format_1_opens_whole_and_is_stored_as_format_2():
    rollout = Rollout.model_validate_json(FORMAT_1)

    assert rollout.model_dump_json(exclude={"shadows", "given", "unfiled"}) == FORMAT_1
    assert (rollout.served("a")["x"], rollout.served("b")["x"]) == ("x2", "x1")
    stored = Rollout.model_validate_json(
        rollout.rolling_back(PLANT, "", ME).next().model_dump_json()
    )
    assert (stored.format, stored.revision, stored.served("b")["x"]) == (2, 10, "x0")


def test_a_command_line_applies_only_what_differs_from_the_last():
    first = all_pushed().as_given({"x": "x0", "y": "y0"}, ME)
    changed = first.activating("x1", PLANT, ME).activating("y1", "a", ME)

    same = changed.as_given({"x": "x0", "y": "y0"}, ME)
    assert same == changed
    assert same.departures() == [
        "x was changed to version x1 after it was last given, and stays so",
        "line 'a' keeps its own y, in version y1, whatever is given",
    ]

    other = changed.as_given({"x": "x2"}, ME)
    assert (other.own(PLANT), other.own("a")) == ({"x": "x2"}, {"y": "y1"})
    assert story(other)[-2:] == [("activate", PLANT, "x1", "x2"), ("retire", PLANT, "y0", "")]


@given(st.lists(st.tuples(st.sampled_from(sorted(VERSIONS)), PLACES), max_size=6))
def test_a_start_names_every_version_that_runs_and_was_not_given(activations):
    rollout = all_pushed().as_given({"x": "x0"}, ME)
    for version, line in activations:
        rollout = rollout.activating(version, line, ME)

    for started in (rollout.as_given({"x": version}, ME) for version in ("x0", "x1")):
        named = {version for version in VERSIONS if version in " ".join(started.departures())}
        assert named == started.active() - set(started.given.values())


def test_the_plants_candidate_runs_only_where_promoting_it_would_change_something():
    rollout = all_pushed().activating("x0", PLANT, ME).activating("x0", "pinned", ME)
    rollout = rollout.shadowing(PLANT, "x", "x1", ME).shadowing("own", "x", "x2", ME)

    candidates = [rollout.candidate(line, "x") for line in ("any", "own", "pinned")]
    assert candidates == ["x1", "x2", None]
    assert rollout.candidate("any", "y") is None
    assert rollout.wanted() == ["x0"], "no worker of real views ever loads a candidate"


@pytest.mark.parametrize(
    ("change", "left", "action"),
    [
        (lambda rollout: rollout.activating("x1", PLANT, ME), set(), "promote"),
        (lambda rollout: rollout.activating("x1", "a", ME), {"x1"}, "promote"),
        (lambda rollout: rollout.activating("x2", PLANT, ME), {"x1"}, "activate"),
        (lambda rollout: rollout.retiring(PLANT, "x", ME), set(), "retire"),
        (lambda rollout: rollout.shadowing(PLANT, "x", "", ME), set(), "stop shadow"),
    ],
)
def test_a_candidate_ends_once_it_has_nothing_to_be_compared_with(change, left, action):
    rollout = all_pushed().activating("x0", PLANT, ME).shadowing(PLANT, "x", "x1", ME)

    changed = change(rollout)

    assert (changed.candidates(), changed.unfiled[-1].action) == (left, action)
