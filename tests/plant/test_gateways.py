"""Any gateway takes any view, and a name still has one verdict."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from grpc import StatusCode

from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_CONFLICTING_VIEWS,
    CAUSE_MISSING_VIEW,
    OUTCOME_NOT_DECIDABLE,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
)
from linewarden.inspector import Inspector
from support.servers import refused
from support.toy import bad_png, good_png, toy_recipe
from support.waiting import eventually

ALREADY_EXISTS = StatusCode.ALREADY_EXISTS.value[0]


@pytest.fixture
def two(stages, connect, pair, hurried):
    """Clients of two gateways, for the recipe with two views."""
    addresses = stages.serve(pair, hurried), stages.start("gateway")
    return [connect(address, recipe="pair") for address in addresses]


def split(open_stream, clients, part_id, top, side):
    """The answers to a part whose views go through different gateways."""
    streams = [open_stream(client) for client in clients]
    streams[0].send("top", top, part_id, tags={"lot": "7"})
    streams[1].send("side", side, part_id, tags={"shift": "b"})
    return [stream.receive() for stream in streams]


def test_verdicts_are_those_of_the_embedded_inspector(stages, connect, recipe):
    client, inspector = connect(stages.serve(recipe), line="a/b é"), Inspector(recipe)

    for number, frame in enumerate([good_png(), bad_png(), b"", good_png()[:90]]):
        verdict, expected = client.inspect(frame, f"../{number}\0"), inspector.inspect(frame)

        assert (verdict.outcome, verdict.reason) == (expected.outcome, expected.reason)
        assert verdict.views[0].checks == expected.views[0].checks
        assert client.get_verdict(f"../{number}\0") == verdict
    eventually(lambda: not stages.leftovers())


def test_views_through_two_gateways_make_one_verdict(two, open_stream, stages):
    for part_id, side, outcome in ("1", good_png(1), OUTCOME_OK), ("2", bad_png(), OUTCOME_NOT_OK):
        first, second = split(open_stream, two, part_id, good_png(), side)

        assert first == second
        assert first.verdict.outcome == outcome
        assert first.verdict.tags == {"lot": "7", "shift": "b"}
        assert not first.verdict.frames_not_kept
        assert [client.get_verdict(part_id) for client in two] == [first.verdict] * 2
    eventually(lambda: not stages.leftovers())


def test_an_ok_is_repeated_only_if_every_view_comes_again_unchanged(two, open_stream):
    frames = {"top": good_png(), "side": good_png(1)}
    verdict = two[0].inspect(frames, "A7")

    assert two[1].inspect(frames, "A7") == verdict
    again = split(open_stream, two, "A7", *frames.values())
    assert [answer.verdict for answer in again] == [verdict] * 2

    # The first gateway sees only the view that is unchanged.
    other = split(open_stream, two, "A7", good_png(), bad_png())
    assert [answer.refusal.code for answer in other] == [ALREADY_EXISTS] * 2
    with refused(StatusCode.ALREADY_EXISTS):
        two[1].inspect({"top": good_png()}, "A7")
    assert two[0].get_verdict("A7") == verdict


@pytest.mark.parametrize("gateway", [0, 1])
def test_a_whole_part_may_follow_some_of_its_views(two, open_stream, stages, gateway):
    stream = open_stream(two[0])
    stream.send("top", good_png(), "A7")
    eventually(stages.leftovers)

    verdict = two[gateway].inspect({"top": good_png(), "side": good_png(1)}, "A7")

    assert verdict.outcome == OUTCOME_OK
    assert stream.receive().verdict == verdict


def test_rivals_for_a_name_never_share_an_ok(two):
    def send(client, side, part_id):
        try:
            return client.inspect({"top": good_png(), "side": side}, part_id).outcome
        except Exception as error:
            return error.code()

    with ThreadPoolExecutor(2) as pool:
        for part_id in map(str, range(30)):
            told = set(pool.map(send, two, (good_png(1), bad_png()), [part_id] * 2))

            assert told - {OUTCOME_OK, OUTCOME_NOT_OK} == {StatusCode.ALREADY_EXISTS}
            assert two[0].get_verdict(part_id).outcome in told


def test_other_pixels_through_another_gateway_reject_the_part(two, open_stream, stages):
    first, second = map(open_stream, two)
    first.send("top", good_png(), "A7")
    eventually(stages.leftovers)
    second.send("top", good_png(1), "A7")

    assert first.receive().verdict.cause == CAUSE_CONFLICTING_VIEWS
    assert second.receive().refusal.code == ALREADY_EXISTS


def test_the_deadline_runs_from_the_first_view_at_any_gateway(
    stages, connect, open_stream, tmp_path
):
    trio = toy_recipe(tmp_path / "trio", views=("a", "b", "c"), deadline_ms=3000)
    first = open_stream(connect(stages.serve(trio)))
    second_client = connect(stages.start("gateway"))
    second = open_stream(second_client)

    first.send("a", bad_png(), "A7")
    eventually(stages.leftovers)
    second.send("b", good_png(), "A7")
    waited_for = second_client.get_verdict("A7")

    assert first.receive().verdict == second.receive().verdict == waited_for
    assert (waited_for.outcome, waited_for.cause) == (OUTCOME_NOT_DECIDABLE, CAUSE_MISSING_VIEW)
    assert [view.outcome for view in waited_for.views[:2]] == [OUTCOME_NOT_OK, OUTCOME_OK]
    assert (waited_for.disposition, waited_for.frames_not_kept) == ("scrap", [])


def test_a_watcher_sees_what_other_gateways_answer(two):
    watch = two[0].watch(only_new=True)

    verdict = two[1].inspect({"top": good_png(), "side": good_png()}, "A7")

    assert next(watch).verdict == verdict
    watch.cancel()


def test_without_an_aggregator_gateways_decide_on_what_the_queue_has(
    stages, connect, open_stream, hurried
):
    addresses = stages.serve(hurried), stages.start("gateway")
    stages.stop("aggregator")

    first, second = split(open_stream, map(connect, addresses), "A7", good_png(), bad_png())

    assert first == second
    assert (first.verdict.outcome, first.verdict.frames_not_kept) == (OUTCOME_NOT_OK, [])
