"""Lines spread over several Redis servers."""

from collections import Counter
from itertools import count

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import (
    CAUSE_DEADLINE_MISSED,
    CAUSE_NO_WORKER,
    OUTCOME_NOT_OK,
    OUTCOME_OK,
)
from linewarden.gateway.admin import RecipeAdmin
from linewarden.plant.queues import drawn_queue
from linewarden.plant.settings import Settings
from support.real import run_queue
from support.toy import bad_png, good_png
from support.waiting import eventually

REST = {"ledger_url": "redis://l", "s3_url": "s", "s3_access_key": "a", "s3_secret_key": "s"}


@pytest.fixture
def queues(real_queue, tmp_path_factory):
    with run_queue(tmp_path_factory.mktemp("second")) as second:
        yield real_queue, second


@pytest.fixture
def spread(queues, stages):
    """Starts a plant with the line "first" on one queue, and "second" on the other."""
    urls = SecretStr(" ".join(queue.url for queue in queues))
    pinned = {"first": 0, "second": 1}
    return lambda recipe: stages.serve(recipe, queue_url=urls, queue_lines=pinned)


def views_taken(queue):
    with redis.Redis.from_url(queue.url) as server:
        return server.info("commandstats").get("cmdstat_set", {"calls": 0})["calls"]


def test_each_line_goes_through_its_own_queue(spread, queues, connect, recipe):
    address, lines = spread(recipe), [f"line-{number}" for number in range(8)]
    homes = {"first": 0, "second": 1} | {line: drawn_queue(line, 2) for line in lines}

    for line, home in homes.items():
        client, before = connect(address, line=line), [views_taken(queue) for queue in queues]
        assert client.inspect(good_png(), "A7").outcome == OUTCOME_OK
        reject = client.inspect(bad_png(), "A8")
        assert (reject.outcome, reject.frames_not_kept) == (OUTCOME_NOT_OK, [])
        taken = [views_taken(queue) - then for queue, then in zip(queues, before, strict=True)]
        assert (taken[home], taken[1 - home]) == (2, 0)


def test_a_parts_views_meet_through_different_gateways(spread, stages, connect, open_stream, pair):
    addresses = spread(pair), stages.start("gateway")
    top, side = (open_stream(connect(address, line="second")) for address in addresses)

    top.send("top", good_png(), "A7")
    side.send("side", good_png(), "A7")

    assert top.receive().verdict.outcome == side.receive().verdict.outcome == OUTCOME_OK


def test_a_queue_that_fails_stops_only_its_own_lines(spread, queues, connect, hurried):
    address, ids = spread(hurried), map(str, count())
    first, second = connect(address, line="first"), connect(address, line="second")

    def inspect(client):
        return client.inspect({"top": good_png(), "side": good_png()}, next(ids))

    with queues[0].down():
        assert inspect(first).cause == CAUSE_NO_WORKER
        assert inspect(second).outcome == OUTCOME_OK
        with RecipeAdmin(address) as admin:
            admin.activate(hurried.version, line="second")
    eventually(lambda: inspect(first).outcome == OUTCOME_OK)
    with queues[1].frozen():
        assert inspect(second).cause == CAUSE_DEADLINE_MISSED
        assert inspect(first).outcome == OUTCOME_OK
    eventually(lambda: inspect(second).outcome == OUTCOME_OK)


@given(st.text(), st.integers(1, 12))
def test_a_new_queue_moves_only_the_lines_that_it_takes(line, queues):
    assert drawn_queue(line, queues + 1) in (drawn_queue(line, queues), queues)


def test_many_lines_spread_evenly():
    shares = Counter(drawn_queue(f"filler-{number}", 4) for number in range(2000))

    assert sorted(shares) == [0, 1, 2, 3]
    assert all(440 < share < 560 for share in shares.values())


def test_pinned_lines_reach_another_process(monkeypatch):
    settings = Settings.read(queue_url="redis://a\n redis://b", queue_lines={"填 2": 1}, **REST)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)

    assert Settings.read() == settings
    assert settings.queue_urls == ["redis://a", "redis://b"]


@pytest.mark.parametrize(
    ("urls", "lines", "message"),
    [
        ("redis://:secret@a,redis://b", "{}", "QUEUE_URL.*spaces between"),
        ("redis://:secret@a redis://:secret@a", "{}", "QUEUE_URL.*different"),
        ("redis://a redis://:secret/7@b:6379", "{}", "QUEUE_URL.*percent-encoded"),
        ("redis://:secret#7@a", "{}", "QUEUE_URL.*percent-encoded"),
        ("redis://a redis://b", '{"filler": 2}', "QUEUE_LINES.*'filler' is on queue 2.*0 to 1"),
        ("redis://a redis://b", "filler=1", "QUEUE_LINES"),
    ],
)
def test_wrong_queues_are_refused_by_name(monkeypatch, urls, lines, message):
    monkeypatch.setenv("LINEWARDEN_QUEUE_URL", urls)
    monkeypatch.setenv("LINEWARDEN_QUEUE_LINES", lines)

    with pytest.raises(InputError, match=message) as refusal:
        Settings.read(**REST)
    assert "secret" not in str(refusal.value)
