"""Following the record."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from grpc import StatusCode

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.client import Client
from support.servers import refused, running
from support.toy import good_png


def ids(watched, count):
    return [message.verdict.part_id for message in islice(watched, count)]


def test_a_watcher_chooses_its_line_and_its_start(start, connect, recipe):
    address = start(recipe)
    everyone, one, two = (connect(address, line=line) for line in ("", "1", "2"))
    one.inspect(good_png(), "old")
    all_lines, line_one, new = everyone.watch(), one.watch(), everyone.watch(only_new=True)
    two.inspect(good_png(), "a")
    one.inspect(good_png(), "b")

    assert ids(all_lines, 3) == ["old", "a", "b"]
    assert ids(line_one, 2) == ["old", "b"]
    assert ids(new, 2) == ["a", "b"]


def test_resuming_under_load_and_across_restarts_leaves_no_gap_or_repeat(recipe, folder):
    told, seen, cursor, png = [], [], "", good_png()
    for run, reads in enumerate([[7] * 10, [1, 150, 79]]):
        with running([recipe], folder) as address, Client(address) as client:
            with ThreadPoolExecutor(8) as pool:
                calls = [pool.submit(client.inspect, png, f"{run}/{n}") for n in range(150)]
                for count in reads:
                    for message in islice(client.watch(cursor), count):
                        seen.append(message.verdict)
                        cursor = message.cursor
            told += [call.result() for call in calls]

    assert len(seen) == len(told)
    assert {verdict.part_id: verdict for verdict in seen} == {v.part_id: v for v in told}


def test_a_cursor_from_elsewhere_is_refused(recipe, client, tmp_path):
    with running([recipe], tmp_path / "other") as address, Client(address) as other:
        other.inspect(good_png(), "A7")
        foreign = next(other.watch()).cursor
    client.inspect(good_png(), "A7")

    for cursor in (foreign, "nonsense"):
        with refused(StatusCode.OUT_OF_RANGE):
            next(client.watch(cursor))


def test_a_watcher_that_reads_nothing_holds_up_nobody(start, connect, recipe):
    address = start(recipe)
    client, idle = connect(address), connect(address).watch()
    tags = {str(n): "x" * 1024 for n in range(64)}  # 20 MB in all, past any flow-control window
    views = (client.view("", good_png(), str(n), tags=tags) for n in range(300))

    outcomes = [answer.verdict.outcome for answer in client.inspect_views(views)]

    assert outcomes == [OUTCOME_OK] * 300
    assert ids(client.watch(), 300) == ids(idle, 300)


def test_a_watcher_is_told_when_the_server_stops(recipe, folder, connect):
    with running([recipe], folder) as address:
        watched = connect(address).watch()

    with refused(StatusCode.UNAVAILABLE):
        next(watched)
