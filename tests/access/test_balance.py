"""Long-lived clients spread over gateways, and lose no part as they move."""

import asyncio
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from queue import SimpleQueue

import psutil
import pytest
from grpc import RpcError, StatusCode

from linewarden.contract.v1.verdict_pb2 import CAUSE_CONFLICTING_VIEWS, OUTCOME_OK
from linewarden.gateway import channel, relay
from linewarden.gateway.client import AsyncClient
from linewarden.gateway.server import serving
from support.servers import (
    PATIENCE_S,
    gated_inspector,
    query,
    refused,
    running,
    serve_process,
)
from support.toy import bad_png, good_png
from support.waiting import eventually

FRAME = good_png()


def connections_to(address):
    """The ports that they come from."""
    port, connections = int(address.rpartition(":")[2]), psutil.Process().net_connections()
    return {each.laddr.port for each in connections if each.raddr and each.raddr.port == port}


def views_until_third_connection(client, address, sent):
    seen, end = set(), time.monotonic() + PATIENCE_S
    while len(seen) < 3:
        assert time.monotonic() < end, "the stream never moved"
        sent.append(str(len(sent)))
        for view in "top", "side":
            yield client.view(view, FRAME, sent[-1])
            time.sleep(0.01)
        seen |= connections_to(address)


def test_calls_lose_nothing_as_connections_age(start, connect, recipe):
    address = start(recipe, max_connection_s=0.2)
    client, ids, seen = connect(address), count(), set()

    def sent_on_three_connections():
        verdicts = pool.map(lambda _: client.inspect(FRAME, str(next(ids))), range(8))
        assert [verdict.outcome for verdict in verdicts] == [OUTCOME_OK] * 8
        seen.update(connections_to(address))
        return len(seen) >= 3

    with ThreadPoolExecutor(4) as pool:
        eventually(sent_on_three_connections)


def test_a_stream_moves_to_new_connections_and_answers_each_part_once(start, connect, pair):
    address, sent = start(pair, max_connection_s=0.2), []
    client = connect(address)

    answers = client.inspect_views(
        views_until_third_connection(client, address, sent), renew_s=0.05
    )

    heard = Counter((answer.verdict.part_id, answer.verdict.outcome) for answer in answers)
    assert heard == {(part_id, OUTCOME_OK): 1 for part_id in sent}


def split_parts(client):
    return [client.view(view, FRAME, part_id) for view in ("top", "side") for part_id in "abcdefgh"]


def assert_each_answered_once(answers):
    heard = sorted((answer.verdict.part_id, answer.verdict.outcome) for answer in answers)
    assert heard == [(part_id, OUTCOME_OK) for part_id in "abcdefgh"]


def test_parts_split_over_two_legs_are_answered_once(start, connect, pair):
    client = connect(start(pair))

    assert_each_answered_once(client.inspect_views(split_parts(client), renew_s=0))


def test_so_they_are_on_asyncio(pair, tmp_path):
    async def send():
        async with serving([pair], tmp_path) as address, AsyncClient(address) as client:
            return [a async for a in client.inspect_views(split_parts(client), renew_s=0)]

    assert_each_answered_once(asyncio.run(send()))


def test_a_refusal_on_one_leg_does_not_hide_the_verdict_on_another(start, connect, pair):
    client = connect(start(pair))
    views = [client.view("top", frame, "A7") for frame in (FRAME, bad_png())]

    answers = client.inspect_views(views, renew_s=0)

    heard = sorted((answer.refusal.code, answer.verdict.cause) for answer in answers)
    assert heard == [(0, CAUSE_CONFLICTING_VIEWS), (StatusCode.ALREADY_EXISTS.value[0], 0)]


def test_a_leg_that_cannot_begin_costs_no_answer_of_the_one_before(connect, recipe, tmp_path):
    (inspector, gate), views = gated_inspector(recipe), SimpleQueue()
    leaving = running([inspector], tmp_path, max_connection_s=300)
    client = connect(leaving.__enter__())
    answers = client.inspect_views(iter(views.get, None), renew_s=0)

    with ThreadPoolExecutor(1) as pool, gate.shut():
        views.put(client.view("", FRAME, "in flight"))
        eventually(lambda: gate.passes)
        pool.submit(leaving.__exit__, None, None, None)
        eventually(lambda: not answers_calls(client))
        views.put(client.view("", FRAME, "too late"))
        views.put(None)
        time.sleep(0.2)  # for its leg to fail first

    assert next(answers).verdict.outcome == OUTCOME_OK
    with refused(StatusCode.UNAVAILABLE):
        next(answers)


def answers_calls(client):
    with suppress(RpcError):
        return bool(client.recipes())
    return False


def test_answers_that_are_not_read_do_not_pile_up(start, connect, recipe, monkeypatch):
    monkeypatch.setattr(relay, "MAX_STREAM_ANSWERS", 5)
    client = connect(start(recipe))

    answers = client.inspect_views(client.view("", FRAME, str(n)) for n in range(20))

    eventually(lambda: len(list(zip(range(20), client.watch(), strict=False))) == 20)
    assert answers._heard.qsize() <= 5
    assert len({answer.verdict.part_id for answer in answers}) == 20


@pytest.mark.slow
def test_a_gateway_that_falls_silent_is_left_out_and_one_that_is_idle_is_not(
    start, connect, open_stream, recipe, tmp_path, monkeypatch
):
    brisk = {"grpc.keepalive_time_ms": 1000, "grpc.http2.ping_timeout_ms": 3000}
    options = [(name, brisk.get(name, value)) for name, value in channel._OPTIONS]
    monkeypatch.setattr(channel, "_OPTIONS", options)
    staying = start(recipe)
    idle = open_stream(connect(staying))
    with serve_process(recipe, tmp_path / "silent") as (process, address):
        client = connect(f"ipv4:{address},{staying}", timeout=0.5)
        eventually(lambda: answers_calls(client) and connections_to(address))

        def all_answered():
            return all(answers_calls(client) for _ in range(4))

        eventually(all_answered)
        process.send_signal(signal.SIGSTOP)
        assert not all_answered()
        eventually(all_answered)

    idle.send("", FRAME, "A7")
    assert idle.receive().verdict.outcome == OUTCOME_OK


def test_a_stream_that_never_moves_is_never_cut(start, connect, open_stream, pair):
    address = start(pair, max_connection_s=0.1)
    client = connect(address)
    stream = open_stream(client)
    stream.send("top", FRAME, "A7")
    stream.flush()

    eventually(lambda: client.recipes() and len(connections_to(address)) > 1)
    stream.send("side", FRAME, "A7")

    assert stream.receive().verdict.outcome == OUTCOME_OK


def test_calls_and_streams_spread_over_the_addresses_of_a_name(start, connect, recipe, tmp_path):
    """Each server has its own ledger, which shows who took a part."""
    addresses, ids = [start(recipe), start(recipe)], map(str, count())
    client = connect(f"ipv4:{','.join(addresses)}")

    def both_took_both():
        views = [client.view("", FRAME, f"view {next(ids)}") for _ in range(2)]
        assert len(list(client.inspect_views(views, renew_s=0))) == 2
        for _ in range(2):
            client.inspect(FRAME, f"call {next(ids)}")
        kinds = "SELECT DISTINCT substr(part_id, 1, 4) FROM verdicts"
        return all(len(query(tmp_path / f"data-{n}", kinds)) == 2 for n in range(2))

    eventually(both_took_both)


def test_a_gateway_that_stops_costs_its_callers_nothing(
    start, connect, open_stream, pair, tmp_path
):
    leaving = running([pair], tmp_path / "leaving", max_connection_s=300)
    address, staying, ids = leaving.__enter__(), start(pair), map(str, count())
    client, direct = connect(f"ipv4:{address},{staying}"), connect(address)
    eventually(lambda: client.recipes() and connections_to(staying))
    holding = open_stream(direct)
    holding.send("top", FRAME, "held")  # keeps it draining
    holding.flush()

    def outcome(_):
        return client.inspect({"top": FRAME, "side": FRAME}, next(ids)).outcome

    with ThreadPoolExecutor(5) as pool:
        before = pool.map(outcome, range(4))
        left = pool.submit(leaving.__exit__, None, None, None)
        try:
            with refused(StatusCode.UNAVAILABLE):
                eventually(lambda: direct.recipes() is None)
            outcomes = [*before, *pool.map(outcome, range(20))]
        finally:
            holding.send("side", FRAME, "held")
        (answer,) = holding.finish()
        left.result()

    assert {*outcomes, answer.verdict.outcome} == {OUTCOME_OK}
