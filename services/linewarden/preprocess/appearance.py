"""How bright and how sharp a part looks, from a few lines of pixels across it and down it."""

import math

import cv2
import numpy as np

from linewarden.contract.geometry import Affine, Image
from linewarden.preprocess.view import Located

_PIXELS = 3000  # in each direction
_LEAST_LINES = 3
_APART = 2  # pixels; next-door neighbours differ more by noise than by focus
_TRANSPOSE = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, 1]])


def measure_appearance(image: Image, located: Located | None) -> tuple[float, float]:
    """Brightness and sharpness, as `ViewResult` defines them.

    The lines follow the part, so that neither its place nor its angle changes what they cross.
    """
    placement = located.placement if located else np.eye(3)
    height, width = (located.template_shape if located else image.shape)[:2]
    across = _lines(image, placement, width, height)
    down = _lines(image, placement @ _TRANSPOSE, height, width)
    brightness = (cv2.mean(across)[0] + cv2.mean(down)[0]) / 2
    difference = math.sqrt((_mean_square_step(across) + _mean_square_step(down)) / 2)
    return round(brightness, 2), round(100 * difference / max(brightness, 1), 3)


def _lines(image: Image, to_image: Affine, length: int, breadth: int) -> Image:
    """Evenly spaced grey rows of a box. They are unbroken, and so miss no edge that they cross."""
    count = min(max(_PIXELS // length, _LEAST_LINES), breadth)
    gap = breadth / count
    spread = np.array([[1, 0, 0], [0, gap, (gap - 1) / 2], [0, 0, 1]])
    lines = cv2.warpAffine(
        image,
        (to_image @ spread)[:2],
        (max(length, _APART + 1), count),
        flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,  # interpolation would blur
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(cv2.cvtColor(lines, cv2.COLOR_RGB2GRAY) if lines.ndim == 3 else lines)


def _mean_square_step(lines: Image) -> float:
    ahead, behind = lines[:, _APART:], lines[:, :-_APART]
    return cv2.norm(ahead, behind, cv2.NORM_L2SQR) / ahead.size
