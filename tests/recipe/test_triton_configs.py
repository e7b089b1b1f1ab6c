import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf import text_format
from tritonclient.grpc import InferenceServerClient
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from linewarden.contract.errors import InputError
from linewarden.inference.triton_client import Client
from linewarden.recipe.card import InputSpec, onnx_path
from linewarden.recipe.triton import (
    GPU_ENGINES,
    OPEN,
    OUTPUTS,
    Signature,
    config_files,
    config_text,
    read_signature,
)
from support.real import run_triton
from support.toy import toy_files, toy_onnx, toy_recipe
from support.toy_classes import toy_class_recipe

REPOSITORY = Path(__file__).parents[2] / "model_repository"


def parse(signature, engine):
    return text_format.Parse(config_text(signature, engine), ModelConfig())


def tensorrt_options(config):
    (accelerator,) = config.optimization.execution_accelerators.gpu_execution_accelerator
    return accelerator.parameters


@pytest.mark.parametrize("engine", ["bf16", "f32", *GPU_ENGINES])
@pytest.mark.parametrize("kind", OUTPUTS)
def test_every_config_fits_tritons_schema(kind, engine):
    config = parse(Signature((OPEN, OPEN, 3), OUTPUTS[kind], (96, 128), 512), engine)
    assert [output.name for output in config.output] == list(OUTPUTS[kind])
    assert config.HasField("dynamic_batching")
    assert {tuple(w.inputs["image"].dims) for w in config.model_warmup} == {(96, 128, 3)}
    on_gpu = config.instance_group[0].kind == ModelInstanceGroup.KIND_GPU
    assert on_gpu == (engine in GPU_ENGINES)
    assert config.HasField("optimization") == (engine == "tensorrt")


def test_tensorrt_is_built_in_fp16_for_every_tile_that_can_come(tmp_path):
    card = toy_recipe(tmp_path).cards["toy"]
    options = tensorrt_options(parse(read_signature(card, toy_onnx(), (96, 128)), "tensorrt"))
    assert dict(options) == {
        "precision_mode": "FP16",
        "trt_profile_min_shapes": "image:1x16x16x3",
        "trt_profile_opt_shapes": "image:1x96x128x3",
        "trt_profile_max_shapes": "image:8x512x512x3",
    }


def test_sizes_that_the_graph_fixes_are_repeated(tmp_path):
    graph = onnx.load_from_string(toy_onnx())
    for dim in graph.graph.input[0].type.tensor_type.shape.dim[1:3]:
        dim.dim_value = 200
    card = toy_recipe(tmp_path).cards["toy"]
    card = card.model_copy(update={"input": InputSpec(size=(200, 200))})
    config = parse(read_signature(card, graph.SerializeToString(), (200, 200)), "tensorrt")
    assert (config.input[0].dims, config.output[0].dims) == ([200, 200, 3], [25, 25])
    assert tensorrt_options(config)["trt_profile_min_shapes"] == "image:1x200x200x3"
    assert tensorrt_options(config)["trt_profile_max_shapes"] == "image:8x200x200x3"


def test_a_graph_of_another_kind_is_refused(tmp_path):
    card = toy_class_recipe(tmp_path, "classify").cards["toy"]
    with pytest.raises(InputError, match="kind classify needs a tensor named probabilities"):
        read_signature(card, toy_onnx(), (32, 32))


def test_a_recipes_models_are_a_triton_repository(tmp_path):
    card = toy_recipe(tmp_path / "bare").cards["toy"]
    configs = config_files("toy", read_signature(card, toy_onnx(), (96, 128)))
    models = toy_recipe(tmp_path / "recipe", files=toy_files() | configs).folder / "models"
    with run_triton(tmp_path / "triton", repository=models) as server:
        with InferenceServerClient(server.url) as control:
            control.load_model("toy")
        with Client(server.url) as client:
            outputs = client.infer("toy", "1", np.full((32, 48, 3), 255, np.uint8))
    assert outputs["heat"] == pytest.approx(np.full((1, 4, 6), 10))


def test_the_model_repository_is_current():
    expected = runpy.run_path(REPOSITORY / "generate.py")["repository_files"]()
    found = {
        path.relative_to(REPOSITORY).as_posix(): path.read_bytes()
        for path in REPOSITORY.glob("*/**/*")
        if path.suffix == ".pbtxt" or path.name == ".gitkeep"
    }
    assert found == expected, "run `python model_repository/generate.py`"


def test_a_familys_folder_serves_an_exported_model(real_triton, tmp_path):
    graph = toy_class_recipe(tmp_path, "detect").read(onnx_path("toy"))
    with Client(real_triton.url) as client:
        version = client.load("detector", (REPOSITORY / "detector/config.pbtxt").read_text(), graph)
        outputs = client.infer("detector", version, np.zeros((64, 64, 3), np.uint8))
        client.unload("detector")
    assert outputs["boxes"].shape == (1, 64, 4)
