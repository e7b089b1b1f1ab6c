"""What every model runtime must do: in this process, and in Triton by either way there."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK
from linewarden.inference.parity import load_proven
from linewarden.inference.tiles import usual_tile
from linewarden.inference.triton import Triton
from linewarden.inspector import Inspector
from linewarden.recipe.triton import OUTPUTS
from support.toy import bad_png, good_png, toy_files, toy_recipe, toy_view
from support.toy_classes import toy_class_recipe


@pytest.fixture(params=["in process", "shared memory", "gRPC"])
def load(request):
    if request.param == "in process":
        yield load_proven
        return
    address = request.getfixturevalue("real_triton").url
    # gRPC's own spelling of the same loopback address, which does not count as this node's.
    with closing(Triton(f"ipv4:{address}" if request.param == "gRPC" else address)) as triton:
        yield triton.load


def noise(seed, height=64, width=96):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


@pytest.mark.parametrize("kind", OUTPUTS)
def test_each_kind_gives_its_tensors_to_the_last_bit(load, kind, tmp_path):
    recipe = toy_recipe(tmp_path) if kind == "anomaly" else toy_class_recipe(tmp_path, kind)
    model, embedded = load(recipe, "toy"), load_proven(recipe, "toy")
    mirrored = noise(1)[:, ::-1]  # a view, with its bytes in another order
    for tile in (noise(0), mirrored, noise(2, 512, 512), noise(3, 48, 48)):
        outputs, expected = model(tile), embedded(tile)
        assert {name: tensor.ndim for name, tensor in outputs.items()} == {
            name: len(dims) for name, dims in OUTPUTS[kind].items()
        }
        for name, tensor in outputs.items():
            np.testing.assert_array_equal(tensor, expected[name], strict=True)


def test_every_thread_gets_its_own_answer_and_keeps_it(load, tmp_path):
    model = load(toy_recipe(tmp_path), "toy")
    tiles = [np.full((32 + 16 * (grey % 3), 64, 3), grey, np.uint8) for grey in range(256)]
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(model, tiles))
    for grey, (tile, outputs) in enumerate(zip(tiles, answers, strict=True)):
        assert outputs["heat"].shape == (len(tile) // 8, 8)
        assert outputs["score"] == pytest.approx(grey * 10 / 255, rel=0.01)


def test_an_inspector_judges_with_it(load, tmp_path):
    inspector = Inspector(toy_recipe(tmp_path), load)
    assert inspector.inspect(good_png()).outcome == OUTCOME_OK
    assert inspector.inspect(bad_png()).outcome == OUTCOME_NOT_OK


def test_a_model_that_departs_from_its_card_is_refused(load, tmp_path):
    recipe = toy_recipe(tmp_path, files=toy_files(gain=9 / 255))
    with pytest.raises(InputError, match=r"in f32, calibration/toy/0.png scores 9.0000 and not 10"):
        load(recipe, "toy")


@pytest.mark.parametrize(
    ("width", "region", "usual"),
    [
        (128, None, (96, 128)),
        ([128, 160], None, None),
        ([128, 160], {"x": 0, "y": 0, "width": 128, "height": 96}, (96, 128)),
        (160, None, None),  # its reference is of another size, and would prove nothing of it
    ],
)
def test_a_model_is_compiled_for_one_size_only_if_it_meets_no_other(width, region, usual, tmp_path):
    view = toy_view(surface={"kind": "anomaly", "model": "toy", "region": region})
    view["frame"]["width"] = width
    files = toy_files(region_size=region and (128, 96))
    assert usual_tile(toy_recipe(tmp_path, views={"top": view}, files=files), "toy") == usual
