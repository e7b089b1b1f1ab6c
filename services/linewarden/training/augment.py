"""The ways in which one photo of a part can differ from the next."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image

_LEVELS = np.linspace(0, 1, 256)


def factor(rng: np.random.Generator, most: float) -> float:
    """Between 1 / most and most, as likely above 1 as below."""
    return math.pow(most, rng.uniform(-1, 1))


def mirroring(rng: np.random.Generator) -> NDArray[np.float64]:
    """A 2x2 matrix that may mirror either axis."""
    return np.diag(1.0 - 2 * rng.integers(2, size=2))


def relight(image: Image, rng: np.random.Generator, most: float) -> Image:
    """With another exposure and contrast, each by a factor of up to `most`. Hues stay."""
    levels = _LEVELS ** factor(rng, math.sqrt(most)) * factor(rng, most)
    return cast(Image, cv2.LUT(image, (255 * levels.clip(0, 1)).round().astype(np.uint8)))
