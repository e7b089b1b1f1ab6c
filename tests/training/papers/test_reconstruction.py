"""The autoencoder's loss, score and mask, against OpenCV, SciPy and sums worked by hand."""

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from linewarden.training.papers.cbam_cae import maths
from linewarden.training.papers.cbam_cae.network import CbamCae


def as_picture(plane):
    return torch.tensor(np.asarray(plane), dtype=torch.float32)[None, None]


def textbook_ms_ssim(x, y):
    """Wang, Simoncelli and Bovik's equation 7, with its three terms apart."""

    def mean(plane):
        return ndimage.gaussian_filter(plane, 1.5, radius=5)[5:-5, 5:-5]

    result, c1, c2 = 1, 1e-4, 9e-4
    for weight in (0.0448, 0.2856, 0.3001, 0.2363, 0.1333):
        mx, my = mean(x), mean(y)
        sx, sy = np.sqrt(mean(x * x) - mx**2), np.sqrt(mean(y * y) - my**2)
        contrast = (2 * sx * sy + c2) / (sx**2 + sy**2 + c2)
        structure = (mean(x * y) - mx * my + c2 / 2) / (sx * sy + c2 / 2)
        luminance = (2 * mx * my + c1) / (mx**2 + my**2 + c1) if len(x) == 14 else 1
        result *= np.mean(luminance * contrast * structure) ** weight
        x, y = (cv2.resize(p, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for p in (x, y))
    return result


@pytest.mark.parametrize("noise", [0, 0.05, 0.3])
def test_ms_ssim_follows_its_paper(noise):
    rng = np.random.default_rng(0)
    x = cv2.resize(rng.random((20, 20)), (224, 224))
    y = (0.8 * x + rng.normal(0.05, noise, x.shape)).clip(0, 1)
    measured = maths.ms_ssim(as_picture(x), as_picture(y)).item()
    assert measured == pytest.approx(textbook_ms_ssim(x, y), abs=2e-4)


def test_the_loss_of_two_flat_pictures():
    # Only luminance differs: (2 * 0.2 * 0.6 + 1e-4) / (0.04 + 0.36 + 1e-4) = 0.6001.
    dark, light = torch.full((2, 3, 224, 224), 0.2), torch.full((2, 3, 224, 224), 0.6)
    expected = 0.75 * (1 - 0.6001**0.1333) + 0.25 * 0.4
    assert maths.reconstruction_loss(dark, light).item() == pytest.approx(expected, abs=5e-4)


def test_the_score_is_psnr_negated():
    first, second = np.random.default_rng(0).integers(100, 130, (2, 64, 64), np.uint8)
    score = maths.psnr_score(as_picture(first / 255), as_picture(second / 255)).item()
    assert score == pytest.approx(maths.PERFECT_PSNR - cv2.PSNR(first, second), abs=1e-3)
    assert maths.psnr_score(as_picture(first), as_picture(first)).item() > 0


def test_the_median_filter_is_opencvs():
    plane = np.random.default_rng(0).random((23, 31), np.float32)
    filtered = maths.median_filter(as_picture(plane))[0, 0].numpy()
    np.testing.assert_array_equal(filtered, cv2.medianBlur(plane, 3))


def test_the_mask_holds_the_defect_but_neither_specks_nor_uneven_light():
    rng = np.random.default_rng(0)
    picture = 0.5 + np.linspace(0, 0.15, 224) + rng.normal(0, 0.01, (224, 224))
    picture[rng.random(picture.shape) < 0.005] = 1
    defect = np.zeros(picture.shape, bool)
    defect[60:80, 30:42] = True
    picture[defect] = 0.2
    mask = maths.defect_mask(torch.full((1, 1, 224, 224), 0.5), as_picture(picture))[1][0, 0]
    assert (mask.numpy() & defect).sum() / (mask.numpy() | defect).sum() > 0.9


def test_the_heat_peaks_at_the_score_so_that_a_reject_has_a_finding():
    torch.manual_seed(0)
    images = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    images[1] = 128
    with torch.no_grad():
        heat, score = CbamCae().eval()(images)
    torch.testing.assert_close(heat.amax((1, 2)), score)
