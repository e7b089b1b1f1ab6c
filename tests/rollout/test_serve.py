"""Changing the recipes of the embedded server."""

import gc
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from grpc import StatusCode

from linewarden.access.credentials import Credentials
from linewarden.access.security import Security
from linewarden.archive.store import FolderStore
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.client import Client
from linewarden.gateway.recipes import embedded as embedded_recipes
from linewarden.gateway.recipes.depot import Depot
from linewarden.gateway.recipes.history import user_name
from linewarden.inspector import Inspector
from support.access import grant
from support.rollout import part, version_with
from support.servers import Gate, refused, running
from support.waiting import eventually


def judged_by(client, ids=count()):  # noqa: B008
    verdict = client.inspect(part(), str(next(ids)))
    assert verdict.outcome == OUTCOME_OK
    return verdict.recipe_version


def test_the_command_line_is_served_unless_somebody_changed_over_since(old, new, tmp_path, caplog):
    other = version_with(tmp_path / "other", 5, 5, name="other")

    def after_start(recipe, then=lambda admin: None):
        with running([recipe.folder], tmp_path / "data") as address:
            with Client(address) as client, RecipeAdmin(address) as admin:
                served, loaded = judged_by(client), [v for v in admin.versions() if v.prepared]
                assert [each.version for each in loaded] == [served]
                then(admin)
            return served

    assert after_start(old) == old.version
    assert after_start(new) == new.version
    assert after_start(old, lambda admin: admin.activate(new.version)) == old.version
    assert after_start(old) == new.version
    assert f"toy was changed to version {new.version}" in caplog.text
    changes = []
    assert after_start(other, lambda admin: changes.extend(admin.changes())) == other.version

    starter = f"{user_name()}, starting serve"
    assert [(each.who, each.action, each.version) for each in changes[2:]] == [
        (starter, "activate", old.version),
        (user_name(), "activate", new.version),
        (starter, "activate", other.version),
        (starter, "retire", ""),
    ]


def test_a_version_reaches_the_store_though_that_was_down_and_its_folder_is_gone(new, tmp_path):
    gone, data = version_with(tmp_path / "gone", 6, 6), tmp_path / "data"
    data.mkdir()
    (data / "archive").touch()
    with running([gone], data) as address, Client(address) as client:
        assert judged_by(client) == gone.version
    shutil.rmtree(gone.folder)
    (data / "archive").unlink()

    with running([new], data) as address, RecipeAdmin(address) as admin:
        store = FolderStore(data / "archive")
        eventually(lambda: len(store.keys("changes")) == 2)
        assert Depot(store, tmp_path / "copies").fetch(gone.version).spec == gone.spec
        admin.roll_back()
        assert [each.version for each in admin.versions() if each.active_for_plant] == [
            gone.version
        ]


def test_a_roll_back_needs_no_store_and_its_record_follows(embedded, old, new, connect):
    admin, archive = embedded.admin, embedded.store.root
    admin.activate(admin.push(new.folder))
    aside = archive.rename(archive.with_name("aside"))
    archive.touch()

    admin.roll_back()

    assert judged_by(connect(embedded.address)) == old.version
    archive.unlink()
    aside.rename(archive)
    assert [each.action for each in admin.changes()] == ["activate", "activate", "rollback"]
    admin.activate(new.version)
    eventually(lambda: len(embedded.store.keys("changes")) == 4)
    assert [each.action for each in admin.changes(limit=2)] == ["rollback", "activate"]


def test_parts_are_answered_while_a_model_loads(embedded, old, new, connect, monkeypatch):
    gate, client = Gate(), connect(embedded.address)
    monkeypatch.setattr(embedded_recipes, "warmed", gate.before(embedded_recipes.warmed))
    with ThreadPoolExecutor() as pool:
        with gate.shut():
            activated = pool.submit(embedded.admin.activate, embedded.admin.push(new.folder))
            eventually(lambda: gate.passes)
            assert judged_by(client) == old.version
        activated.result()

    assert judged_by(client) == new.version


def test_old_versions_leave_memory_but_not_before_their_last_part(
    old, tmp_path, connect, open_stream, monkeypatch
):
    loaded, warmed = {}, embedded_recipes.warmed

    def noted(inspector):
        loaded[inspector.recipe.version] = weakref.ref(inspector)
        return warmed(inspector)

    monkeypatch.setattr(embedded_recipes, "warmed", noted)
    later = [version_with(tmp_path / str(top), top, 5) for top in (6, 7, 8)]
    with running([old], tmp_path / "data") as address, RecipeAdmin(address) as admin:
        stream = open_stream(connect(address))
        stream.send("top", part()["top"], "A7")
        stream.flush()

        with ThreadPoolExecutor() as pool:  # each crowds the others out of the one spare place
            list(pool.map(lambda recipe: admin.activate(admin.push(recipe.folder)), later))

        eventually(lambda: sum(each.prepared for each in admin.versions()) == 2)
        stream.send("side", part()["side"], "A7")
        (answer,) = stream.finish()
        assert (answer.verdict.outcome, answer.verdict.recipe_version) == (OUTCOME_OK, old.version)
        eventually(lambda: gc.collect() >= 0 and sum(bool(ref()) for ref in loaded.values()) == 2)


def test_with_tokens_a_change_bears_the_tokens_name_and_other_lines_are_hidden(
    old, new, tmp_path, stack
):
    tokens = tmp_path / "tokens.yaml"
    secrets = [
        grant(tokens, "chief", "administer"),
        grant(tokens, "fitter", "administer", lines=["a/1"]),
    ]
    address = stack.enter_context(running([old], tmp_path / "data", security=Security(tokens)))
    chief, fitter = (
        stack.enter_context(RecipeAdmin(address, credentials=Credentials(each), user="somebody"))
        for each in secrets
    )

    chief.activate(chief.push(new.folder), line="b")
    fitter.activate(new.version, line="a/1")

    def named(changes):
        return [(each.line, each.who) for each in changes if each.authenticated]

    assert named(chief.changes()) == [("b", "chief"), ("a/1", "fitter")]
    assert named(chief.changes("b")) == [("b", "chief")]
    assert named(fitter.changes()) == [("a/1", "fitter")]
    assert [list(each.active_for_lines) for each in fitter.versions()] == [[], ["a/1"]]
    with refused(StatusCode.PERMISSION_DENIED):
        fitter.changes("b")


def test_a_start_names_a_damaged_rollout_and_a_recipe_edited_since_it_was_loaded(old, tmp_path):
    edited = Inspector(version_with(tmp_path / "edited", 6, 6))
    with (edited.recipe.folder / "recipe.yaml").open("a") as spec:
        spec.write("# later\n")
    with pytest.raises(InputError, match="edited after"), running([edited], tmp_path / "data"):
        pass

    (tmp_path / "data" / "rollout.json").write_text('{"format": 2, "revis')
    with pytest.raises(InputError, match=r"rollout\.json is"), running([old], tmp_path / "data"):
        pass
