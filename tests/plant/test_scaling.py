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
from tritonclient.grpc import InferenceServerClient

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.gateway.client import Client
from linewarden.plant.launcher import sessions
from linewarden.plant.launcher.ray_head import TUNING
from linewarden.preprocess.decode import encode_png
from support.real import run_triton
from support.toy import good_image, toy_recipe, toy_view
from support.up import in_session, running_up
from support.waiting import eventually

pytestmark = [pytest.mark.ray, pytest.mark.slow]

SIZING = {
    "RAY_OVERRIDE_RESOURCES": '{"GPU": 1}',  # declared: no GPU is there, and none is used
    "LINEWARDEN_REPLICA_GPUS": "1",
    "LINEWARDEN_MAX_REPLICAS": "2",
    "LINEWARDEN_SHRINK_SECONDS": "3",
    "LINEWARDEN_THREADS": "1",
}
NODE = """
import pathlib, signal, sys
from linewarden.plant.launcher.ray_head import keep_ray_at_home
head, scratch = sys.argv[1:]
keep_ray_at_home(pathlib.Path(scratch))
from linewarden.plant.launcher.ray_node import LeanNode
node = LeanNode(2, scratch, head)
signal.pause()
"""
FRAME = np.tile(good_image(), (16, 16))  # dearer to decode than to send


@contextmanager
def second_node(up, triton, scratch):
    """Yields the number of its session."""
    (head,) = (child["address"] for child in up.children() if child["role"] == "ray")
    node = subprocess.Popen(
        [sys.executable, "-P", "-c", NODE, head, scratch],
        env=up.environment() | TUNING | {"LINEWARDEN_TRITON_ADDRESS": triton.url},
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
        InferenceServerClient(triton.url) as other_triton,
        second_node(up, triton, tmp_path) as node,
        lines(up.address, verdicts, 1, pause=1),
    ):

        def replicas():
            return len(up.find("preprocess")), len(in_session(node, "preprocess"))

        def scored_on_other_node():
            models = other_triton.get_inference_statistics().model_stats
            return sum(model.inference_count for model in models)

        eventually(lambda: in_session(node, "raylet") and len(verdicts) > 3)
        assert replicas() == (1, 0)
        assert not scored_on_other_node()

        with lines(up.address, verdicts, 6):
            eventually(lambda: replicas() == (1, 1))
            eventually(lambda: scored_on_other_node() > 40)  # well past its warming up
        eventually(lambda: sum(replicas()) == 1)
        so_far = len(verdicts)
        eventually(lambda: len(verdicts) > so_far + 1)
    assert {verdict.outcome for verdict in verdicts} == {OUTCOME_OK}
