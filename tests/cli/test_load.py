"""`linewarden load`. Stalls are made on purpose, so no test counts on the machine being quick."""

import asyncio
import json
import time

import pytest

from linewarden.access.security import Security
from linewarden.contract.errors import InputError
from linewarden.contract.frames import as_frame
from linewarden.gateway import pacing
from linewarden.gateway.client import AsyncClient
from linewarden.gateway.pacing import Pace, run_lines
from support.access import Authority, grant
from support.in_process import run_here
from support.servers import gated_inspector, running
from support.toy import bad_png, good_png, toy_recipe


@pytest.fixture
def start(stack, tmp_path):
    return lambda *recipes, **more: stack.enter_context(running(recipes, tmp_path / "data", **more))


def folder_of(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def load(*arguments):
    return run_here("load", *arguments)


def send(address, pace, on_part=lambda: None, stop=None):
    async def run():
        async with AsyncClient(address, line="load-1") as client:
            parts = [{"top": as_frame(good_png())}]
            return await run_lines([client], parts, pace, stop or asyncio.Event(), on_part)

    return asyncio.run(run())


def test_parts_with_two_views_go_to_lines_of_their_own(start, connect, pair, tmp_path):
    files = {f"{part}/{view}.png": good_png() for part in "ab" for view in ("top", "side")}
    parts = folder_of(tmp_path / "parts", files | {"b/top.png": bad_png(), "c/top.png": bad_png()})
    address = start(pair)

    result = load(
        parts, "--server", address, "--lines", 3, "--rate", 20, "--seconds", 0.2, "--json"
    )

    report = json.loads(result.stdout)
    assert (result.exit_code, report["parts"], report["missed_deadlines"]) == (0, 12, 0)
    assert report["outcomes"] == {"OK": 6, "NOT_OK": 6}
    assert list(report["latency_ms"].values()) == sorted(report["latency_ms"].values())
    assert "1 parts lack a view" in result.stderr
    watch = connect(address).watch()
    verdicts = [next(watch).verdict for _ in range(12)]
    assert sorted(verdict.line for verdict in verdicts) == sorted(
        ["load-1", "load-2", "load-3"] * 4
    )
    assert {verdict.tags["load"] for verdict in verdicts} == {report["run"]}


def test_a_server_that_hangs_slows_no_sending_and_misses_every_deadline(start, tmp_path):
    inspector, gate = gated_inspector(toy_recipe(tmp_path / "recipe", deadline_ms=500))
    address, parts = start(inspector), folder_of(tmp_path / "parts", {"a.png": good_png()})

    with gate.shut():
        result = load(parts, "--server", address, "--rate", 50, "--seconds", 0.2)

    assert result.exit_code == 1
    assert "10 NOT_DECIDABLE" in result.stdout
    assert "10 missed the deadline of 500 ms" in result.stdout


def test_a_generator_that_stalls_says_so_and_counts_the_wait(start, recipe):
    stalls = iter([0.3])

    report = send(start(recipe), Pace(100, 0.1, 200), lambda: time.sleep(next(stalls, 0)))

    assert report.generator_behind
    assert report.outcomes == {"OK": 10}
    assert report.missed_deadlines == 10
    assert report.latency_ms["p50"] >= report.send_lag_ms["p50"] > 200


def test_parts_that_cannot_be_held_are_counted_as_missed(start, recipe, monkeypatch):
    monkeypatch.setattr(pacing, "MAX_CALLS", 0)

    report = send(start(recipe), Pace(100, 0.05, 30_000))

    assert (report.unsent, report.missed_deadlines, report.generator_behind) == (5, 5, True)


def test_errors_are_counted_and_a_run_can_be_cut_short(start, recipe, tmp_path):
    grant(tokens := tmp_path / "tokens", "mes", "inspect")
    address, stop = start(recipe, security=Security(tokens)), asyncio.Event()

    report = send(address, Pace(100, 3600, 30_000), stop.set, stop)

    assert (report.parts, report.missed_deadlines) == (1, 1)
    assert (report.errors, report.latency_ms) == ({"UNAUTHENTICATED": 1}, {})


def test_it_takes_a_token_and_certificates(start, recipe, tmp_path):
    authority, tokens = Authority(tmp_path / "authority"), tmp_path / "tokens"
    (secret := tmp_path / "secret").write_text(grant(tokens, "test", "inspect", lines=["load-1"]))
    security = Security(tokens, *authority.issue("gateway"), authority.certificate)
    cert, key = authority.issue("test")
    arguments = folder_of(tmp_path / "parts", {"a.png": good_png()}), "--seconds", 0.1
    arguments += "--server", start(recipe, security=security)
    tls = "--ca", authority.certificate, "--client-cert", cert, "--client-key", key

    assert load(*arguments, *tls, "--token-file", secret).exit_code == 0
    for options, reason in [
        ((), "give --ca"),
        (tls, "LINEWARDEN_TOKEN"),
        ((*tls, "--token-file", secret, "--line", "filler-2"), "not for line 'filler-2'"),
        ((*tls, "--token-file", secret, "--recipe", "other"), "has no recipe other"),
        (("--rate", "nan"), "above 0"),
    ]:
        with pytest.raises(InputError, match=reason):
            load(*arguments, *options)
