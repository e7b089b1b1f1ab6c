"""Dead workers, floods and a queue that is gone."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_CHECK_FAILED,
    CAUSE_DEADLINE_MISSED,
    CAUSE_NO_WORKER,
    CAUSE_OVERLOADED,
    OUTCOME_OK,
)
from support.toy import bad_png, good_png, toy_recipe
from support.waiting import eventually

# A real worker, whose decoder dies as a library might on a frame that starts with "poison".
FRAGILE_WORKER = """
import os, linewarden.inspector as inspector
from linewarden.cli.main import app

def decode(frame, bits, real=inspector.decode):
    return os.abort() if frame.encoded.startswith(b"poison") else real(frame, bits)

inspector.decode = decode
app(["service", "preprocess"])
"""


@pytest.fixture
def pool(stack):
    return stack.enter_context(ThreadPoolExecutor(8))


@pytest.fixture
def fragile_worker(stages, stack):
    def start():
        process = subprocess.Popen(
            ["sh", "-c", 'ulimit -c 0; exec "$0" -c "$1"', sys.executable, FRAGILE_WORKER],
            env=stages.settings.environment(),
            stdout=subprocess.PIPE,
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        assert process.stdout.readline()
        return process

    return start


def waiting(stages, line="default"):
    return stages.queue.xlen(f"views:{line}")


@pytest.mark.slow
def test_a_dead_workers_view_is_claimed_and_a_deadly_frame_is_set_aside(
    stages, connect, fragile_worker, pool, tmp_path
):
    client = connect(stages.serve(toy_recipe(tmp_path / "r", deadline_ms=200_000)), timeout=200)
    workers = [fragile_worker() for _ in range(3)]
    stages.stop("preprocess")

    verdict = client.inspect(b"poison", "A7")

    assert verdict.cause == CAUSE_CHECK_FAILED
    assert "set aside" in verdict.reason
    assert not verdict.frames_not_kept
    eventually(lambda: sum(worker.poll() is not None for worker in workers) == 2)
    assert client.inspect(good_png(), "A8").outcome == OUTCOME_OK


def test_work_past_its_deadline_is_dropped_unrun(stages, connect, gate, pool, tmp_path):
    quick = toy_recipe(tmp_path / "quick", deadline_ms=2000)
    address = stages.serve(quick, threads=1)
    clients = [connect(address, line=line) for line in "abc"]

    with gate.shut():
        verdicts = list(pool.map(lambda client: client.inspect(good_png(), "A7"), clients))

    assert [verdict.cause for verdict in verdicts] == [CAUSE_DEADLINE_MISSED] * 3
    assert clients[0].inspect(good_png(), "A8").outcome == OUTCOME_OK
    assert gate.passes == 2  # the one that hung, and the last
    assert [client.get_verdict("A7") for client in clients] == verdicts
    eventually(lambda: not stages.leftovers())


def test_a_flood_is_turned_away_and_other_lines_go_ahead_of_it(
    stages, connect, open_stream, gate, pool, recipe
):
    address = stages.serve(recipe, threads=1, max_parts=40)
    flooder, other = connect(address, line="flood"), connect(address, line="other")
    flood, watch = open_stream(flooder), connect(address).watch()

    with gate.shut():
        for number in range(60):
            flood.send("top", good_png(), str(number))
        turned_away = [flood.receive().verdict for _ in range(40)]
        quiet = pool.submit(other.inspect, good_png(), "A7")
        eventually(lambda: (waiting(stages, "other"), waiting(stages, "flood")) == (1, 20))

    assert {(each.cause, each.archive_location) for each in turned_away} == {(CAUSE_OVERLOADED, "")}
    assert quiet.result().outcome == OUTCOME_OK
    assert [answer.verdict.outcome for answer in flood.finish()] == [OUTCOME_OK] * 20
    examined = [next(watch).verdict for _ in range(61)][40:]
    examined.sort(key=lambda verdict: verdict.decide_time.ToNanoseconds())
    assert [verdict.line for verdict in examined].index("other") <= 2
    watch.cancel()


def test_a_queue_too_long_for_the_deadline_refuses_at_once(
    stages, connect, open_stream, gate, tmp_path
):
    quick = toy_recipe(tmp_path / "quick", deadline_ms=2000)
    flood = open_stream(connect(stages.serve(quick, threads=1)))

    with gate.shut():
        for number in range(150):  # a new worker counts on 20 ms a view
            flood.send("top", good_png(), str(number))
        verdict = flood.receive().verdict

    assert verdict.cause == CAUSE_OVERLOADED
    assert "outlast the deadline" in verdict.reason


def test_a_queue_out_of_memory_refuses(stages, connect, recipe):
    client = connect(stages.serve(recipe))
    stages.queue.config_set("maxmemory", 1)

    assert client.inspect(good_png(), "A7").cause == CAUSE_OVERLOADED

    stages.queue.config_set("maxmemory", 0)
    assert client.inspect(good_png(), "A8").outcome == OUTCOME_OK


def test_parts_are_rejected_while_the_queue_or_its_workers_are_away(
    stages, connect, open_stream, real_queue, hurried
):
    client, ids = connect(stages.serve(hurried)), map(str, range(10**6))

    def inspect():
        return client.inspect({"top": good_png(), "side": good_png()}, next(ids))

    with real_queue.down():
        verdict = inspect()
        assert (verdict.cause, verdict.frames_not_kept) == (CAUSE_NO_WORKER, [])
    eventually(lambda: inspect().outcome == OUTCOME_OK)
    with real_queue.frozen():
        stream = open_stream(client)
        stream.send("top", good_png(), "split")
        assert inspect().cause == CAUSE_DEADLINE_MISSED
        views = stream.receive().verdict.views
        assert [view.cause for view in views] == [CAUSE_DEADLINE_MISSED, CAUSE_NO_WORKER]
    eventually(lambda: inspect().outcome == OUTCOME_OK)
    stages.stop("preprocess")
    assert inspect().cause == CAUSE_NO_WORKER


def test_a_worker_that_stops_finishes_what_it_has(stages, connect, gate, pool, recipe):
    client = connect(stages.serve(recipe))

    with gate.shut():
        verdict = pool.submit(client.inspect, bad_png(), "A7")
        eventually(lambda: gate.passes)
        stopped = pool.submit(stages.stop, "preprocess")
        eventually(lambda: stages.queue.hget("capacity", "hands") == b"0")

    assert verdict.result().views[0].checks[0].findings
    stopped.result()
