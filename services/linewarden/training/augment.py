"""The ways in which one photo of a part can differ from the next."""

import math
from typing import cast

import cv2
import numpy as np

from linewarden.contract.geometry import Image

_LEVELS = np.linspace(0, 1, 256)


def factor(rng: np.random.Generator, most: float) -> float:
    """Between 1 / most and most, as likely above 1 as below."""
    return math.pow(most, rng.uniform(-1, 1))


def relight(image: Image, rng: np.random.Generator, most: float) -> Image:
    """With another exposure and contrast, each by a factor of up to `most`. Hues stay."""
    levels = _LEVELS ** factor(rng, math.sqrt(most)) * factor(rng, most)
    return cast(Image, cv2.LUT(image, (255 * levels.clip(0, 1)).round().astype(np.uint8)))


def shade(image: Image, rng: np.random.Generator, most: float) -> Image:
    """Under uneven light, which differs from place to place by a factor of up to `most`."""
    coarse = (128 * most ** rng.uniform(-1, 1, (3, 3))).astype(np.uint8)
    light = cv2.resize(coarse, image.shape[1::-1])
    light = light if image.ndim == 2 else cv2.merge([light] * 3)
    return cast(Image, cv2.multiply(image, light, scale=1 / 128))


def refocus(image: Image, rng: np.random.Generator) -> Image:
    """A little softer or sharper."""
    softness, soft = rng.uniform(-1, 1), cv2.GaussianBlur(image, (5, 5), 1.2)
    return cast(Image, cv2.addWeighted(image, 1 - softness, soft, softness, 0))
