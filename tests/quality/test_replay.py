import json

import pytest

from linewarden.contract.errors import InputError
from linewarden.inspector import Inspector
from linewarden.quality.reviews import add_review
from support.archives import Served, judged
from support.in_process import run_here
from support.toy import bad_image, good_image, toy_recipe, toy_view


def spotted(level):
    """Its score is this level over 25.5."""
    image = bad_image()
    image[image == 255] = level
    return image


def with_threshold(folder, threshold):
    view = toy_view(surface={"kind": "anomaly", "model": "toy", "threshold": threshold})
    return toy_recipe(folder, name="candidate", views={"front": view}).folder


@pytest.fixture(scope="module")
def site(tmp_path_factory, recipe, pair):
    site, inspector = Served(tmp_path_factory.mktemp("data")), Inspector(recipe)
    marks = {
        "clean": (good_image(), "confirm"),
        "faint": (spotted(115), "escape"),
        "speck": (spotted(115), "confirm"),
        "\x1b[2Jsample": (spotted(115), None),
        "false": (spotted(150), "false_reject"),
        "reject": (spotted(150), None),
        "bad": (spotted(200), "confirm"),
    }
    for n, (name, (image, mark)) in enumerate(marks.items()):
        site.add(part := judged(inspector, image, name, seconds=n))
        if mark:
            add_review(site.store, part[0], mark, "ana")
    views = {"top": bad_image(), "side": good_image()}
    site.add(
        judged(Inspector(pair), views, "pair"),
        judged(Inspector(pair), {"top": bad_image()}, "half"),
    )
    site.add(judged(inspector, spotted(220), "challenge", seconds=9, challenge="chip"))
    return site


def replayed(site, recipe, *options):
    result = run_here("replay", recipe, site.folder, "--json", *options)
    changes = [json.loads(line) for line in result.stdout.splitlines()]
    return result, {change["part_id"]: change["effect"] for change in changes}, changes


@pytest.mark.parametrize(("name", "count"), [("recipe", 8), ("pair", 2)])
def test_the_recipe_that_judged_them_changes_nothing(site, name, count, request):
    result, effects, _ = replayed(site, request.getfixturevalue(name).folder)

    assert (result.exit_code, effects) == (0, {})
    assert f"Replayed {count}, of which 0 changed" in result.stderr
    assert f"Passed over {10 - count}, as the recipe has other views" in result.stderr


def test_changes_are_set_beside_the_reviews(site, tmp_path):
    result, effects, changes = replayed(site, with_threshold(tmp_path, 6.5))

    assert (result.exit_code, effects) == (
        1,
        {"false": "false_reject_cured", "reject": "unreviewed_pass"},
    )
    outcomes = [changes[0][when]["outcome"] for when in ("before", "after")]
    assert (outcomes, changes[0]["review"]["by"]) == (["OUTCOME_NOT_OK", "OUTCOME_OK"], "ana")
    assert "False rejects among 3 known good: 1 before, 0 now" in result.stderr
    assert "Escapes among 3 known bad: 1 before, 1 now" in result.stderr


def test_only_cures_let_the_command_succeed(site, tmp_path):
    result, effects, _ = replayed(site, with_threshold(tmp_path, 6.5), "--review", "false_reject")

    assert (result.exit_code, effects) == (0, {"false": "false_reject_cured"})


def test_a_known_bad_part_that_would_pass_fails_the_run_here(site, tmp_path):
    result, effects, _ = replayed(site, with_threshold(tmp_path, 9))

    assert (result.exit_code, effects["bad"], effects["challenge"]) == (1, *["new_escape"] * 2)


def test_a_stricter_recipe_is_reported_in_words(site, tmp_path):
    result = run_here("replay", with_threshold(tmp_path, 4), site.folder, "--outcome", "OK")

    assert [
        (line[:28].strip(), line.split("filler  ")[1]) for line in result.stdout.splitlines()[:3]
    ] == [
        ("escape caught", "faint  (escape by ana)"),
        ("new false reject", "speck  (confirm by ana)"),
        ("now rejected, not reviewed", r"\x1b[2Jsample"),
    ]


def test_replaying_nothing_is_an_error(site, recipe):
    with pytest.raises(InputError, match="other views"):
        replayed(site, recipe.folder, "--recipe", "pair")
