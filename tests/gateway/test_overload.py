"""Hung workers and too many parts."""

import time

import pytest
from grpc import StatusCode

from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.gateway import listener, server, workers
from linewarden.gateway.capacity import Capacity
from linewarden.gateway.deadline import Deadline
from linewarden.inspector import Inspector
from support.servers import archived, gated_inspector, refused
from support.toy import good_image, good_png


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setattr(server, "cpu_count", lambda: 1)
    monkeypatch.setattr(workers, "_THREADS_PER_CORE", 1)


@pytest.mark.parametrize("deadline_ms", [1, 100, 600_000])
def test_every_step_is_given_up_before_the_deadline(deadline_ms):
    deadline = Deadline.after(7.0, deadline_ms)

    assert 7.0 < deadline.checks < deadline.ledger < deadline.journal < 7.0 + deadline_ms / 1000


def test_hung_workers_miss_the_deadline_and_late_work_changes_nothing(
    start, connect, hurried, folder
):
    inspector, gate = gated_inspector(hurried)
    client = connect(start(inspector), timeout=3)  # like an ejector, soon after the deadline
    frames = {"top": as_frame(good_png()), "side": as_frame(good_image())}
    with gate.shut():
        verdict = client.inspect(frames, "A7")

    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, v.CAUSE_DEADLINE_MISSED)
    assert client.inspect(frames, "A8").outcome == v.OUTCOME_OK
    assert gate.passes == 3, "the view behind the hung one is dropped unrun"
    assert client.inspect(frames, "A7") == client.get_verdict("A7") == verdict
    assert archived(folder, verdict) == (verdict, frames)


@pytest.mark.parametrize(
    "capacity", [Capacity(parts=3), Capacity(frame_bytes=3 * good_image().size)], ids=str
)
def test_a_full_queue_turns_parts_away_at_once_and_recovers(
    start, connect, open_stream, recipe, folder, capacity
):
    inspector, gate = gated_inspector(recipe)
    client = connect(start(inspector, capacity=capacity), timeout=15)
    earlier, stream = client.inspect(good_image(), "earlier"), open_stream(client)
    with gate.shut():
        for n in range(3):
            stream.send("top", good_image(), str(n))
        stream.flush()
        verdict = client.inspect(good_image(), "A7")
        assert client.inspect(good_image(), "earlier") == earlier

    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, v.CAUSE_OVERLOADED)
    assert verdict.frames_not_kept == ["top"]
    assert archived(folder, verdict) == (verdict, {})
    assert [answer.verdict.outcome for answer in stream.finish()] == [v.OUTCOME_OK] * 3
    assert client.inspect(good_image(), "A7") == verdict
    assert client.inspect(good_image(), "A8").outcome == v.OUTCOME_OK


def test_a_wait_that_would_outlast_the_deadline_is_not_begun(start, connect, hurried):
    inspector = Inspector(hurried)
    inspector.examine = slowed(inspector.examine, 0.1)
    client = connect(start(inspector))
    views = [client.view(name, good_png(), str(n)) for n in range(40) for name in ("top", "side")]

    verdicts = {a.verdict.part_id: a.verdict for a in client.inspect_views(views)}

    assert len(verdicts) == 40
    assert verdicts["0"].outcome == v.OUTCOME_OK
    assert verdicts["39"].cause == v.CAUSE_OVERLOADED
    assert "would outlast the deadline" in verdicts["39"].reason


def test_a_result_that_was_left_to_gather_counts_even_if_the_deadline_comes_first(
    start, connect, open_stream, hurried, monkeypatch
):
    monkeypatch.setattr(workers, "linger_s", lambda wait_s: 3600)
    inspector, gate = gated_inspector(hurried)
    stream = open_stream(connect(start(inspector)))
    with gate.shut():
        for n in range(3):
            stream.send("top", good_image(), str(n))
            stream.send("side", good_image(), str(n))
        stream.flush()

    assert [answer.verdict.outcome for answer in stream.finish()] == [v.OUTCOME_OK] * 3


def slowed(function, seconds):
    def slow(*arguments):
        time.sleep(seconds)
        return function(*arguments)

    return slow


def test_a_message_past_the_limit_is_refused_and_loses_no_verdict(
    start, connect, open_stream, recipe, monkeypatch
):
    monkeypatch.setattr(listener, "MAX_MESSAGE_BYTES", 2**20)
    client = connect(start(recipe))
    stream = open_stream(client)
    stream.send("top", good_png(), "A7")
    stream.send("top", bytes(2**20), "A8")

    with refused(StatusCode.RESOURCE_EXHAUSTED):
        stream.finish()
    with refused(StatusCode.RESOURCE_EXHAUSTED):
        client.inspect(bytes(2**20), "A8")
    assert client.get_verdict("A7").outcome == v.OUTCOME_OK


def test_calls_past_the_limit_are_refused(start, connect, recipe, monkeypatch):
    monkeypatch.setattr(listener, "MAX_CALLS", 2)
    client = connect(start(recipe))
    _watchers = client.watch(), client.watch()

    with refused(StatusCode.RESOURCE_EXHAUSTED):
        client.inspect(good_png(), "A7")
