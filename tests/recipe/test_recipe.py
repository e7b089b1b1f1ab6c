import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.contract.errors import InputError
from linewarden.inspector import Inspector
from linewarden.recipe import save
from linewarden.recipe.combine import combine
from linewarden.recipe.load import load_recipe
from linewarden.recipe.parse import parse_yaml
from support import toy


@pytest.fixture
def recipe(tmp_path):
    return toy.toy_recipe(tmp_path / "recipe")


def edit(recipe, old, new):
    file = recipe.folder / "recipe.yaml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    return load_recipe(recipe.folder)


def one_check(folder, view, check, **fields):
    model = f"{view}-{check}"
    views = {view: toy.toy_view(**{check: {"kind": "anomaly", "model": model, **fields}})}
    return toy.toy_recipe(folder / model, views=views, files=toy.toy_files(model))


def test_the_version_follows_the_content_and_not_the_place(recipe, tmp_path):
    assert toy.toy_recipe(tmp_path / "elsewhere").version == recipe.version
    assert toy.toy_recipe(tmp_path / "other", files=toy.toy_files(gain=1)).version != recipe.version
    assert edit(recipe, "deadline_ms: 5000", "deadline_ms: 40").version != recipe.version


@pytest.mark.parametrize(
    "name", ["瓶口 2", "जांच", "cafe\u0301 (left)", "1", "007", "1.10", "no", "2027-01-02"]
)
def test_names_may_be_in_any_script_and_stay_as_they_were_typed(recipe, name):
    assert edit(recipe, "name: toy", f"name: {name}").spec.name == name


def test_a_leading_zero_makes_no_number_octal(recipe):
    assert edit(recipe, "deadline_ms: 5000", "deadline_ms: 0100").spec.deadline_ms == 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_by_notepad_is_the_same_recipe(recipe, encoding):
    file = recipe.folder / "recipe.yaml"
    file.write_text(file.read_text(), encoding, newline="\r\n")
    assert load_recipe(file).version == recipe.version


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("deadline_ms", "dedline_ms", "dedline_ms: unknown key"),
        ("disposition: scrap", "treshold: 3", "views.top.checks.surface.treshold: unknown key"),
        ("false_reject: 0.01", "false_reject: 1", "false_reject"),
        ("disposition: scrap", "threshold: .nan", "threshold"),
        ("disposition: scrap", "threshold: .inf", "threshold"),
        ("disposition: scrap", "disposition: melt", "'melt' is not in rules.dispositions"),
        ("model: toy", "model: other", "views.top.checks.surface.model"),
        ("model: toy", "model: ../toy", "views.top.checks.surface.model"),
        ("disposition: scrap", "region: {x: 0, y: 0, width: 9, height: 9}", "--region"),
        ("name: toy", "name: a/b", "name: a name starts with a letter or digit"),
        ("format: 1", "format: 2", "format"),
        ("deadline_ms: 5000", "deadline_ms: yes", "deadline_ms"),
        ("width: 128", "width: [200, 100]", "frame.width: the least comes before the most"),
        ("name: toy", "\tname: toy", r"line 4: '\tname: toy'"),
        ("name: toy", "name: [toy", "line 4: 'name: [toy'"),
        ("name: toy", "name: toy\nname: twice", "'name' appears twice"),
        ("name: toy", "name: &a toy\nother: *a", "aliases"),
        ("name: toy", "name: " + "[" * 50, "nested past the limit"),
        ("name: toy", "name: " + "a" * 300_000, "limit of 256 KiB"),
        ("name: toy", "name: !!python/object:os.system toy", "python/object"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_refused_by_name(recipe, old, new, named):
    with pytest.raises(InputError) as error:
        edit(recipe, old, new)
    assert named in str(error.value)


@given(st.text("ab:-[]{}#&*!?|>'\" \n\t%,1.", max_size=30))
def test_any_text_parses_or_is_refused(text):
    try:
        assert isinstance(parse_yaml(text, "f"), dict | list | str | int | None)
    except InputError as error:
        assert str(error).startswith("f: ")


def test_every_altered_or_missing_file_is_named(recipe):
    for name in [*recipe.checksums, "checksums.json"]:
        file = recipe.folder / name
        original = file.read_bytes()
        for damage in (lambda f=file: f.write_bytes(f.read_bytes()[:-2]), file.unlink):
            damage()
            with pytest.raises(InputError, match=file.name):
                load_recipe(recipe.folder)
        file.write_bytes(original)


def test_a_file_struck_off_the_checksums_is_named(recipe):
    file = recipe.folder / "checksums.json"
    for name in recipe.checksums:
        rest = {key: value for key, value in recipe.checksums.items() if key != name}
        file.write_text(json.dumps({"format": 1, "sha256": rest}))
        with pytest.raises(InputError, match=name):
            Inspector(recipe.folder)


@pytest.mark.parametrize(
    ("budget", "threshold"), [("0.01", 5), ("1 %", 5), ("0.2", 5), ("25%", 3), ("1e-3", 7)]
)
def test_the_threshold_follows_the_budget(recipe, budget, threshold):
    edited = edit(recipe, "false_reject: 0.01", f"false_reject: {budget}")
    assert edited.threshold(edited.spec.views["top"].checks["surface"]) == threshold


def test_saving_replaces_a_recipe_but_keeps_what_people_added(recipe):
    (recipe.folder / "notes").mkdir()
    (recipe.folder / "notes" / "sign-off.txt").write_text("approved")
    assert toy.toy_recipe(recipe.folder, name="next").spec.name == "next"
    assert (recipe.folder / "notes" / "sign-off.txt").read_text() == "approved"


def test_saving_drops_only_the_files_that_the_earlier_recipe_listed(recipe, tmp_path):
    (recipe.folder / "models" / "mine.txt").write_text("precious")
    views = {"top": toy.toy_view(surface={"kind": "anomaly", "model": "next"})}
    toy.toy_recipe(recipe.folder, views=views, files=toy.toy_files("next"))
    assert {path.name for path in (recipe.folder / "models").iterdir()} == {"mine.txt", "next"}

    (tmp_path / "checksums.json").write_text('{"of": "another tool"}')
    with pytest.raises(InputError, match=r"checksums\.json"):
        toy.toy_recipe(tmp_path)


def test_saving_refuses_a_folder_that_is_no_recipe(tmp_path):
    (tmp_path / "photo.png").write_bytes(b"precious")
    with pytest.raises(InputError, match="not a recipe"):
        toy.toy_recipe(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["photo.png"]


def test_an_interrupted_save_leaves_the_old_recipe_whole(recipe, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(save.os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        toy.toy_recipe(recipe.folder, name="next")
    assert load_recipe(recipe.folder).version == recipe.version
    assert list(recipe.folder.parent.iterdir()) == [recipe.folder]


def test_combined_checks_share_the_budget(tmp_path):
    parts = [
        one_check(tmp_path, "top", "surface"),
        one_check(tmp_path, "top", "label", disposition="rework"),
        one_check(tmp_path, "side", "surface"),
    ]
    whole = combine(parts, tmp_path / "whole", "whole")
    checks = {name: list(view.checks) for name, view in whole.spec.views.items()}
    assert checks == {"top": ["surface", "label"], "side": ["surface"]}
    assert whole.spec.check_budget == pytest.approx(0.01 / 3)
    assert {whole.threshold(check) for _, check in whole.spec.checks()} == {toy.THRESHOLD + 2}


def test_combining_refuses_to_drop_a_check(tmp_path):
    twice = [one_check(tmp_path / name, "top", "surface") for name in "ab"]
    with pytest.raises(InputError, match="already has a check surface"):
        combine(twice, tmp_path / "whole", "whole")
