"""The metrics and the status of `serve`."""

import json
import socket
import threading
from types import SimpleNamespace

import pytest
from grpc import StatusCode

from linewarden.contract.v1.verdict_pb2 import CAUSE_DEADLINE_MISSED, OUTCOME_OK
from linewarden.gateway.client import Client
from linewarden.observe import labels
from support.command import run
from support.monitoring import Scrape, get, once_status
from support.real import free_port
from support.servers import gated_inspector, ledger_locked, refused, running
from support.toy import bad_png, good_png, toy_recipe
from support.waiting import eventually


@pytest.fixture
def serve(stack, connect, tmp_path):
    def serve(recipe):
        urls, data = [], tmp_path / "data"
        server = running([recipe], data, console="127.0.0.1:0", on_console=urls.append)
        address = stack.enter_context(server)
        return SimpleNamespace(address=address, url=urls[0], data=data, client=connect(address))

    return serve


@pytest.fixture(scope="module")
def brisk(tmp_path_factory):
    return toy_recipe(tmp_path_factory.mktemp("brisk"), deadline_ms=1000)


def test_each_verdict_is_counted_once_by_line_outcome_and_cause(serve, connect, recipe):
    server = serve(recipe)
    line = 'a "line"\\\n} 1'
    client = connect(server.address, line=line)
    for part_id, png in ("1", good_png()), ("1", good_png()), ("2", bad_png()), ("3", b"broken"):
        client.inspect(png, part_id)
    client.inspect(bad_png(), "4", tags={"challenge": "chip"})
    with refused(StatusCode.ALREADY_EXISTS):
        client.inspect(bad_png(), "1")
    with refused(StatusCode.NOT_FOUND):
        connect(server.address, line="stray", recipe="none").inspect(good_png(), "5")

    scrape = Scrape(server.url)
    counted = (s for s in scrape.samples if s.name == "linewarden_verdicts_total" and s.value)
    assert {
        (s.labels["line"], s.labels["outcome"], s.labels["cause"]): s.value for s in counted
    } == {
        (line, "OK", "NONE"): 1,
        (line, "NOT_OK", "DEFECT"): 1,
        (line, "NOT_DECIDABLE", "UNREADABLE_FRAME"): 1,
    }
    assert scrape.total("verdicts_total", cause="NO_WORKER") == 0
    assert scrape.total("repeats_total") == 2
    assert scrape.total("answer_seconds_count") == 4
    stages = "queue", "decode", "locate", "checks", "record"
    assert [scrape.total("stage_seconds_count", stage=each) for each in stages] == [4, 4, 0, 3, 4]
    assert scrape.total("refusals_total") == 2
    assert scrape.total("refusals_total", code="ALREADY_EXISTS") == 1
    assert "stray" not in scrape.text


def test_callers_cannot_make_series_without_end(serve, connect, recipe, monkeypatch):
    monkeypatch.setattr(labels, "MAX_LINES", 3)
    server = serve(recipe)

    def lines_after(*new):
        for line in new:
            connect(server.address, line=line).inspect(good_png(), "1")
        counts = (s for s in Scrape(server.url).samples if s.name.endswith("answer_seconds_count"))
        return {each.labels["line"]: each.value for each in counts}

    assert lines_after(*"abcdef") == {"a": 1, "b": 1, "c": 1, "(other)": 3}
    monkeypatch.setattr(labels, "IDLE_S", 0)
    assert lines_after("g") == {"b": 1, "c": 1, "g": 1, "(other)": 3}
    assert not Scrape(server.url).values("verdicts_total", line="a")


def test_workers_that_hang_show_as_missed_deadlines(serve, brisk):
    inspector, gate = gated_inspector(brisk)
    server = serve(inspector)
    with gate.shut():
        assert server.client.inspect(good_png(), "1").cause == CAUSE_DEADLINE_MISSED
    once_status(server.address, unwell=["verdicts"], saying="1 of the last 1 got DEADLINE_MISSED")
    scrape = Scrape(server.url)
    assert scrape.total("deadline_misses_total", line="default") == 1
    assert scrape.total("deadline_used_ratio_bucket", le="0.75") == 0


def test_a_locked_ledger_is_the_cause_and_the_server_stays_ready(serve, brisk):
    server = serve(brisk)
    with ledger_locked(server.data):
        once_status(server.address, unwell=["ledger"], saying="locked")
        assert server.client.inspect(good_png(), "1").provisional
        once_status(server.address, unwell=["ledger"], hindered=["journal", "verdicts"])
        assert Scrape(server.url).total("journal_parts") == 1
        assert get(f"{server.url}/readyz").status_code == 200
    eventually(lambda: Scrape(server.url).total("journal_parts") == 0)


def test_an_archive_that_cannot_be_written_is_named_with_its_backlog(serve, recipe):
    server = serve(recipe)
    obstacle = server.data / "archive" / "rejects"
    obstacle.touch()
    server.client.inspect(bad_png(), "1")
    once_status(server.address, unwell=["archive"], saying="rejects cannot be archived")
    scrape = Scrape(server.url)
    assert scrape.total("archive_backlog_parts") == 1
    assert scrape.total("archive_backlog_age_seconds") > 0
    obstacle.unlink()
    once_status(server.address, hindered=[])


def test_a_draining_server_is_alive_and_not_ready(serve, stack, recipe):
    inspector, gate = gated_inspector(recipe)
    server, verdicts = serve(inspector), []
    assert get(f"{server.url}/readyz").status_code == 200
    with Client(server.address) as client:
        part = threading.Thread(target=lambda: verdicts.append(client.inspect(good_png(), "1")))
        stopping = threading.Thread(target=stack.close)
        with gate.shut():
            part.start()
            eventually(lambda: gate.passes)
            stopping.start()
            eventually(lambda: get(f"{server.url}/readyz").status_code == 503)
            assert get(f"{server.url}/healthz").status_code == 200
        part.join()
        stopping.join()
    assert verdicts[0].outcome == OUTCOME_OK


def test_the_command_says_what_is_unwell_in_its_exit_code_and_its_output(serve, recipe):
    server = serve(recipe)
    well = run("status", "--server", server.address, "--json")
    status = json.loads(well.stdout)
    assert (well.returncode, status["well"]) == (0, True)
    assert {"name": "recipes", "health": "HEALTH_WELL", "reason": f"toy {recipe.version}"} in (
        status["components"]
    )
    assert socket.gethostname() in status["components"][0]["reason"]
    with ledger_locked(server.data):
        once_status(server.address, unwell=["ledger"])
        unwell = run("status", "--server", server.address)
    assert unwell.returncode == 1
    assert [line.split()[0] for line in unwell.stdout.splitlines() if " unwell " in line] == [
        "ledger"
    ]


def test_a_gateway_that_is_not_there_is_the_unwell_component():
    done = run("status", "--server", f"127.0.0.1:{free_port()}", "--json")
    status = json.loads(done.stdout)
    assert (done.returncode, status["well"]) == (1, False)
    assert [(c["name"], c["health"]) for c in status["components"]] == [
        ("gateway", "HEALTH_UNWELL")
    ]
