"""One verdict for each name, and an OK only for the pixels that earned it."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc import StatusCode

from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.gateway.client import Client
from support.servers import gated_inspector, query, refused, running
from support.toy import bad_png, good_image, good_png
from support.waiting import eventually

TAKEN = StatusCode.ALREADY_EXISTS
PART = {"top": good_png(1), "side": good_png(2)}


@pytest.mark.parametrize("frame", [good_png(), bad_png(), b""], ids=["good", "bad", "broken"])
def test_a_retry_gets_the_same_verdict_after_a_restart_too(recipe, folder, frame):
    verdicts = []
    for shift in ("early", "late"):
        with running([recipe], folder) as address, Client(address) as client:
            verdicts += [client.inspect(frame, "A7", tags={"shift": shift}) for _ in range(2)]

    assert verdicts == [verdicts[0]] * 4
    assert verdicts[0].tags == {"shift": "early"}
    assert query(folder, "SELECT count(*) FROM verdicts") == [(1,)]


def test_concurrent_retries_share_one_examination(start, connect, open_stream, recipe):
    inspector, gate = gated_inspector(recipe)
    address = start(inspector)
    streams = [open_stream(connect(address)) for _ in range(4)]
    with gate.shut():
        for stream in streams:
            stream.send("top", good_png(), "A7")
            stream.flush()
    verdicts = [stream.receive().verdict for stream in streams]

    assert verdicts[0].outcome == v.OUTCOME_OK
    assert verdicts == [verdicts[0]] * 4
    assert gate.passes == 1


def test_of_parts_that_race_for_a_name_only_one_is_answered(client):
    def inspect(seed):
        try:
            return client.inspect(good_png(seed), "A7")
        except grpc.RpcError as error:
            return error.code()

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(inspect, range(8)))

    assert [answer for answer in answers if answer is not TAKEN] == [client.get_verdict("A7")]


@pytest.mark.parametrize("in_flight", [False, True], ids=["on record", "in flight"])
@pytest.mark.parametrize(
    "frames",
    [
        {"top": bad_png(), "side": bad_png()},
        {**PART, "side": good_png(3)},
        {"top": PART["side"], "side": PART["top"]},
        {"top": PART["top"]},
        {},
    ],
    ids=["other", "mixture", "swapped", "subset", "nothing"],
)
def test_other_views_never_inherit_an_ok(start, connect, pair, frames, in_flight):
    inspector, gate = gated_inspector(pair)
    client = connect(start(inspector))
    with ThreadPoolExecutor() as pool:
        with gate.shut():
            first = pool.submit(client.inspect, PART, "A7")
            eventually(lambda: gate.passes)
            second = pool.submit(client.inspect, frames, "A7") if in_flight else None
        assert first.result().outcome == v.OUTCOME_OK
        with refused(TAKEN, "raise the attempt"):
            (second or pool.submit(client.inspect, frames, "A7")).result()

    assert client.get_verdict("A7") == first.result()
    assert client.inspect(frames, "A7", attempt=1).attempt == 1


def test_another_recipe_never_inherits_an_ok(start, connect, pair, hurried):
    address = start(pair, hurried)
    assert connect(address, recipe="pair").inspect(PART, "A7").outcome == v.OUTCOME_OK

    with refused(TAKEN, "the recipe pair"):
        connect(address, recipe="hurried").inspect(PART, "A7")


def test_the_same_bytes_declared_otherwise_are_other_pixels(client):
    frame = as_frame(good_image())
    assert client.inspect(frame, "A7").outcome == v.OUTCOME_OK
    frame.raw.width, frame.raw.height = frame.raw.height, frame.raw.width

    for other in (frame, frame.raw.data):
        with refused(TAKEN, "other pixels"):
            client.inspect(other, "A7")


def test_good_pixels_do_not_undo_a_reject(client):
    verdict = client.inspect(bad_png(), "A7")

    with refused(TAKEN, "other pixels"):
        client.inspect(good_png(), "A7")
    assert client.get_verdict("A7") == verdict


def test_a_call_that_gave_up_still_has_its_verdict_recorded(start, connect, recipe):
    inspector, gate = gated_inspector(recipe)
    address = start(inspector)
    with ThreadPoolExecutor() as pool, gate.shut():
        with Client(address) as impatient:
            call = pool.submit(impatient.inspect, bad_png(), "A7")
            eventually(lambda: gate.passes)
        with refused(StatusCode.CANCELLED):
            call.result()
        lookup = pool.submit(connect(address).get_verdict, "A7")

    assert lookup.result().outcome == v.OUTCOME_NOT_OK
