"""The state of a training, in one safetensors file, so that resuming unpickles nothing."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from safetensors.torch import save as serialise
from torch import Tensor, nn

from linewarden.contract.writing import write_whole

CHECKPOINT_FORMAT = 2  # raise it when a family's weights or optimiser are laid out anew


@dataclass(frozen=True)
class Position:
    """How far a training has come."""

    job: str  # a digest of the data and settings; no other job may resume from here
    shrink: float = 1
    step: int = 0
    done: float = 0  # the share of the schedule that is behind


def find_position(file: Path | None, job: str) -> Position | None:
    """Where this job was interrupted, if it was."""
    if file is None or not file.is_file():
        return None
    try:
        with safe_open(file, "pt") as stored:
            position = Position(**json.loads(stored.metadata()["position"]))
    except (SafetensorError, KeyError, TypeError, ValueError):
        return None
    return position if position.job == job else None


def save(
    file: Path, position: Position, networks: nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    tensors = {f"networks/{name}": tensor for name, tensor in networks.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in state.items()}
    plain = {name: x.clone(memory_format=torch.contiguous_format) for name, x in tensors.items()}
    write_whole(file, serialise(plain, {"position": json.dumps(asdict(position))}))


def restore(file: Path, networks: nn.Module, optimiser: torch.optim.Optimizer) -> None:
    weights: dict[str, Tensor] = {}
    states: dict[int, dict[str, Tensor]] = defaultdict(dict)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    for key, tensor in load_file(file).items():
        match key.split("/"):
            case ["networks", name]:
                weights[name] = tensor
            case ["optimiser", index, name]:
                parameter = parameters[int(index)]
                # A fused optimiser walks memory, so each state needs its parameter's layout.
                like = parameter if tensor.shape == parameter.shape else tensor
                states[int(index)][name] = torch.empty_like(like).copy_(tensor)
    networks.load_state_dict(weights)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
