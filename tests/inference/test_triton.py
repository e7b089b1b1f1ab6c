"""The Triton runtime when Triton, or another of its clients, comes and goes."""

import filecmp
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest

from linewarden.contract.errors import InputError
from linewarden.inference import triton_client, triton_node
from linewarden.inference.runtime import OpenVinoModel, float_types
from linewarden.inference.triton import Triton
from linewarden.inference.triton_client import Client
from linewarden.recipe.card import ModelCard, card_path, onnx_path
from linewarden.recipe.triton import GPU_ENGINES
from support.real import free_port, run_triton
from support.toy import toy_files, toy_onnx, toy_recipe
from support.waiting import eventually

WHITE = np.full((32, 32, 3), 255, np.uint8)
BLACK = np.zeros_like(WHITE)


@pytest.fixture
def server(tmp_path):
    with run_triton(tmp_path / "triton") as running:
        yield running


@pytest.fixture
def connect(server):
    with ExitStack() as stack:
        yield lambda address=server.url: stack.enter_context(closing(Triton(address)))


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def recipe(tmp_path):
    return toy_recipe(tmp_path / "recipe")


def is_healed(triton):
    try:
        triton.heal()
    except OSError:
        return False
    return True


def files_of(server):
    port = server.url.rpartition(":")[2]
    return list(Path("/dev/shm").glob(f"linewarden-*-{port}-*"))


def copies_of(server):
    return [Path("/tmp", note.name) for note in (server.server.folder / "copies").iterdir()]


def test_without_triton_nothing_blames_the_recipe(recipe):
    with closing(Triton(f"127.0.0.1:{free_port()}")) as triton:
        for action in (triton.heal, lambda: triton.load(recipe, "toy")):
            with pytest.raises(OSError, match=r"Triton at 127\.0\.0\.1"):
                action()
        triton.keep_only([])


def test_clients_and_recipes_share_one_load_until_the_last_lets_go(connect, client, tmp_path):
    recipes = [toy_recipe(tmp_path / name, name=name) for name in "abc"]
    tritons = [connect() for _ in recipes]
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(Triton.load, tritons, recipes, ["toy"] * 3))
    assert len(client.models()) == 1
    assert [round(float(model(WHITE)["score"])) for model in models] == [10] * 3

    tritons[0].keep_only([])
    tritons[1].close()
    tritons[2].keep_only(recipes[2:])
    with pytest.raises(OSError, match="no longer loaded"):
        models[0](WHITE)
    assert models[2](BLACK)["score"] == 0

    tritons[2].keep_only([])
    assert client.models() == client.regions() == set()


def test_a_changeover_disturbs_no_call(connect, client, recipe, tmp_path):
    triton, other = connect(), toy_recipe(tmp_path / "other", files=toy_files(gain=10.05 / 255))
    model = triton.load(recipe, "toy")

    def change():
        triton.load(other, "toy")
        assert len(client.models()) == 2
        triton.keep_only([recipe])

    with ThreadPoolExecutor(1) as pool:
        changed = pool.submit(change)
        while not changed.done():
            assert model(BLACK)["score"] == 0
            triton.heal()
        changed.result()
    assert len(client.models()) == 1


def test_after_a_restart_each_client_proves_for_itself(server, connect, recipe):
    first, second, far = connect(), connect(), connect(f"ipv4:{server.url}")
    models = [triton.load(recipe, "toy") for triton in (first, second, far)]
    copies = copies_of(server)
    assert copies and all(copy.is_dir() for copy in copies)
    with server.down():
        with pytest.raises(OSError):
            first.heal()
        with pytest.raises(OSError):
            models[0](WHITE)
        assert not files_of(server) and not any(copy.exists() for copy in copies)
    eventually(partial(is_healed, first))
    assert models[0](BLACK)["score"] == 0

    # The others never saw it down, and the model is there again under its name.
    for triton, model in zip((second, far), models[1:], strict=True):
        with pytest.raises(OSError):
            model(WHITE)
        eventually(partial(is_healed, triton))
        assert model(BLACK)["score"] == 0
    assert models[0](BLACK)["score"] == 0


def test_calls_that_timed_out_spoil_no_later_one(server, connect, recipe, monkeypatch):
    triton = connect()
    model = triton.load(recipe, "toy")
    with monkeypatch.context() as patch, server.frozen():
        patch.setattr(triton_client, "INFER_SECONDS", 0.1)
        for _ in range(3):
            with pytest.raises(OSError, match="Deadline"):
                model(BLACK)
        with pytest.raises(OSError, match="Deadline"):
            triton.heal()
    assert all(model(WHITE)["score"] > 9 for _ in range(10))
    eventually(partial(is_healed, triton))
    assert model(WHITE)["score"] > 9


def test_a_model_whose_process_died_is_loaded_again(server, connect, recipe):
    triton = connect()
    model = triton.load(recipe, "toy")
    psutil.Process(server.process.pid).children()[0].kill()
    with pytest.raises(OSError):
        for _ in range(1000):
            model(WHITE)
    eventually(partial(is_healed, triton))
    assert all(model(WHITE)["score"] > 9 for _ in range(10))


def test_a_killed_client_leaves_nothing(server, connect, client, recipe):
    program = (
        "import os, sys; from linewarden.inference.triton import Triton;"
        "from linewarden.recipe.load import load_recipe;"
        "model = Triton(sys.argv[1]).load(load_recipe(sys.argv[2]), 'toy'); os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program, server.url, recipe.folder])
    assert client.models() and client.regions()
    assert not [path for path in files_of(server) if "tiles" in path.name]
    connect().keep_only([])
    assert client.models() == client.regions() == set()
    eventually(lambda: not files_of(server) and not any(map(Path.exists, copies_of(server))))


def test_tiles_go_over_grpc_where_triton_cannot_see_our_memory(
    connect, client, recipe, tmp_path, monkeypatch
):
    monkeypatch.setattr(triton_node, "SHARED_MEMORY", tmp_path)
    assert connect().load(recipe, "toy")(WHITE)["score"] > 9
    assert not client.regions() and not list(tmp_path.glob("linewarden-*"))


@pytest.mark.skipif("bf16" not in float_types("float"), reason="this CPU has one float type")
def test_a_slower_precision_serves_where_the_faster_fails(connect, client, tmp_path):
    graph = onnx.load_from_string(toy_onnx())
    weights = np.full((3, 3, 1, 1), 0.3343, np.float32)  # which bf16 cannot hold
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    graph.graph.node.insert(2, onnx.helper.make_node("Conv", ["planes", "weights"], ["mixed"]))
    graph.graph.node[3].input[0] = "mixed"
    files = toy_files() | {onnx_path("toy"): graph.SerializeToString()}
    card = ModelCard.model_validate_json(files[card_path("toy")])
    exact = float(OpenVinoModel(files[onnx_path("toy")])(WHITE)["score"])
    assert OpenVinoModel(files[onnx_path("toy")], "bf16")(WHITE)["score"] != exact
    references = (card.references[0].model_copy(update={"score": exact}),)
    card = card.model_copy(update={"references": references, "tolerance": 1e-6})
    files[card_path("toy")] = card.model_dump_json().encode()
    model = connect().load(toy_recipe(tmp_path / "exact", files=files), "toy")
    assert model(WHITE)["score"] == exact
    assert len(client.models()) == 1


@pytest.mark.skipif(Path("/dev/nvidiactl").exists(), reason="this machine has a GPU")
def test_asking_for_a_gpu_where_there_is_none_says_so_and_fills_no_disk(server, tmp_path):
    files = toy_files(gain=server.process.pid)  # a graph that no other Triton has
    recipe = toy_recipe(tmp_path / "recipe", files=files)
    with closing(Triton(server.url, "gpu")) as triton:
        for _ in range(3):
            with pytest.raises(InputError, match=r"(?s)in tensorrt, .*no GPUs.*in cuda, .*no GPUs"):
                triton.load(recipe, "toy")
    copies = []
    for path in Path("/tmp").glob("folder??????/*/model.onnx"):
        with suppress(OSError):  # another Triton's, and gone
            if filecmp.cmp(path, recipe.folder / onnx_path("toy")):
                copies.append(path)
                shutil.rmtree(path.parents[1])
    assert len(copies) <= len(GPU_ENGINES)
