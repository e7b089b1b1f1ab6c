"""From torch to the files that a runtime loads."""

import io
import warnings
from collections.abc import Mapping, Sequence

import onnx
import torch
from torch import Tensor, nn


def to_onnx(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    """A graph that takes any batch, height and width: the first three axes of each input."""
    file = io.BytesIO()
    axes = {name: {0: "n", 1: f"{name}_height", 2: f"{name}_width"} for name in inputs}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,  # the tracing exporter takes a tenth of a second, not ten
        )
    return onnx.load_from_string(file.getvalue())


def chain(first: onnx.ModelProto, second: onnx.ModelProto, joint: str) -> bytes:
    """One graph, in which `first`'s output of this name feeds `second`'s input."""
    second = onnx.compose.add_prefix(second, "head/", rename_outputs=False)
    second.ir_version = first.ir_version
    return onnx.compose.merge_models(first, second, [(joint, f"head/{joint}")]).SerializeToString()
