"""A step in load, on two Ray nodes that each declare a GPU and have a Triton of their own."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from signal import SIGKILL

import numpy as np
import pytest

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.client import Client
from linewarden.inference import triton_client
from linewarden.plant.launcher import sessions
from linewarden.plant.launcher.ray_head import ENVIRONMENT
from linewarden.preprocess.decode import encode_png
from support.real import run_triton
from support.toy import good_image, toy_recipe, toy_view
from support.up import in_session, running_up, until

pytestmark = [pytest.mark.ray, pytest.mark.slow]

SIZING = {
    "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}',  # declared: no GPU is there, and none is used
    "LINEWARDEN_REPLICA_GPUS": "1",
    "LINEWARDEN_MAX_REPLICAS": "2",
    "LINEWARDEN_SHRINK_SECONDS": "3",
    "LINEWARDEN_THREADS": "1",
}
FRAME = np.tile(good_image(), (16, 16))  # dearer to decode than to send


@contextmanager
def second_node(up, triton):
    """Yields the number of its session."""
    (head,) = (child["address"] for child in up.children() if child["role"] == "ray")
    own = {
        "LINEWARDEN_TRITON_ADDRESS": triton.url,
        "RAY_AUTH_MODE": "token",
        "HOME": str(up.folder / "ray"),
    }
    start = sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block"
    options = "--node-ip-address=127.0.0.1", "--num-cpus=2", "--object-store-memory=80000000"
    node = subprocess.Popen(
        [*start, "--address", head, *options],
        env=up.environment() | ENVIRONMENT | own,
        cwd=up.folder,
        start_new_session=True,
    )
    try:
        yield node.pid
    finally:
        sessions.send(node.pid, SIGKILL)
        node.wait()


@contextmanager
def lines(address, verdicts, number, pause=0.0):
    """Lines that each send a part once the last is answered, and this pause is over."""
    stop, png = threading.Event(), encode_png(FRAME)

    def line(index):
        with Client(address, line=f"line-{pause}-{index}") as client:
            for part in count():
                verdicts.append(client.inspect(png, str(part)))
                if stop.wait(pause):
                    return

    with ThreadPoolExecutor(number) as pool:
        running = [pool.submit(line, index) for index in range(number)]
        try:
            yield
        finally:
            stop.set()
    for each in running:
        each.result()


def test_a_step_in_load_adds_a_replica_on_another_node_and_takes_it_away(tmp_path):
    view = toy_view()
    view["frame"] |= {"height": FRAME.shape[0], "width": FRAME.shape[1]}
    recipe = toy_recipe(tmp_path / "recipe", views={"top": view}, deadline_ms=20_000)
    verdicts = []
    with (
        running_up(tmp_path / "data", recipe.folder, environment=SIZING) as up,
        run_triton(tmp_path / "triton") as triton,
        triton_client.Client(triton.url) as other_triton,
        second_node(up, triton) as node,
        lines(up.address, verdicts, 1, pause=0.3),
    ):

        def replicas():
            return len(up.find("preprocess")), len(in_session(node, "preprocess"))

        until(lambda: in_session(node, "raylet") and len(verdicts) > 5)
        assert replicas() == (1, 0)
        assert not other_triton.models()

        with lines(up.address, verdicts, 6):
            until(lambda: replicas() == (1, 1))
            until(other_triton.models)
            so_far = len(verdicts)
            until(lambda: len(verdicts) > so_far + 200)
        until(lambda: sum(replicas()) == 1)
        so_far = len(verdicts)
        until(lambda: len(verdicts) > so_far + 3)
    assert {verdict.outcome for verdict in verdicts} == {OUTCOME_OK}
