"""A whole part in one call, and the calls that look things up."""

import asyncio
import hashlib
import subprocess
import sys

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.contract.v1.frame_pb2 import Frame, RawPixels
from linewarden.gateway.client import AsyncClient
from linewarden.gateway.listener import SERVICE_NAME
from linewarden.gateway.server import serving
from support.servers import archived, refused
from support.toy import HEIGHT, THRESHOLD, WIDTH, bad_image, bad_png, good_image, good_png


def test_a_good_part_passes_and_is_on_record(client, recipe):
    verdict = client.inspect(good_png(), "A7", tags={"lot": "12"})

    assert verdict.outcome == v.OUTCOME_OK
    assert (verdict.line, verdict.part_id, verdict.attempt) == ("default", "A7", 0)
    assert (verdict.recipe_version, verdict.tags) == (recipe.version, {"lot": "12"})
    assert not (verdict.provisional or verdict.archive_location)
    (view,) = verdict.views
    assert view.frame.sha256 == hashlib.sha256(good_png()).hexdigest()
    assert min(view.timings.queue_ms, view.timings.checks_ms, verdict.elapsed_ms) > 0
    assert client.get_verdict("A7") == verdict


@pytest.mark.parametrize("frame", [bad_png(), bad_image()], ids=["file", "raw"])
def test_a_bad_part_is_archived_as_it_was_sent(client, folder, frame):
    verdict = client.inspect(frame, "A7")

    assert (verdict.outcome, verdict.disposition) == (v.OUTCOME_NOT_OK, "scrap")
    assert verdict.views[0].checks[0].findings
    assert archived(folder, verdict) == (verdict, {"top": as_frame(frame)})


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (b"", v.CAUSE_UNREADABLE_FRAME),
        (good_png()[:500], v.CAUSE_UNREADABLE_FRAME),
        (
            Frame(raw=RawPixels(format=99, width=2, height=2, data=b"abcd")),
            v.CAUSE_UNREADABLE_FRAME,
        ),
        (Frame(raw=RawPixels()), v.CAUSE_UNREADABLE_FRAME),
        (np.zeros((HEIGHT, WIDTH), np.uint8), v.CAUSE_BLANK_FRAME),
        (np.tile(good_image(), (30, 30)), v.CAUSE_WRONG_FRAME),  # past gRPC's usual 4 MB, too
    ],
    ids=["empty", "truncated", "unknown format", "no pixels", "black", "large"],
)
def test_a_bad_frame_is_a_reject_and_is_kept(client, folder, frame, cause):
    verdict = client.inspect(frame, "A7")

    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, cause)
    assert archived(folder, verdict) == (verdict, {"top": as_frame(frame)})


@pytest.mark.parametrize("frames", [{}, {"top": good_png()}], ids=["none", "one"])
def test_a_missing_view_is_not_waited_for(start, connect, pair, frames):
    verdict = connect(start(pair), timeout=15).inspect(frames, "A7")

    assert (verdict.outcome, verdict.cause) == (v.OUTCOME_NOT_DECIDABLE, v.CAUSE_MISSING_VIEW)


def test_malformed_requests_are_refused_by_name(start, connect, recipe, pair):
    address, png = start(recipe, pair), good_png()
    toy = connect(address, recipe="toy")
    many_tags = {str(n): "" for n in range(65)}
    for reason, call in {
        "part_id is required": lambda: toy.inspect(png, ""),
        "part_id is past": lambda: toy.inspect(png, "零" * 1366),
        "line is past": lambda: connect(address, line="x" * 81).inspect(png, "A"),
        "recipe is required": lambda: connect(address).inspect(png, "A"),
        "has no view": lambda: toy.inspect({"零" * 10**5: png}, "A"),
        "given twice": lambda: toy.inspect({"top": png, "": png}, "A"),
        "each view named": lambda: connect(address, recipe="pair").inspect(png, "A"),
        "65 tags": lambda: toy.inspect(png, "A", tags=many_tags),
        "key is past": lambda: toy.inspect(png, "A", tags={"k" * 129: ""}),
        "'lot' is past": lambda: toy.inspect(png, "A", tags={"lot": "v" * 1025}),
    }.items():
        with refused(StatusCode.INVALID_ARGUMENT, reason):
            call()
    with refused(StatusCode.NOT_FOUND, "this server has toy, pair"):
        connect(address, recipe="零" * 10**5).inspect(png, "A")
    with refused(StatusCode.NOT_FOUND):
        toy.get_verdict("A")


def test_odd_ids_stay_text(start, connect, recipe, folder):
    client = connect(start(recipe), line="../" + "线" * 25)
    ids = ["../../x", "a", "A", "a\0b", "a\0c", "'; DROP TABLE verdicts; --", "零" * 1365]

    verdicts = [client.inspect(bad_png(n), part_id) for n, part_id in enumerate(ids)]

    assert [client.get_verdict(part_id) for part_id in ids] == verdicts
    for n, verdict in enumerate(verdicts):
        assert archived(folder, verdict) == (verdict, {"top": as_frame(bad_png(n))})


def test_a_lookup_gives_the_highest_attempt_of_that_line(start, connect, recipe):
    address = start(recipe)
    one, two = connect(address, line="1"), connect(address, line="2")
    reworked = one.inspect(good_png(), "A7", attempt=2**32 - 1)
    first = one.inspect(bad_png(), "A7")

    assert one.get_verdict("A7") == reworked
    assert one.get_verdict("A7", attempt=0) == first
    with refused(StatusCode.NOT_FOUND):
        two.get_verdict("A7")


def test_recipes_are_listed(start, connect, recipe, pair):
    listed, toy = connect(start(recipe, pair)).recipes()

    assert (listed.name, listed.version, listed.deadline_ms) == ("pair", pair.version, 30_000)
    assert [view.name for view in listed.views] == ["top", "side"]
    frame, (check,) = toy.views[0].frame, toy.views[0].checks
    assert (frame.min_width, frame.max_height, frame.color) == (WIDTH, HEIGHT, "mono")
    assert (check.name, check.threshold) == ("surface", pytest.approx(THRESHOLD))


@pytest.mark.parametrize("service", ["", SERVICE_NAME])
def test_health_is_served(start, recipe, service):
    with grpc.insecure_channel(start(recipe), [("grpc.enable_http_proxy", 0)]) as channel:
        status = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=service)
        )
    assert status.status == health_pb2.HealthCheckResponse.SERVING


def test_the_async_client_shares_a_loop_with_the_server(recipe, folder):
    async def use():
        async with serving([recipe.folder], folder) as address, AsyncClient(address) as client:
            watched = await client.watch(only_new=True)
            good = await client.inspect(good_png(), "good")
            (bad,) = [a async for a in client.inspect_views([client.view("", bad_png(), "bad")])]
            assert [(await anext(watched)).verdict for _ in range(2)] == [good, bad.verdict]
            assert await client.get_verdict("good") == good
            assert [info.name for info in await client.recipes()] == ["toy"]
            return bad.verdict

    reject = asyncio.run(use())

    assert (folder / "archive" / reject.archive_location / "verdict.json").exists()


def test_the_client_ignores_proxies(start, connect, recipe, monkeypatch):
    address = start(recipe)
    for name in ("grpc_proxy", "https_proxy", "http_proxy"):
        monkeypatch.setenv(name, f"http://{address}")  # which speaks no HTTP/1
    monkeypatch.setenv("no_proxy", "")

    assert connect(address).inspect(good_png(), "A7").outcome == v.OUTCOME_OK


def test_the_client_imports_no_server_or_model_code():
    code = "import sys, linewarden.gateway.client; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    assert not modules & {"cv2", "openvino", "pydantic", "sqlite3", "linewarden.recipe"}
