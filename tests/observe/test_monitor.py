"""Probes, and looking at components that hang, on a real HTTP server."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest

from linewarden.access.door import Door
from linewarden.access.http import serving_http
from linewarden.access.security import Security
from linewarden.contract.v1.status_pb2 import Health
from linewarden.gateway.chores import chores
from linewarden.observe import labels
from linewarden.observe import monitor as monitoring
from linewarden.observe.door import watch_door
from linewarden.observe.monitor import Monitor
from linewarden.observe.readings import reading
from linewarden.observe.routes import monitor_app
from support.access import Authority, grant
from support.monitoring import Scrape, get
from support.servers import on_own_loop
from support.waiting import eventually


@asynccontextmanager
async def monitored(monitor, door=None):
    door = door or Door()
    watch_door(monitor, door)
    app = monitor_app(monitor, door)
    async with monitor.watching(), serving_http(app, "127.0.0.1:0", door) as url:
        yield url, asyncio.get_running_loop()


def probes(url):
    return get(f"{url}/healthz").status_code, get(f"{url}/readyz").status_code


def status_of(monitor):
    components = asyncio.run(monitor.status()).components
    return {each.name: (Health.Name(each.health), each.reason) for each in components}


def test_a_stalled_loop_is_not_alive_and_its_metrics_are_still_served(monkeypatch):
    monitor, freed = Monitor(), threading.Event()
    with on_own_loop(monitored(monitor)) as (url, loop), monitor.in_service():
        assert probes(url) == (200, 200)
        monkeypatch.setattr(monitoring, "STALLED_S", 0.6)
        loop.call_soon_threadsafe(freed.wait)
        try:
            eventually(lambda: probes(url) == (503, 503))
            assert Scrape(url).values("component_up") == [0]
        finally:
            freed.set()
        eventually(lambda: probes(url) == (200, 200))
        scrape = Scrape(url)
        prompt = scrape.total("loop_lag_seconds_bucket", le="0.25")
        assert prompt < scrape.total("loop_lag_seconds_count")


def test_a_server_whose_background_task_died_is_not_alive():
    async def crash():
        raise ValueError("a bug")

    async def run_chore():
        async with chores(crash()):
            await asyncio.sleep(0.01)

    with on_own_loop(monitored(Monitor())) as (url, loop):
        assert probes(url) == (200, 503)
        asyncio.run_coroutine_threadsafe(run_chore(), loop).result()
        assert probes(url) == (503, 503)


def test_a_component_that_hangs_or_crashes_hides_no_other_and_is_not_asked_twice(monkeypatch):
    monkeypatch.setattr(monitoring, "PATIENCE_S", 0.3)
    monkeypatch.setattr(monitoring, "FRESH_S", 0)
    monitor, asked = Monitor(), []

    async def hang():
        asked.append(None)
        await asyncio.Event().wait()

    async def crash():
        raise KeyError("a bug in \udcff")

    async def fail_with_it():
        return reading("", ["it waits"], needs=("queue",))

    monitor.check("queue-1", hang)
    monitor.check("stage", hang, seen_through="queue")
    monitor.check("odd", crash)
    monitor.check("needy", fail_with_it)
    with on_own_loop(monitored(monitor)):
        status_of(monitor)
        status = status_of(monitor)
    assert {name: health.removeprefix("HEALTH_") for name, (health, _) in status.items()} == {
        "queue-1": "UNWELL",
        "stage": "UNKNOWN",
        "odd": "UNWELL",
        "needy": "HINDERED",
        "access": "WELL",
    }
    assert len(asked) == 2


def test_metrics_need_a_read_token_for_every_line_and_probes_need_none(tmp_path):
    tokens = tmp_path / "tokens.yaml"
    reader = grant(tokens, "prometheus", "read")
    others = grant(tokens, "mes", "inspect"), grant(tokens, "one", "read", lines=["filler"])
    with on_own_loop(monitored(Monitor(), Door(Security(tokens)))) as (url, _):
        refusals = [get(f"{url}/metrics", token) for token in (None, "wrong", *others)]
        assert [each.status_code for each in refusals] == [401, 401, 403, 403]
        assert not any("linewarden_" in each.text for each in refusals)
        assert Scrape(url, reader).values("denials_total") == [2, 2]
        assert (probes(url), get(f"{url}/healthz").content) == ((200, 503), b"")


def test_a_certificate_near_its_end_and_a_broken_tokens_file_are_told(tmp_path, monkeypatch):
    tokens = tmp_path / "tokens.yaml"
    secret = grant(tokens, "prometheus", "read")
    monitor, files = Monitor(), Authority(tmp_path / "ca").issue("gateway")
    with Door(Security(tokens, *files)) as door, on_own_loop(monitored(monitor, door)) as (url, _):
        expiry = Scrape(url, secret).total("certificate_expiry_timestamp_seconds")
        assert expiry == pytest.approx(files[0].stat().st_mtime + 86_400, abs=60)
        tokens.write_text("tokens: [")
        eventually(lambda: "tokens.yaml" in status_of(monitor)["access"][1])
        assert Scrape(url, secret).total("component_up", component="access") == 0


def test_an_idle_line_gives_its_label_to_a_new_one(monkeypatch):
    monkeypatch.setattr(labels, "MAX_LINES", 2)
    forgotten = []
    lines = labels.LineLabels(forgotten.append)
    assert [lines.of(line) for line in "abca"] == ["a", "b", "(other)", "a"]
    monkeypatch.setattr(labels, "IDLE_S", 0)
    assert (lines.of("c"), forgotten) == ("c", ["b"])
