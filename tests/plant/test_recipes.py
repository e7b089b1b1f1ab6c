"""Pushing, preparing, activating and rolling back."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import grpc
import pytest
from grpc import StatusCode

from linewarden.contract.v1.recipe_pb2 import PushRecipeRequest
from linewarden.contract.v1.recipe_pb2_grpc import RecipeServiceStub
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.admin import RecipeAdmin
from linewarden.recipe.card import onnx_path
from support.command import run
from support.servers import refused
from support.toy import good_png, toy_files, toy_onnx, toy_recipe
from support.waiting import eventually

VIEWS = "top", "side"


@pytest.fixture
def versions(tmp_path):
    """Two versions of a recipe, whose models score slightly apart."""
    return [
        toy_recipe(
            tmp_path / str(gain), views=VIEWS, deadline_ms=30_000, files=toy_files(gain=gain)
        )
        for gain in (10 / 255, 10.1 / 255)
    ]


@pytest.fixture
def address(stages, versions):
    return stages.serve(versions[0])


@pytest.fixture
def admin(address):
    with RecipeAdmin(address) as admin:
        yield admin


def judged_by(client, ids=count()):  # noqa: B008
    return client.inspect(dict.fromkeys(VIEWS, good_png()), str(next(ids))).recipe_version


def test_a_line_changes_over_and_back_by_the_command_line(address, versions, connect, stages):
    old, new = (recipe.version for recipe in versions)
    elsewhere = stages.start("gateway")
    line, other = connect(elsewhere, line="[b]2"), connect(elsewhere, line="3")

    assert run("recipes", "push", versions[1].folder, "--server", address).stdout.strip() == new
    assert judged_by(line) == old
    table = run("recipes", "activate", new, "--line", "[b]2", "--server", address).stdout
    assert "line [b]2" in next(row for row in table.splitlines() if new in row)
    assert (judged_by(line), judged_by(other)) == (new, old)
    assert [recipe.version for recipe in line.recipes()] == [new]

    run("recipes", "rollback", "--line", "[b]2", "--server", address)
    assert judged_by(line) == old
    failed = run("recipes", "rollback", "--server", address)
    assert (failed.returncode, "no earlier activation" in failed.stderr) == (2, True)


def test_a_part_keeps_the_version_of_its_first_view(
    admin, address, versions, stages, connect, open_stream
):
    first, second = open_stream(connect(address)), open_stream(connect(stages.start("gateway")))
    for part_id in "ab":
        first.send("top", good_png(), part_id)
    eventually(lambda: len(stages.queue.keys("sending:*")) == 2)

    admin.activate(admin.push(versions[1].folder))

    for stream, part_id in (first, "a"), (second, "b"):
        stream.send("side", good_png(), part_id)
        verdict = stream.receive().verdict
        assert (verdict.outcome, verdict.recipe_version) == (OUTCOME_OK, versions[0].version)
        assert verdict.views[0].checks[0].score == verdict.views[1].checks[0].score


def test_changeovers_under_load_drop_no_part_and_mix_no_versions(
    admin, address, versions, stages, connect, open_stream
):
    addresses, done = (address, stages.start("gateway")), threading.Event()

    def feed(line):
        streams, verdicts = [open_stream(connect(each, line=line)) for each in addresses], []
        while not done.is_set():
            for stream, view in zip(streams, VIEWS, strict=True):
                stream.send(view, good_png(), str(len(verdicts)))
            answers = [stream.receive() for stream in streams]
            assert answers[0] == answers[1]
            verdicts.append(answers[0].verdict)
        return verdicts

    with ThreadPoolExecutor() as pool:
        lines = [pool.submit(feed, line) for line in "abc"]
        try:
            for _ in range(3):
                admin.activate(admin.push(versions[1].folder))
                admin.roll_back()
        finally:
            done.set()
    verdicts = [verdict for line in lines for verdict in line.result()]

    assert {verdict.outcome for verdict in verdicts} == {OUTCOME_OK}
    scores = {(v.recipe_version, view.checks[0].score) for v in verdicts for view in v.views}
    assert len(scores) == len(dict(scores)) == len({score for _, score in scores}) == 2


def test_a_version_that_fails_parity_is_never_activated(admin, address, connect, tmp_path):
    files = toy_files() | {onnx_path("toy"): toy_onnx(gain=4 / 255)}
    before = judged_by(connect(address))
    drifted = admin.push(toy_recipe(tmp_path / "drifted", views=VIEWS, files=files).folder)

    with refused(StatusCode.FAILED_PRECONDITION, "preprocess"):
        admin.activate(drifted)
    with refused(StatusCode.NOT_FOUND):
        admin.activate("0" * 16)

    assert judged_by(connect(address)) == before
    assert [each.prepared for each in admin.versions()] == [True, False]


def test_files_that_are_not_a_whole_recipe_are_refused(address, versions, stages):
    folder = versions[1].folder
    paths = (path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    escaping = json.dumps({"format": 1, "sha256": {"../../outside": ""}}).encode()

    with grpc.insecure_channel(address) as channel:
        for wrong, reason in (
            ({}, "checksums.json is missing"),
            (files | {onnx_path("toy"): b"other"}, "model.onnx was altered"),
            (files | {"checksums.json": escaping, "../../outside": b""}, "checksums.json"),
        ):
            with refused(StatusCode.INVALID_ARGUMENT, reason):
                RecipeServiceStub(channel).PushRecipe(PushRecipeRequest(files=wrong))
    assert not list(stages.settings.folder.rglob("outside"))


def test_activations_outlast_every_process(admin, address, versions, stages, connect, real_ledger):
    admin.activate(admin.push(versions[1].folder), line="2")
    for name in "gateway", "aggregator", "preprocess":
        stages.stop(name)
    real_ledger.restart()

    address = stages.serve()

    assert judged_by(connect(address, line="2")) == versions[1].version
    assert judged_by(connect(address)) == versions[0].version
