"""Views that arrive one by one."""

import random

import grpc
import pytest
from grpc import StatusCode

from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.inspection_pb2 import InspectViewsRequest, InspectViewsResponse
from linewarden.gateway import stream as stream_module
from linewarden.gateway.listener import SERVICE_NAME
from support.servers import archived, gated_inspector, refused
from support.toy import bad_png, good_png

TAKEN = StatusCode.ALREADY_EXISTS.value[0]


def test_many_parts_share_a_stream_in_any_order(start, connect, pair):
    client = connect(start(pair))
    views = [
        client.view(name, bad_png(n) if n % 5 == 0 and name == "side" else good_png(n), str(n))
        for n in range(40)
        for name in ("top", "side")
    ]
    random.Random(0).shuffle(views)

    verdicts = [answer.verdict for answer in client.inspect_views(views)]

    assert sorted((int(verdict.part_id), verdict.outcome) for verdict in verdicts) == [
        (n, v.OUTCOME_NOT_OK if n % 5 == 0 else v.OUTCOME_OK) for n in range(40)
    ]


def test_each_connection_that_sent_a_view_gets_the_verdict(start, connect, open_stream, pair):
    address = start(pair)
    top, side = open_stream(connect(address)), open_stream(connect(address))
    top.send("top", good_png(), "A7", tags={"lot": "1", "station": "top"})
    top.send("top", good_png(), "A7")
    top.flush()
    side.send("side", good_png(1), "A7", tags={"shift": "2", "station": "side"})

    (answer,) = top.finish()

    assert side.finish() == [answer]
    assert answer.verdict.outcome == v.OUTCOME_OK
    assert answer.verdict.tags == {"lot": "1", "shift": "2", "station": "top"}


def test_a_view_that_comes_too_late_changes_nothing(start, connect, open_stream, hurried, folder):
    stream = open_stream(connect(start(hurried)))
    stream.send("top", bad_png(), "A7")
    verdict = stream.receive().verdict
    stream.send("side", good_png(), "A7")

    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, v.CAUSE_MISSING_VIEW)
    assert stream.receive().verdict == verdict
    assert archived(folder, verdict) == (verdict, {"top": as_frame(bad_png())})


def test_bad_requests_are_refused_and_the_stream_goes_on(start, connect, pair):
    client = connect(start(pair))
    requests = [
        client.view("top", good_png(), "A7"),
        client.view("bottom", good_png(), "A7"),
        InspectViewsRequest(part_id="viewless", attempt=3),
        InspectViewsRequest(part_id="lost", recipe="none"),
        client.view("side", good_png(), "A7"),
    ]

    *refusals, last = client.inspect_views(requests)

    assert [(a.refusal.part_id, a.refusal.attempt, a.refusal.code) for a in refusals] == [
        ("A7", 0, StatusCode.INVALID_ARGUMENT.value[0]),
        ("viewless", 3, StatusCode.INVALID_ARGUMENT.value[0]),
        ("lost", 0, StatusCode.NOT_FOUND.value[0]),
    ]
    assert last.verdict.outcome == v.OUTCOME_OK


def test_garbage_ends_a_stream_only_after_its_parts_are_answered(start, connect, recipe):
    address = start(recipe)
    request = connect(address).view("top", good_png(), "A7").SerializeToString()
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        call = channel.stream_stream(f"/{SERVICE_NAME}/InspectViews")
        answers = call(iter([request, b"\xff\xff\xff"]))

        assert InspectViewsResponse.FromString(next(answers)).verdict.outcome == v.OUTCOME_OK
        with refused(StatusCode.INVALID_ARGUMENT, "not an InspectViewsRequest"):
            next(answers)


def test_two_parts_under_one_name_cannot_add_up_to_an_ok(start, connect, open_stream, pair):
    address = start(pair)
    one, other = open_stream(connect(address)), open_stream(connect(address))
    one.send("top", good_png(1), "A7")
    one.flush()
    other.send("top", bad_png(), "A7")
    assert other.receive().refusal.code == TAKEN
    other.send("side", good_png(2), "A7")

    verdict = one.receive().verdict

    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, v.CAUSE_CONFLICTING_VIEWS)
    assert other.receive().verdict == verdict


def test_a_whole_part_cannot_borrow_a_streamed_view(start, connect, open_stream, pair):
    client = connect(start(pair))
    stream = open_stream(client)
    stream.send("top", good_png(), "A7")
    stream.flush()

    with refused(StatusCode.ALREADY_EXISTS):
        client.inspect({"side": good_png()}, "A7")
    assert stream.receive().verdict.cause == v.CAUSE_CONFLICTING_VIEWS


def test_a_whole_part_completes_what_a_stream_began(start, connect, open_stream, pair):
    client = connect(start(pair))
    stream = open_stream(client)
    stream.send("top", good_png(), "A7")
    stream.flush()

    verdict = client.inspect({"top": good_png(), "side": good_png()}, "A7")

    assert verdict.outcome == v.OUTCOME_OK
    assert stream.receive().verdict == verdict


@pytest.mark.parametrize("side", [good_png(2), bad_png(), None], ids=["same", "other", "none"])
def test_an_ok_is_repeated_only_for_every_view_unchanged(start, connect, hurried, side):
    client = connect(start(hurried))
    verdict = client.inspect({"top": good_png(1), "side": good_png(2)}, "A7")
    assert verdict.outcome == v.OUTCOME_OK
    frames = {"top": good_png(1), "side": side}

    (answer,) = client.inspect_views(client.view(*view, "A7") for view in frames.items() if view[1])

    assert answer.verdict == verdict if side == good_png(2) else answer.refusal.code == TAKEN


def test_a_broken_stream_loses_no_verdict(start, connect, open_stream, recipe):
    inspector, gate = gated_inspector(recipe)
    client = connect(start(inspector))
    stream = open_stream(client)
    with gate.shut():
        stream.send("top", good_png(), "A7")
        stream.flush()
        stream.abandon()

    assert client.get_verdict("A7").outcome == v.OUTCOME_OK


def test_a_stream_longer_than_its_window_is_answered_in_full(start, connect, pair, monkeypatch):
    monkeypatch.setattr(stream_module, "MAX_STREAM_ANSWERS", 3)
    client = connect(start(pair))
    views = [client.view(name, good_png(), str(n)) for n in range(20) for name in ("top", "side")]

    assert [a.verdict.outcome for a in client.inspect_views(views)] == [v.OUTCOME_OK] * 20
