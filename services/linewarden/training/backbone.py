"""What the default detector and classifier are built from, made quick to train on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

from linewarden.training.pretrained import Normalise, Pretrained, refusing

_STAGES = {4: -4, 8: -3, 16: -2, 32: -1}  # by stride, counted from the last
_GENTLE_SHARE = 0.15  # of the rate, at which a deep pretrained network does not forget


class Backbone(nn.Module):
    """From uint8 (n, height, width, 3) to a feature map at each of these strides."""

    def __init__(self, pretrained: Pretrained, strides: tuple[int, ...]) -> None:
        super().__init__()
        self.normalise = Normalise(pretrained)
        indices = [_STAGES[stride] for stride in (4, *strides)]
        self.network = pretrained.create(
            features_only=True, feature_cls="getter", out_indices=indices
        )
        stages = self.network.feature_info
        with refusing(pretrained.source):
            if stages.reduction() != [4, *strides]:
                raise ValueError("it has no features at strides 4 to 32, as a ResNet does")
        self.channels: list[int] = stages.channels()[1:]
        _freeze_through(self.network.model, stages.module_name()[0])
        for module in self.network.modules():
            if type(module) is nn.Conv2d and module.groups > 1:
                _avoid_slow_gradients(module)

    def forward(self, image: Tensor) -> list[Tensor]:
        return list(self.network(self.normalise(image))[1:])


def conv(before: int, after: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = kernel // 2 * dilation
    linear = nn.Conv2d(before, after, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(linear, nn.BatchNorm2d(after), nn.ReLU(inplace=True))


def adamw(
    network: nn.Module, rate: float, decay: float, gently: nn.Module | None = None
) -> torch.optim.AdamW:
    """Weight decay spares biases and normalisation. The part `gently` learns at a lower rate."""
    learnt = [parameter for parameter in network.parameters() if parameter.requires_grad]
    gentle = set(gently.parameters()) if gently else set()
    groups: list[dict[str, Any]] = [
        {
            "params": [p for p in learnt if (p in gentle, p.ndim > 1) == (is_gentle, decays)],
            "lr": _GENTLE_SHARE * rate if is_gentle else rate,
            "weight_decay": decay if decays else 0,
        }
        for is_gentle in ((False, True) if gentle else (False,))
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)


def _freeze_through(network: nn.Module, last: str) -> None:
    """The first layers find edges, which any task needs, and their large maps are dear to train."""
    for module in network.modules():
        if module is network.get_submodule(last):
            module.requires_grad_(False)
            return
        for parameter in module.parameters(recurse=False):
            parameter.requires_grad = False


def _avoid_slow_gradients(depthwise: nn.Conv2d) -> None:
    """oneDNN lacks fast kernels for two gradients, which would take over half of a step."""
    if max(depthwise.kernel_size) > 3:
        depthwise.weight.requires_grad = False
    if max(depthwise.stride) > 1:
        depthwise.__class__ = _Float32Conv


class _Float32Conv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)
