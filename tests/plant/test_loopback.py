"""Nothing calls home."""

import subprocess
import sys

import pytest

from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.gateway.client import DEFAULT_ADDRESS, Client
from support.toy import bad_png, good_png, toy_recipe
from support.up import attempts, require_closed_network, starting

pytestmark = pytest.mark.ray


@pytest.mark.parametrize(
    "attempt",
    [  # on addresses and a name that are reserved for examples
        "socket.create_connection(('192.0.2.1', 80), 1)",
        "socket.socket(type=socket.SOCK_DGRAM).connect(('192.0.2.1', 53))",
        "socket.getaddrinfo('linewarden.example', 80)",
    ],
)
def test_an_attempt_is_noticed(attempt):
    require_closed_network()
    before = attempts()
    done = subprocess.run([sys.executable, "-c", f"import socket; {attempt}"], capture_output=True)
    assert done.returncode
    assert attempts() > before


@pytest.mark.slow
def test_a_default_run_attempts_nothing_but_loopback(tmp_path):
    recipe, before = toy_recipe(tmp_path / "recipe", deadline_ms=20_000), attempts()
    with starting(tmp_path / "data", recipe.folder) as up:
        up.wait_until_ready()
        assert up.address == DEFAULT_ADDRESS
        with Client() as client:
            assert client.inspect(good_png(), "good").outcome == OUTCOME_OK
            assert client.inspect(bad_png(), "bad").outcome == OUTCOME_NOT_OK
        assert up.stop() == 0
    assert attempts() == before
