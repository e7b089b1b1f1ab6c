"""Candidates, in the embedded server and in a plant alike."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from linewarden.archive.layout import read_part
from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.recipes import changeovers
from linewarden.gateway.shadow import backlog, candidate, lane
from linewarden.inspector import Inspector
from linewarden.quality.reviews import add_review
from linewarden.quality.shadow_report import shadow_report
from linewarden.recipe.card import onnx_path
from support.rollout import (
    BOTH_REJECT,
    CLEAN,
    LAXER_PASSES,
    STRICTER_REJECTS,
    candidate_processes,
    part,
    version_with,
)
from support.servers import Gate, refused
from support.toy import toy_files, toy_recipe
from support.waiting import eventually

pytestmark = pytest.mark.slow


def report_once(site, recipe, holds):
    return eventually(lambda: holds(report := shadow_report(site.store, recipe.version)) and report)


def frames_at(site, location):
    eventually(lambda: f"{location}/verdict.json" in site.store.keys(location))
    return {view: frame.encoded for view, frame in read_part(site.store, location)[1].items()}


def test_a_candidate_is_compared_reviewed_promoted_under_load_and_rolled_back(
    site, old, new, connect
):
    admin, client = site.admin, connect(site.address, line="a/é")
    admin.start_shadow(admin.push(new.folder), line="a/é")
    assert [each.nice() >= candidate.NICENESS for each in candidate_processes()] == [True]
    parts = {
        "clean": (CLEAN, None),
        "rejected by both": (BOTH_REJECT, "confirm"),
        "still falsely": (BOTH_REJECT, "false_reject"),
        "new_escape": (LAXER_PASSES, "confirm"),
        "unreviewed_pass": (LAXER_PASSES, None),
        "false_reject_added": (STRICTER_REJECTS, "confirm"),
        "unreviewed_reject": (STRICTER_REJECTS, None),
        "false_reject_cured": (LAXER_PASSES, "false_reject"),
        "escape_caught": (STRICTER_REJECTS, "escape"),
    }

    connect(site.address, line="other").inspect(part(LAXER_PASSES), "not in shadow")
    client.inspect({"top": part()["top"]}, "a view is missing")
    verdicts = {name: client.inspect(part(spots), name) for name, (spots, _) in parts.items()}
    client.inspect(part(LAXER_PASSES), "challenge", tags={"challenge": "chip"})

    assert {verdict.recipe_version for verdict in verdicts.values()} == {old.version}
    assert verdicts["new_escape"].outcome == OUTCOME_NOT_OK
    assert verdicts["escape_caught"].outcome == OUTCOME_OK
    report = report_once(site, new, lambda report: report.compared >= 10)
    assert (report.false_rejects_cured, report.unreviewed_passes, report.new_escapes) == (0, 3, 1)
    for each in report.disagreements:
        assert frames_at(site, each.location) == part(parts.get(each.part_id, [LAXER_PASSES])[0])
    for name, (_, mark) in parts.items():
        if mark:
            add_review(site.store, verdicts[name], mark, "a test")

    report = shadow_report(site.store, new.version)
    kinds = [(each.kind, each.part_id) for each in report.disagreements]
    expected = [(name, name) for name in list(parts)[3:]]
    assert kinds == [expected[0], ("new_escape", "challenge"), *expected[1:]]
    assert (report.seen, report.coverage, report.agreed, report.rejects_compared) == (10, 1, 3, 6)
    assert (report.false_rejects_left, report.lines, report.against) == (
        1,
        ("a/é",),
        (old.version,),
    )
    assert shadow_report(site.store, new.version, lambda line: line == "other").seen == 0

    seen, done = [[], []], threading.Event()

    def feed(told):
        while not done.is_set():
            told.append(client.inspect(part(LAXER_PASSES), f"{id(told)}-{len(told)}"))

    with ThreadPoolExecutor() as pool:
        feeds = [pool.submit(feed, told) for told in seen]
        try:
            assert admin.promote("a/é") == new.version
            eventually(lambda: all(told and told[-1].outcome == OUTCOME_OK for told in seen))
            admin.roll_back("a/é")
            eventually(lambda: all(told[-1].outcome == OUTCOME_NOT_OK for told in seen))
        finally:
            done.set()
    assert [each.result() for each in feeds] == [None, None]
    judged = {
        (verdict.recipe_version, verdict.outcome, *(v.checks[0].threshold for v in verdict.views))
        for verdict in (*seen[0], *seen[1])
    }
    assert judged == {(old.version, OUTCOME_NOT_OK, 5, 5), (new.version, OUTCOME_OK, 7, 3.5)}
    eventually(lambda: not candidate_processes())
    assert [(c.who, c.authenticated, c.action, c.version) for c in admin.changes()[1:]] == [
        ("Åsa", False, "shadow", new.version),
        ("Åsa", False, "promote", new.version),
        ("Åsa", False, "rollback", old.version),
    ]


def test_a_candidate_that_hangs_or_dies_costs_only_its_own_parts(
    site, new, connect, monkeypatch, request
):
    monkeypatch.setattr(backlog, "MAX_BACKLOG", backlog.Room(parts=8, bytes=2**20))
    monkeypatch.setattr(lane, "RESTART_S", 0.1)
    client = connect(site.address)
    site.admin.start_shadow(site.admin.push(new.folder))
    (process,) = candidate_processes()

    process.suspend()
    outcomes = [client.inspect(part(), f"ok {n}").outcome for n in range(20)]
    outcomes += [client.inspect(part(BOTH_REJECT), f"bad {n}").outcome for n in range(20)]

    assert outcomes == [OUTCOME_OK] * 20 + [OUTCOME_NOT_OK] * 20
    assert report_once(site, new, lambda report: report.seen == 40).compared == 0
    if "stages" in request.fixturenames:
        stages = request.getfixturevalue("stages")
        assert len(stages.queue.keys("shadow:frame:*")) <= 2 * 8
        eventually(lambda: not stages.leftovers())

    process.kill()

    report = report_once(site, new, lambda report: report.rejects_compared >= 4)
    assert (report.failed, report.compared <= 8, report.skipped >= 31) == (1, True, True)
    assert "1 part(s) crashed or hung it" in report.doubts()
    site.admin.stop_shadow()
    eventually(lambda: not candidate_processes())


def test_a_candidate_waits_while_real_views_take_every_worker(
    old, new, connect, monkeypatch, request
):
    monkeypatch.setattr("linewarden.gateway.server.cpu_count", lambda: 1)
    gate, judged = Gate(), []
    monkeypatch.setattr(Inspector, "examine", gate.before(Inspector.examine))
    site, judge = request.getfixturevalue("embedded"), candidate.Candidate.judge

    async def counted(self, frames):
        judged.append(frames)
        return await judge(self, frames)

    monkeypatch.setattr(candidate.Candidate, "judge", counted)
    client = connect(site.address)
    site.admin.start_shadow(site.admin.push(new.folder))
    (process,) = candidate_processes()
    process.suspend()
    for name in "a", "b", "c", "b":
        client.inspect(part(), name)
    eventually(lambda: judged)

    with ThreadPoolExecutor() as pool, gate.shut():
        pool.submit(client.inspect, part(), "real")
        eventually(lambda: gate.passes)
        process.resume()
        report = report_once(site, new, lambda report: report.compared and report.seen >= 3)
        assert (report.seen, len(judged)) == (3, 1), "and a retry is no new part"

    assert report_once(site, new, lambda report: report.compared == 4).skipped == 0


def test_an_unfit_candidate_is_refused_and_the_one_before_it_runs_on(
    site, old, new, tmp_path, connect, monkeypatch
):
    admin = site.admin
    monkeypatch.setattr(changeovers, "MAX_CANDIDATES", 1)
    broken = version_with(tmp_path / "broken", 6, 6, files=toy_files() | {onnx_path("toy"): b"?"})
    admin.start_shadow(admin.push(new.folder))

    for recipe, line, reason in (
        (old, "", "runs that version already"),
        (version_with(tmp_path / "named", 5, 5, name="other"), "", "is named other"),
        (toy_recipe(tmp_path / "one view"), "", "views are top, and not side, top"),
        (broken, "a", "1 candidates run already"),
        (broken, "", "cannot run it"),
    ):
        with refused(StatusCode.FAILED_PRECONDITION, reason):
            admin.start_shadow(admin.push(recipe.folder), line)
    with refused(StatusCode.NOT_FOUND):
        admin.stop_shadow(line="a")
    with pytest.raises(InputError, match="no such candidate"):
        admin.promote(name="other")

    assert [each.version for each in admin.versions() if each.candidate_for_plant] == [new.version]
    assert connect(site.address).inspect(part(), "A7").outcome == OUTCOME_OK
