"""Starting, stopping and killing the server."""

import asyncio
import itertools
import json
import resource
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import pytest
from grpc import StatusCode

from linewarden.contract.errors import InputError
from linewarden.contract.frames import as_frame
from linewarden.contract.v1 import verdict_pb2 as v
from linewarden.gateway.client import Client
from linewarden.gateway.server import serving
from support.servers import (
    archived,
    ledger_locked,
    query,
    refused,
    running,
    serve_command,
    serve_process,
)
from support.toy import bad_image, bad_png, good_image, good_png
from support.waiting import eventually


def refusal(recipes, folder, listen="127.0.0.1:0"):
    with pytest.raises(InputError) as caught:
        asyncio.run(serving(recipes, folder, listen).__aenter__())
    return str(caught.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1", "localhost.invalid", "unix:/x"])
def test_only_loopback_is_allowed(host, tmp_path):
    # With no recipe there, nothing could be bound even if the address got through.
    assert "only loopback" in refusal([tmp_path], tmp_path, f"{host}:0")


@pytest.mark.parametrize("listen", ["", "50051", ":50051", "127.0.0.1", "127.0.0.1:65536"])
def test_a_malformed_address_is_refused(listen, tmp_path):
    assert "such as 127.0.0.1:50051" in refusal([tmp_path], tmp_path, listen)


def test_a_port_or_folder_in_use_is_refused(start, recipe, folder, tmp_path):
    port = start(recipe).split(":")[1]

    assert "another server is using" in refusal([recipe], folder)
    assert "the port is taken" in refusal([recipe], tmp_path / "other", f"localhost:{port}")


def test_a_port_that_its_owner_would_share_is_refused(recipe, folder):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as owner:
        listen = f"127.0.0.1:{owner.getsockname()[1]}"
        assert "the port is taken" in refusal([recipe], folder, listen)


def test_two_recipes_of_one_name_are_refused(recipe, folder):
    assert "both named toy" in refusal([recipe, recipe], folder)


def test_a_ledger_of_another_format_is_refused(recipe, folder):
    with running([recipe], folder):
        pass
    query(folder, "PRAGMA user_version = 3")

    assert "has format 3" in refusal([recipe], folder)


def test_the_command_reports_a_refusal_in_one_line(start, recipe, folder):
    start(recipe)
    command = serve_command(recipe.folder, "--data", folder, "--listen", "127.0.0.1:0")

    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: another server")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_lets_parts_in_flight_finish(pair, folder, connect, open_stream, number):
    with serve_process(pair, folder) as (process, address):
        client, fresh_ids = connect(address), map(str, itertools.count())
        stream, _watcher = open_stream(client), client.watch()
        stream.send("top", bad_png(), "A7")
        stream.flush()

        process.send_signal(number)
        with refused(StatusCode.UNAVAILABLE, "stopping"):
            eventually(lambda: client.inspect({}, next(fresh_ids)) is None)
        stream.send("side", good_png(), "A7")
        verdict = stream.receive().verdict

        output, log = process.communicate(timeout=60)
    assert output == b""
    assert {json.loads(line)["level"] for line in log.splitlines()} == {"info"}
    assert (process.returncode, verdict.outcome) == (0, v.OUTCOME_NOT_OK)
    assert (folder / "archive" / verdict.archive_location / "verdict.json").exists()


def test_a_second_signal_does_not_wait(pair, folder, connect, open_stream):
    with serve_process(pair, folder) as (process, address):
        stream = open_stream(connect(address))
        stream.send("top", good_png(), "A7")
        stream.flush()

        eventually(lambda: process.terminate() or process.poll() is not None)

    assert process.returncode == -signal.SIGTERM


@pytest.mark.slow
def test_kill_9_under_load_loses_no_verdict_and_no_frame(recipe, folder):
    told, numbers = [], itertools.count()

    def feed(client):
        with suppress(grpc.RpcError):
            for n in itertools.islice(numbers, 2000):
                frame = as_frame([good_image, bad_image, good_png, bad_png][n % 4](n))
                told.append((client.inspect(frame, str(n)), frame))

    for total in (100, 200, 300):
        with (
            ThreadPoolExecutor(8) as pool,
            serve_process(recipe, folder) as (process, address),
            Client(address) as client,
        ):
            feeds = [pool.submit(feed, client) for _ in range(8)]
            eventually(lambda total=total: len(told) >= total)
            process.kill()
            for finished in feeds:
                finished.result()

    assert {verdict.outcome for verdict, _ in told} == {v.OUTCOME_OK, v.OUTCOME_NOT_OK}
    with serve_process(recipe, folder) as (_, address), Client(address) as client:
        for verdict, frame in told:
            assert client.get_verdict(verdict.part_id) == verdict
            assert client.inspect(frame, verdict.part_id) == verdict
            if verdict.outcome == v.OUTCOME_NOT_OK:
                assert archived(folder, verdict) == (verdict, {"top": frame})
    assert query(folder, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.slow
def test_a_provisional_reject_outlasts_kill_9(hurried, folder, connect):
    frames = {"top": good_png(), "side": good_png()}
    with serve_process(hurried, folder) as (process, address), ledger_locked(folder):
        verdict = connect(address).inspect(frames, "A7")
        process.kill()
        process.wait()

    with serve_process(hurried, folder) as (_, address):
        again = connect(address).inspect(frames, "A7")

    assert verdict.provisional
    assert (again.outcome, again.decide_time) == (v.OUTCOME_NOT_DECIDABLE, verdict.decide_time)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_passes_no_part_and_corrupts_nothing(hurried, folder, connect):
    frames = {"top": good_png(), "side": good_png()}
    with serve_process(hurried, folder) as (process, address):
        client = connect(address)
        usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        verdict = client.inspect(frames, "A7")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)

        assert (verdict.outcome, verdict.provisional) == (v.OUTCOME_NOT_DECIDABLE, True)
        assert archived(folder, verdict)[0].provisional
        assert client.inspect(frames, "A8").outcome == v.OUTCOME_OK
        process.terminate()
        assert b"verdicts are provisional" in process.communicate(timeout=60)[1]
    assert query(folder, "PRAGMA integrity_check") == [("ok",)]
