"""How a reconstruction is compared with its input: the loss, the score and the defect mask.

Pictures are float32 (n, channels, height, width), from 0 to 1.
"""

import torch
from torch import Tensor
from torch.nn import functional

SSIM_SHARE = 0.75
PERFECT_PSNR = 50  # decibels. A score counts down from here, since thresholds must be positive.

_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)  # finest first, from Wang et al., 2003
_WINDOW, _SIGMA = 11, 1.5
_C1, _C2 = 0.01**2, 0.03**2

_GAMMA = 2
_SURROUNDINGS = 57  # pixels a side: a quarter of the paper's input
_MARGIN = 0.1  # by which a defect's pixels stand out from their surroundings, the peak being 1


def reconstruction_loss(restored: Tensor, target: Tensor) -> Tensor:
    dissimilarity = 1 - ms_ssim(restored, target).mean()
    return SSIM_SHARE * dissimilarity + (1 - SSIM_SHARE) * functional.l1_loss(restored, target)


def ms_ssim(first: Tensor, second: Tensor) -> Tensor:
    """(n, channels). A picture under 176 pixels a side has room for fewer than five scales."""
    weights = _SCALE_WEIGHTS[: (min(first.shape[2:]) // _WINDOW).bit_length()]
    product = first.new_ones(first.shape[:2])
    for scale, weight in enumerate(weights, 1):
        moments = torch.stack([first, second, first**2 + second**2, first * second])
        mean, other_mean, squares, cross = _window_means(moments)
        mean_squares, mean_cross = mean**2 + other_mean**2, mean * other_mean
        likeness = (2 * (cross - mean_cross) + _C2) / (squares - mean_squares + _C2)
        if scale == len(weights):  # brightness counts at the coarsest scale alone
            likeness = likeness * (2 * mean_cross + _C1) / (mean_squares + _C1)
        product = product * likeness.mean((2, 3)).clamp(min=1e-4) ** (weight / sum(weights))
        first, second = functional.avg_pool2d(first, 2), functional.avg_pool2d(second, 2)
    return product


def psnr_score(restored: Tensor, picture: Tensor) -> Tensor:
    """(n,): `PERFECT_PSNR` less the PSNR. An error under one grey level counts as one."""
    error = ((restored - picture) ** 2).mean((1, 2, 3)).clamp(min=255**-2)
    return PERFECT_PSNR + 10 * torch.log10(error)


def defect_mask(restored: Tensor, picture: Tensor) -> tuple[Tensor, Tensor]:
    """The enhanced difference, which peaks at 1, and where it stands out. Both (n, 1, h, w)."""
    difference = median_filter((restored - picture).abs().mean(1, keepdim=True)) + 1e-3
    enhanced = (difference / difference.amax((2, 3), keepdim=True)) ** _GAMMA
    around = enhanced
    for size in ((_SURROUNDINGS, 1), (1, _SURROUNDINGS)):
        padding = (size[0] // 2, size[1] // 2)
        around = functional.avg_pool2d(around, size, 1, padding, count_include_pad=False)
    return enhanced, enhanced > (around + _MARGIN).clamp(max=1 - _MARGIN)


def median_filter(planes: Tensor) -> Tensor:
    """The exact 3x3 median from minima and maxima alone, since ONNX has no median."""
    padded = functional.pad(planes, (1, 1, 1, 1), "replicate")
    columns = _sorted(padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :])
    low, middle, high = (_sorted(c[..., :-2], c[..., 1:-1], c[..., 2:]) for c in columns)
    return _sorted(low[2], middle[1], high[0])[1]


def _sorted(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = torch.min(a, b), torch.max(a, b)
    return torch.min(low, c), torch.max(low, torch.min(high, c)), torch.max(high, c)


def _window_means(planes: Tensor) -> Tensor:
    """As matrix products: a GPU would round a convolution too coarsely for a variance."""
    height, width = planes.shape[-2:]
    return _windows(height, planes.device) @ planes @ _windows(width, planes.device).T


def _windows(length: int, device: torch.device) -> Tensor:
    """A row of Gaussian weights for each place where the window fits in a line of pixels."""
    pixels, reach = torch.arange(length, device=device), _WINDOW // 2
    distance = pixels - pixels[reach:-reach, None]
    weights = torch.exp(-(distance**2) / (2 * _SIGMA**2)) * (distance.abs() <= reach)
    return weights / weights.sum(1, keepdim=True)
