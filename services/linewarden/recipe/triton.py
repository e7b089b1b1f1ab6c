"""Triton's config.pbtxt for a model, on the CPU or on a GPU."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import openvino as ov

from linewarden.contract.errors import InputError
from linewarden.recipe.card import ModelCard, triton_config_path
from linewarden.recipe.schema import Kind

Dims: TypeAlias = tuple[int, ...]  # of one tile's tensor, so without the batch
OPEN = -1

# Each kind's outputs. All are float32, and the one input is `image`, uint8.
OUTPUTS: Mapping[Kind, Mapping[str, Dims]] = {
    "anomaly": {"heat": (OPEN, OPEN), "score": ()},
    "detect": {"boxes": (OPEN, 4), "scores": (OPEN,), "labels": (OPEN,)},
    "classify": {"probabilities": (OPEN,)},
}

MAX_BATCH = 8
INSTANCES = 2  # one can start a batch while the other is at work
GPU_ENGINES = ("tensorrt", "cuda")  # fastest first. On the CPU, an engine is a float type.


@dataclass(frozen=True)
class Signature:
    """The tensors that a model takes and gives."""

    image: Dims
    outputs: Mapping[str, Dims]
    usual_tile: tuple[int, int]  # height and width, to warm up on
    max_side: int  # of any tile


def read_signature(card: ModelCard, onnx: bytes, tile_shape: Dims) -> Signature:
    """With the sizes that the graph fixes, since onnxruntime's backend wants them repeated."""
    graph = ov.Core().read_model(model=onnx)
    dims = {
        name: tuple(d.get_length() if d.is_static else OPEN for d in port.partial_shape)[1:]
        for port in (*graph.inputs, *graph.outputs)
        for name in port.names
    }
    if missing := {"image", *OUTPUTS[card.kind]} - dims.keys():
        raise InputError(f"a model of kind {card.kind} needs a tensor named {min(missing)}")
    outputs = {name: dims[name] for name in OUTPUTS[card.kind]}
    height, width = tile_shape[:2]
    max_side = max(height, width, 0 if card.input.size else card.input.max_side)
    return Signature(dims["image"], outputs, (height, width), max_side)


def config_files(model: str, signature: Signature) -> dict[str, bytes]:
    """A recipe's files for Triton, which reads the second under `--model-config-name=gpu`."""
    return {
        triton_config_path(model): config_text(signature, "f32").encode(),
        f"models/{model}/configs/gpu.pbtxt": config_text(signature, GPU_ENGINES[0]).encode(),
    }


def config_text(signature: Signature, engine: str, *, one_size: bool = False) -> str:
    """With `one_size`, the CPU's backend compiles for the usual tile, which is quicker."""
    on_gpu = engine in GPU_ENGINES
    lines = [
        'backend: "onnxruntime"',
        f"max_batch_size: {MAX_BATCH}",
        f'input {{ name: "image" data_type: TYPE_UINT8 {_dims(signature.image)} }}',
        *(
            f'output {{ name: "{name}" data_type: TYPE_FP32 {_dims(dims)} }}'
            for name, dims in signature.outputs.items()
        ),
        "dynamic_batching {}",  # with no delay: a batch is whatever came while all were busy
        f"instance_group {{ kind: {'KIND_GPU' if on_gpu else 'KIND_CPU'} count: {INSTANCES} }}",
        *(_warm_up(signature, batch) for batch in (1, MAX_BATCH if on_gpu else MAX_BATCH // 2)),
    ]
    if engine == "tensorrt":
        lines.append(_tensorrt(signature))
    elif engine == "cuda":
        # By default it times every algorithm at each new shape, while parts wait.
        lines.append(_parameter("cudnn_conv_algo_search", "1"))
    else:
        lines.append(_parameter("float_type", engine))
        if one_size:
            lines.append(_parameter("usual_tile", "{} {}".format(*signature.usual_tile)))
    return "\n".join(lines) + "\n"


def _dims(dims: Dims) -> str:
    return f"dims: {list(dims)}" if dims else "dims: [1] reshape {}"


def _parameter(key: str, value: str) -> str:
    return f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'


def _warm_up(signature: Signature, batch: int) -> str:
    tile = _dims((*signature.usual_tile, 3))
    return f"""\
model_warmup {{
  name: "batch of {batch}"
  batch_size: {batch}
  inputs {{ key: "image" value {{ data_type: TYPE_UINT8 {tile} zero_data: true }} }}
}}"""


def _tensorrt(signature: Signature) -> str:
    """One engine for every batch and tile, since a shape outside it would mean minutes to build."""

    def shape(batch: int, *sides: int) -> str:
        sized = zip(signature.image, (*sides, 3), strict=True)
        return f"image:{batch}x" + "x".join(str(side if d == OPEN else d) for d, side in sized)

    usual, longest = signature.usual_tile, signature.max_side
    return f"""\
optimization {{
  execution_accelerators {{
    gpu_execution_accelerator {{
      name: "tensorrt"
      parameters {{ key: "precision_mode" value: "FP16" }}
      parameters {{ key: "trt_profile_min_shapes" value: "{shape(1, 16, 16)}" }}
      parameters {{ key: "trt_profile_opt_shapes" value: "{shape(1, *usual)}" }}
      parameters {{ key: "trt_profile_max_shapes" value: "{shape(MAX_BATCH, longest, longest)}" }}
    }}
  }}
}}"""
