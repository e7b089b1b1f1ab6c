"""A plant of real processes with two queues: a part is traced through it, and each is stopped."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from linewarden.contract.v1.status_pb2 import HEALTH_UNKNOWN, HEALTH_WELL
from linewarden.contract.v1.verdict_pb2 import CAUSE_NO_WORKER, OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.admin import RecipeAdmin
from linewarden.gateway.client import Client
from linewarden.plant import console, gateway
from linewarden.plant.member import open_bucket
from linewarden.plant.replica import STAGES
from linewarden.plant.settings import Settings
from support import real
from support.monitoring import (
    CALLER_ID,
    TRACE_ID,
    Scrape,
    collecting,
    components,
    get,
    inspect_traced,
    once_status,
    running_replica,
)
from support.servers import on_own_loop
from support.toy import bad_png, good_png
from support.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plant(tmp_path_factory, recipe):
    """Each test leaves it well."""
    folder = tmp_path_factory.mktemp("plant")
    with ExitStack() as stack:
        start = stack.enter_context
        queues = [start(real.run_queue(folder / f"queue-{number}")) for number in range(2)]
        ledger, minio = start(real.run_ledger(folder / "l")), start(real.run_minio(folder / "m"))
        triton, collector = start(real.run_triton(folder / "t")), start(collecting())
        settings = Settings(
            queue_url=" ".join(queue.url for queue in queues),
            queue_lines={"filler": 1},
            ledger_url=ledger.url,
            s3_url=minio.url,
            s3_access_key=real.ACCESS_KEY,
            s3_secret_key=real.SECRET,
            triton_address=triton.url,
            folder=folder / "services",
            spool=folder / "spool",
            listen=f"127.0.0.1:{real.free_port()}",
            monitor=f"127.0.0.1:{real.free_port()}",
        )
        services = {}

        def start_services(*names):
            for name in names:
                services[name] = start(
                    subprocess.Popen(
                        [sys.executable, "-m", "linewarden", "service", name],
                        env=settings.environment() | collector.environment,
                        stdout=subprocess.PIPE,
                        stderr=start((folder / f"{name}.log").open("ab")),
                    )
                )
                stack.callback(services[name].kill)
            for name in names:
                assert services[name].stdout.readline(), (folder / f"{name}.log").read_text()

        start_services("gateway", *STAGES)
        address, url = settings.listen, f"http://{settings.monitor}"
        once_status(address, hindered=[])  # with no recipe yet
        with RecipeAdmin(address) as admin:
            admin.activate(admin.push(recipe.folder))
        yield SimpleNamespace(**locals())


@pytest.fixture
def mended_afterwards(plant):
    """For a test that ends the queues, Triton, the aggregator and the archiver."""
    yield
    for server in (*plant.queues, plant.triton):
        server.restart()
    plant.start_services("aggregator", "archiver")

    def ailing():
        found = components(plant.address)
        return {name for name, each in found.items() if each.health != HEALTH_WELL}

    eventually(lambda: ailing() <= {"verdicts"})
    with Client(plant.address) as client:
        for number in range(20):  # which outweigh the part that got no worker
            assert client.inspect(good_png(), f"mended {number}").outcome == OUTCOME_OK
    once_status(plant.address, hindered=[])


@pytest.fixture
def another(plant, tmp_path):
    """A second gateway, yet to be entered, and the URL of its probes."""
    own = {"folder": tmp_path, "listen": "127.0.0.1:0", "monitor": f"127.0.0.1:{real.free_port()}"}
    server = gateway.serving(plant.settings.model_copy(update=own))
    return on_own_loop(server), f"http://{own['monitor']}"


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", int(url.rpartition(":")[2]))) == 0


def test_a_trace_follows_a_part_from_its_caller_through_every_stage(plant):
    assert inspect_traced(plant.address, bad_png(), "A7").outcome == OUTCOME_NOT_OK
    names = "inspect", "queue", "preprocess", "decode", "checks", "aggregate", "archive"
    spans = plant.collector.trace(TRACE_ID, *names)
    ids = {span.id: name for name, span in spans.items()} | {CALLER_ID: "caller"}
    assert {name: (span.service, ids[span.parent]) for name, span in spans.items()} == {
        "inspect": ("linewarden-gateway", "caller"),
        "queue": ("linewarden-preprocess", "inspect"),
        "preprocess": ("linewarden-preprocess", "inspect"),
        "decode": ("linewarden-preprocess", "preprocess"),
        "checks": ("linewarden-preprocess", "preprocess"),
        "aggregate": ("linewarden-aggregator", "inspect"),
        "archive": ("linewarden-archiver", "inspect"),
    }
    for name in ("inspect", "preprocess", "aggregate", "archive"):
        assert spans[name].attributes["linewarden.part_id"] == "A7"
    in_order = "queue", "decode", "checks", "aggregate"
    assert sorted(in_order, key=lambda name: spans[name].start_ns) == list(in_order)

    log = map(json.loads, (plant.folder / "gateway.log").read_text().splitlines())
    assert ("A7", TRACE_ID) in [(each.get("part_id"), each.get("trace_id")) for each in log]
    scrape = Scrape(plant.url)
    assert scrape.total("verdicts_total", line="filler", outcome="NOT_OK") == 1
    assert scrape.values("replicas", state="ready") == [1, 1, 1]


def test_a_part_whose_views_go_to_two_gateways_is_counted_once(
    plant, pair, another, stack, connect, open_stream
):
    server, url = another
    addresses = plant.address, stack.enter_context(server)
    with RecipeAdmin(plant.address) as admin:
        admin.activate(admin.push(pair.folder), line="split")
    streams = [open_stream(connect(address, line="split")) for address in addresses]
    for stream, view in zip(streams, ("top", "side"), strict=True):
        stream.send(view, good_png(), "A8")
    assert [stream.receive().verdict.outcome for stream in streams] == [OUTCOME_OK] * 2
    for metric in ("verdicts_total", "repeats_total"):
        assert sum(Scrape(each).total(metric, line="split") for each in (plant.url, url)) == 1


def test_a_queue_that_is_frozen_is_named_and_hides_nothing(plant):
    with plant.queues[1].frozen():
        status = once_status(plant.address, unwell=["queue-1"], saying="no answer")
        assert not any(each.health == HEALTH_UNKNOWN for each in status.values())
    once_status(plant.address, hindered=[])


def test_a_ledger_that_is_down_is_the_cause_and_a_new_gateway_waits_for_it(plant, another):
    server, new = another
    with ExitStack() as stack, ThreadPoolExecutor(1) as thread, plant.ledger.down():
        started = thread.submit(stack.enter_context, server)
        once_status(plant.address, unwell=["ledger"], saying="the ledger", hindered=STAGES)
        eventually(lambda: is_listening(new))
        probes = (f"{url}/{path}" for url in (plant.url, new) for path in ("healthz", "readyz"))
        assert [get(probe).status_code for probe in probes] == [200, 200, 200, 503]
    assert started.result()
    once_status(plant.address, hindered=[])


def test_a_new_console_is_alive_while_it_waits_for_the_ledger_and_then_follows_it(plant, tmp_path):
    own = {"folder": tmp_path, "console": f"127.0.0.1:{real.free_port()}"}
    server = on_own_loop(console.serving(plant.settings.model_copy(update=own)))
    url = f"http://{own['console']}"
    with ExitStack() as stack, Client(plant.address) as client:
        client.inspect(bad_png(), "seen late")
        with ThreadPoolExecutor(1) as thread, plant.ledger.down():
            started = thread.submit(stack.enter_context, server)
            eventually(lambda: is_listening(url))
            assert [get(f"{url}/{p}").status_code for p in ("healthz", "readyz")] == [200, 503]
        assert get(f"{started.result()}/readyz").status_code == 200
        eventually(lambda: "seen late" in get(f"{url}/api/parts").text)
    once_status(plant.address, hindered=[])


def test_a_bucket_that_is_down_is_the_cause_and_the_spool_is_measured(plant):
    with plant.minio.down(), Client(plant.address) as client:
        client.inspect(bad_png(), "spooled")
        once_status(plant.address, unwell=["bucket"], saying=plant.minio.url, hindered=["archiver"])
        eventually(lambda: Scrape(plant.url).total("spool_ratio") > 0)
    once_status(plant.address, hindered=[])


def test_a_replica_that_cannot_run_an_active_recipe_is_named(plant, recipe, tmp_path):
    bucket = open_bucket(plant.settings)
    key = f"recipes/v1/{recipe.version}/models/toy/1/model.onnx"
    model = bucket.get(key)
    bucket.put(key, b"altered")
    with running_replica("aggregator", plant.settings.model_copy(update={"folder": tmp_path})):
        once_status(plant.address, unwell=["recipes"], saying=f"cannot run toy {recipe.version}")
    bucket.put(key, model)
    once_status(plant.address, hindered=[])


@pytest.mark.usefixtures("mended_afterwards")
def test_triton_the_stages_and_the_queues_are_each_named_as_they_stop(plant):
    address = plant.address
    with Client(address) as client:
        assert client.inspect(good_png(), "before").outcome == OUTCOME_OK
        plant.services["aggregator"].kill()  # which takes a while to show
        plant.triton.kill()
        plant.services["archiver"].terminate()
        status = once_status(address, unwell=STAGES)
        assert "reaching Triton fails" in status["preprocess"].reason
        assert f"process {plant.services['preprocess'].pid}" in status["preprocess"].reason
        assert "no replica is running" in status["aggregator"].reason
        assert "no replica is running" in status["archiver"].reason

        for queue in plant.queues:
            queue.kill()
        assert client.inspect(good_png(), "after").cause == CAUSE_NO_WORKER
        status = once_status(address, unwell=["queue-0", "queue-1"], hindered=["verdicts"])
    assert [name for name, each in status.items() if each.health == HEALTH_UNKNOWN] == [
        *STAGES,
        "recipes",
    ]
    assert get(f"{plant.url}/readyz").status_code == 200
