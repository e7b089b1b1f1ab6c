"""Long-lived clients spread over gateways, and lose no part as they move."""

import asyncio
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil
import pytest
from grpc import StatusCode

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.client import AsyncClient
from support.servers import PATIENCE_S, eventually, query, refused, running
from support.toy import good_png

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


@pytest.mark.parametrize("kind", ["threads", "asyncio"])
def test_parts_split_over_two_legs_are_answered_once(start, connect, pair, kind):
    address = start(pair)
    client, ids = connect(address), [str(number) for number in range(8)]
    views = [client.view(view, FRAME, part_id) for view in ("top", "side") for part_id in ids]

    async def on_asyncio():
        async with AsyncClient(address) as client:
            return [answer async for answer in client.inspect_views(views, renew_s=0)]

    sent = (
        asyncio.run(on_asyncio()) if kind == "asyncio" else client.inspect_views(views, renew_s=0)
    )

    assert sorted((a.verdict.part_id, a.verdict.outcome) for a in sent) == [
        (part_id, OUTCOME_OK) for part_id in ids
    ]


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
    leaving = running([pair], tmp_path / "leaving")
    address, frames, ids = leaving.__enter__(), {"top": FRAME, "side": FRAME}, map(str, count())
    staying = start(pair)
    client, direct = connect(f"ipv4:{address},{staying}"), connect(address)
    eventually(lambda: client.recipes() and connections_to(staying))
    holding = open_stream(direct)
    holding.send("top", FRAME, "held")  # keeps it draining
    holding.flush()

    with ThreadPoolExecutor(1) as pool:
        left = pool.submit(leaving.__exit__, None, None, None)
        try:
            with refused(StatusCode.UNAVAILABLE, "stopping"):
                eventually(lambda: direct.inspect({}, next(ids)) is None)
            outcomes = [client.inspect(frames, next(ids)).outcome for _ in range(6)]
        finally:
            holding.send("side", FRAME, "held")
        while not left.done():
            outcomes.append(client.inspect(frames, next(ids)).outcome)

    assert set(outcomes) == {OUTCOME_OK}
