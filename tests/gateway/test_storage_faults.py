"""The ledger, the journal or the archive fails, and the record still shows what was told."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from linewarden.archive.store import FolderStore
from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.gateway import inspections, sqlite
from linewarden.gateway.client import Client
from linewarden.gateway.journal import Journal
from support.servers import Gate, archived, ledger_locked, query, refused, running
from support.toy import bad_png, good_png
from support.waiting import eventually

GOOD = {"top": as_frame(good_png(1)), "side": as_frame(good_png(2))}
BAD = {**GOOD, "side": as_frame(bad_png())}


def assert_provisional(verdict):
    assert verdict.provisional
    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, v.CAUSE_LEDGER_UNAVAILABLE)


def wait_for_merge(folder):
    eventually(lambda: not any((folder / "journal").iterdir()))


@pytest.fixture
def client(start, connect, hurried):
    return connect(start(hurried), timeout=3)  # like an ejector, soon after the deadline


def test_a_locked_ledger_gives_a_provisional_reject_that_stands(client, folder):
    earlier = client.inspect(GOOD, "earlier")
    with ledger_locked(folder):
        verdict = client.inspect(GOOD, "earlier", attempt=1)
        assert client.inspect(GOOD, "earlier", attempt=1) == verdict
        assert client.get_verdict("earlier") == verdict
        assert client.inspect(GOOD, "earlier") == earlier

    assert_provisional(verdict)
    assert verdict.disposition == "reinspect"
    assert archived(folder, verdict) == (verdict, GOOD)
    wait_for_merge(folder)
    assert client.inspect(GOOD, "earlier", attempt=1) == verdict
    watched = client.watch()
    assert [next(watched).verdict, next(watched).verdict] == [earlier, verdict]


def test_a_brief_lock_costs_no_part(start, connect, recipe, folder, monkeypatch):
    gate = Gate()
    monkeypatch.setattr(sqlite, "_transact", gate.before(sqlite._transact))
    client = connect(start(recipe))
    with ThreadPoolExecutor() as pool, ledger_locked(folder):
        call = pool.submit(client.inspect, good_png(), "A7")
        eventually(lambda: gate.passes > 1)
        assert not call.done()

    assert call.result().outcome == v.OUTCOME_OK


@pytest.mark.parametrize("frames", [GOOD, BAD], ids=["OK", "NOT_OK"])
def test_a_commit_that_lands_too_late_is_never_seen(client, folder, monkeypatch, frames):
    gate, transact = Gate(), sqlite._transact
    monkeypatch.setattr(sqlite, "_transact", lambda *arguments: (transact(*arguments), gate())[0])
    watched = client.watch()
    with ThreadPoolExecutor() as pool, gate.shut():
        call = pool.submit(client.inspect, frames, "A7")
        eventually(lambda: query(folder, "SELECT * FROM verdicts"))
        watched_meanwhile = client.watch()
        verdict = call.result()
        assert_provisional(verdict)
        assert client.get_verdict("A7") == client.inspect(frames, "A7") == verdict
        assert not list(folder.glob("archive/**/verdict.json"))

    assert next(watched).verdict == next(watched_meanwhile).verdict == verdict
    wait_for_merge(folder)
    assert client.get_verdict("A7") == client.inspect(frames, "A7") == verdict
    assert archived(folder, verdict) == (verdict, frames)


def test_a_disk_that_hangs_altogether_does_not_stop_the_answer(client, folder, monkeypatch):
    gate = Gate()
    monkeypatch.setattr(sqlite.Connection, "_run", gate.before(sqlite.Connection._run))
    monkeypatch.setattr(Journal, "_write", gate.before(Journal._write))
    with gate.shut():
        verdict = client.inspect(BAD, "A7")
        assert client.inspect(BAD, "A7") == verdict

    assert_provisional(verdict)
    assert (verdict.disposition, "side: surface scored" in verdict.reason) == ("scrap", True)
    assert archived(folder, verdict) == (verdict, BAD)


def test_frames_that_no_disk_took_are_named(client, folder):
    (folder / "journal").rmdir()
    (folder / "journal").touch()
    with ledger_locked(folder):
        verdict = client.inspect(GOOD, "A7")

    assert_provisional(verdict)
    record, frames = archived(folder, verdict)
    assert (record.frames_not_kept, frames) == (["top", "side"], {})
    eventually(lambda: client.get_verdict("A7") == record)


def test_the_journal_outlasts_a_restart_and_a_torn_entry(hurried, folder, stack):
    with running([hurried], folder) as address, Client(address) as client:
        stack.enter_context(ledger_locked(folder))
        verdict = client.inspect(GOOD, "A7")
    (folder / "journal" / "torn.json").write_text('{"line": "defa')

    with running([hurried], folder) as address, Client(address) as client:
        assert client.inspect(GOOD, "A7") == verdict
        stack.close()
        wait_for_merge(folder)
        assert archived(folder, verdict) == (verdict, GOOD)


def test_a_full_journal_refuses_new_parts(client, folder, monkeypatch):
    monkeypatch.setattr(inspections, "MAX_PROVISIONAL", 1)
    with ledger_locked(folder):
        verdict = client.inspect(GOOD, "A7")
        with refused(StatusCode.UNAVAILABLE, "the journal is full"):
            client.inspect(GOOD, "A8")
        assert client.inspect(GOOD, "A7") == verdict


def test_rejects_wait_out_an_unwritable_archive(start, connect, recipe, folder, caplog):
    client = connect(start(recipe))
    eventually(lambda: FolderStore(folder / "archive").keys("changes"))  # a start's last write
    shutil.rmtree(folder / "archive")
    (folder / "archive").touch()
    verdicts = [client.inspect(bad_png(n), str(n)) for n in range(20)]
    eventually(lambda: "rejects cannot be archived" in caplog.text)

    (folder / "archive").unlink()

    for n, verdict in enumerate(verdicts):
        assert verdict.outcome == v.OUTCOME_NOT_OK
        assert archived(folder, verdict) == (verdict, {"top": as_frame(bad_png(n))})
    eventually(lambda: not query(folder, "SELECT * FROM frames"))


def test_a_hung_archive_delays_no_verdict(start, connect, recipe, folder, monkeypatch):
    gate = Gate()
    monkeypatch.setattr(FolderStore, "put", gate.before(FolderStore.put))
    client = connect(start(recipe))
    with gate.shut():
        client.inspect(bad_png(), "first")
        eventually(lambda: gate.passes)
        verdict = client.inspect(bad_png(), "second")

    assert verdict.outcome == v.OUTCOME_NOT_OK
    assert archived(folder, verdict)[0] == verdict
