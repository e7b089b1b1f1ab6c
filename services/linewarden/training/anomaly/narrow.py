"""A ResNet, narrowed to what one product's photos need.

Inside each block, many channels say nothing of these photos that the others do not. They are
dropped, and the block's second convolution is fitted by least squares to give what the whole
network gave there. No gradient is needed, so it takes seconds.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import cast

import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from linewarden.contract.geometry import Image
from linewarden.parallel import in_order
from linewarden.training.anomaly.features import ConvFeatures

_LEAST_KEPT = 0.5  # of a block's channels
_MOST_LOST = 0.06  # of the variance that they pass on, so a busier scene keeps more of them
_LANES = 16  # channels that a CPU takes at a time
_PLACES = 16_000  # in all the tiles, at which a convolution is fitted


def can_narrow(features: nn.Module) -> bool:
    """Whether it is a ResNet of plain two-convolution blocks, as ResNet-18 and 34 are."""
    blocks = _blocks(features)
    return bool(blocks) and all(
        type(block.bn1) is nn.BatchNorm2d
        and isinstance(block.aa, nn.Identity)
        and block.se is None
        and block.conv2.dilation == (1, 1)
        for block in blocks
    )


def narrowed(whole: ConvFeatures, tiles: Sequence[Image]) -> ConvFeatures:
    """The tiles must show more than good parts, or the channels that only defects excite go."""
    features = deepcopy(whole).eval().requires_grad_(False)
    stem = nn.Sequential(features.normalise)
    stem.extend(layer for name, layer in features.network.items() if not name.startswith("layer"))
    # What enters each block in the whole network, and in the narrowed one, which makes up for it.
    exact = rough = list(in_order(stem, (torch.from_numpy(tile)[None] for tile in tiles)))
    for block in _blocks(features):
        exact, rough = _narrow(block, exact, rough)
    return features


def _blocks(features: nn.Module) -> list[BasicBlock]:
    return [module for module in features.modules() if isinstance(module, BasicBlock)]


def _narrow(
    block: BasicBlock, exact: list[Tensor], rough: list[Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """Narrow the block in place, and give what leaves it in each network."""
    first, second = (
        fuse_conv_bn_eval(conv, cast(nn.BatchNorm2d, norm)).requires_grad_(False)
        for conv, norm in ((block.conv1, block.bn1), (block.conv2, block.bn2))
    )
    shortcut = block.downsample or nn.Identity()
    wanted = list(in_order(lambda x: second(block.act1(first(x))) + shortcut(x), exact))
    inner = list(in_order(lambda x: cast(Tensor, block.act1(first(x))), rough))
    carried = list(in_order(shortcut, rough))

    step = sum(x[0, 0].numel() for x in inner) // _PLACES | 1  # odd, to visit every column
    windows = torch.cat([_windows(x, step) for x in inner])
    sums = torch.cat([_places(x - y)[::step] for x, y in zip(wanted, carried, strict=True)])
    kept, stand_ins = _choose_channels(torch.cov(windows[..., 1, 1].T), second.weight)
    guess = torch.einsum("oiyx,ki->okyx", second.weight, stand_ins)
    _assign(second, *_refit(windows[:, kept].flatten(1), sums, guess))
    _assign(first, first.weight[kept], cast(Tensor, first.bias)[kept])
    block.conv1, block.conv2, block.bn1, block.bn2 = first, second, nn.Identity(), nn.Identity()

    left = in_order(lambda i: second(inner[i][:, kept]) + carried[i], range(len(inner)))
    return list(map(block.act2, wanted)), list(map(block.act2, left))


def _choose_channels(covariance: Tensor, outgoing: Tensor) -> tuple[Tensor, Tensor]:
    """The channels to keep, and the (kept, all) weights by which they stand in for all.

    Each next one explains the most of what the others leave, as the `outgoing` weights see it.
    """
    count, weights = len(covariance), outgoing.transpose(0, 1).flatten(1).double()
    ridge = 1e-4 * float(covariance.diag().mean()) + 1e-9
    left = covariance.double() + ridge * torch.eye(count)
    felt = weights @ weights.T @ left
    total, chosen = felt.trace(), list[int]()
    while len(chosen) < count:
        may_stop = len(chosen) >= _LEAST_KEPT * count and len(chosen) % _LANES == 0
        if may_stop and felt.trace() <= _MOST_LOST * total:
            break
        gains = (felt * left).sum(0) / left.diag().clamp(min=ridge)
        gains[chosen] = -1
        chosen.append(best := int(gains.argmax()))
        share = left[best] / left[best, best]
        left, felt = left - left[:, best].outer(share), felt - felt[:, best].outer(share)
    kept = torch.tensor(sorted(chosen))
    among = covariance[kept][:, kept] + ridge * torch.eye(len(kept))
    return kept, torch.linalg.solve(among, covariance[kept])


def _refit(inputs: Tensor, outputs: Tensor, guess: Tensor) -> tuple[Tensor, Tensor]:
    """Weights and bias that give these outputs. With few rows to go by, they stay near `guess`."""
    rows, columns = inputs.shape
    mean = inputs.mean(0)
    centred = inputs - mean
    gram = centred.T @ centred
    gram += (gram.diag().mean() * columns / rows + 1e-6) * torch.eye(columns)
    missed = outputs - centred @ guess.flatten(1).T
    change = torch.linalg.solve(gram, centred.T @ (missed - missed.mean(0)))
    weight = guess.flatten(1) + change.T
    return weight.reshape(guess.shape), outputs.mean(0) - weight @ mean


def _assign(conv: nn.Conv2d, weight: Tensor, bias: Tensor) -> None:
    conv.weight, conv.bias = (nn.Parameter(x, requires_grad=False) for x in (weight, bias))
    conv.out_channels, conv.in_channels = weight.shape[:2]


def _places(maps: Tensor) -> Tensor:
    """From (1, channels, height, width) to (places, channels)."""
    return maps[0].flatten(1).T


def _windows(maps: Tensor, step: int) -> Tensor:
    """(places, channels, 3, 3): what a convolution sees at every `step`th place."""
    height, width = maps.shape[2:]
    places = torch.arange(0, height * width, step)
    around = nn.functional.pad(maps[0], (1, 1, 1, 1)).unfold(1, 3, 1).unfold(2, 3, 1)
    return around.permute(1, 2, 0, 3, 4)[places // width, places % width]
