"""What a painted mark looks like: a shape, filled in some way.

Sizes are drawn evenly on a log scale, so that no size of mark is favoured.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from linewarden.contract.geometry import Image

Floats: TypeAlias = NDArray[Any]
Window: TypeAlias = tuple[slice, slice]
Shape: TypeAlias = Callable[[Generator, float], Floats]
Fill: TypeAlias = Callable[[Image, Window, Generator], Floats]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))


def _noise(rng: Generator, shape: tuple[int, ...], grain: float) -> Floats:
    """Smooth noise of about unit strength, in blobs of `grain` pixels."""
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape[:2]], np.float32)
    return cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC)


def blur(image: NDArray[np.generic], sigma: float) -> Floats:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


# Shapes: an opacity from 0 to 1, for an image whose sides are about `side` pixels.


def _blob(rng: Generator, radius: float) -> Floats:
    size = 2 * int(2 * radius + 3)
    y, x = np.mgrid[:size, :size].astype(np.float32) - size / 2
    turn, stretch = rng.uniform(0, np.pi), log_uniform(rng, 1, 1.8)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    distance = np.hypot(along / stretch, across * stretch) / radius
    distance *= np.exp(rng.uniform(0.05, 0.3) * _noise(rng, x.shape, radius * rng.uniform(0.4, 1)))
    softness = log_uniform(rng, 1, max(1.5, radius / 4))
    return np.asarray(np.clip((1 - distance) * radius / softness + 0.5, 0, 1), np.float32)


def spot(rng: Generator, side: float) -> Floats:
    return _blob(rng, log_uniform(rng, 2, max(4, side / 25)))


def patch(rng: Generator, side: float) -> Floats:
    return _blob(rng, log_uniform(rng, max(4, side / 40), side / 3.5))


def zone(rng: Generator, side: float) -> Floats:
    """A large area with straight borders, as a tool leaves."""
    length = side * rng.uniform(0.4, 1.2)
    size = int(1.5 * length)
    box = ((size / 2, size / 2), (length, length * rng.uniform(0.25, 1)), _heading(rng))
    area = np.zeros((size, size), np.uint8)
    cv2.fillConvexPoly(area, cv2.boxPoints(box).astype(np.int32), 1)
    return blur(area, log_uniform(rng, 0.6, 2.5))


def _heading(rng: Generator) -> float:
    """Degrees. Often along an axis, like most grain and edges, among which a mark hides best."""
    return rng.normal(90 * rng.integers(4), 8) if rng.random() < 0.5 else rng.uniform(0, 360)


def nick(rng: Generator, side: float) -> Floats:
    return _stroke(rng, log_uniform(rng, 9, max(20, side / 8)), steps=6)


def line(rng: Generator, side: float) -> Floats:
    return _stroke(rng, log_uniform(rng, max(12, side / 15), side * 0.8), steps=16)


def _stroke(rng: Generator, length: float, steps: int) -> Floats:
    heading = np.radians(_heading(rng)) + rng.normal(0, 0.1, steps).cumsum()
    heading += rng.normal(0, rng.uniform(0, 0.4), steps)  # from a clean scratch to a jagged crack
    points = (np.column_stack([np.cos(heading), np.sin(heading)]) * length / steps).cumsum(axis=0)
    points += 6 - points.min(axis=0)
    width, height = (points.max(axis=0) + 6).astype(int)
    fine = np.zeros((2 * height, 2 * width), np.uint8)
    thickness = round(log_uniform(rng, 2, 7))
    cv2.polylines(fine, [(2 * points).astype(np.int32)], False, 255, thickness, cv2.LINE_AA)
    stroke = blur(cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA), 0.6)
    fading = np.clip(1 + 0.2 * _noise(rng, stroke.shape, max(6, length / 6)), 0, 1)
    return np.asarray(stroke / stroke.max() * fading)


# Fills: what a window of a (height, width, channels) image would hold if it were all defect.


def shade(image: Image, window: Window, rng: Generator) -> Floats:
    """A pit, crack or dark stain, or a glint of bare material."""
    pixels = image[window].astype(np.float32)
    mottle = 1 + rng.uniform(0, 0.3) * _noise(rng, pixels.shape, log_uniform(rng, 2, 16))
    amount = log_uniform(rng, 0.12, 0.8) * mottle[..., None]
    if rng.random() < 0.6 * min(1, pixels.mean() / 60):
        return pixels * (1 - amount)
    return pixels + amount * (pixels + 80)


def stain(image: Image, window: Window, rng: Generator) -> Floats:
    """Foreign matter, of its own colour and grain."""
    pixels = image[window].astype(np.float32)
    colour = rng.normal(rng.uniform(0, 255), 40, image.shape[2])
    grain = rng.uniform(0, 30) * _noise(rng, pixels.shape, log_uniform(rng, 1.5, 12))
    return np.asarray(pixels + rng.uniform(0.3, 1) * (colour + grain[..., None] - pixels))


def refinish(image: Image, window: Window, rng: Generator) -> Floats:
    """A surface that is rougher or smoother than it should be."""
    pixels = image[window].astype(np.float32)
    smooth = np.atleast_3d(blur(pixels, log_uniform(rng, 1.5, 5)))
    gain = rng.uniform(0, 0.2) if rng.random() < 0.4 else rng.uniform(2, 4)
    return np.asarray(smooth * rng.uniform(0.85, 1.15) + gain * (pixels - smooth))


def replace(image: Image, window: Window, rng: Generator) -> Floats:
    """Material that is missing, extra or out of place: another piece of the same photo."""
    height, width = image[window].shape[:2]
    turn = rng.uniform(0, 360) if rng.random() < 0.6 else 0
    to_source: Floats = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1)
    reach = log_uniform(rng, 8, max(image.shape) / 2)
    to_source[:, 2] += rng.normal((window[1].start, window[0].start), reach)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    piece = cv2.warpAffine(image, to_source, (width, height), None, flags, cv2.BORDER_REFLECT)
    return np.atleast_3d(piece).astype(np.float32)


def bend(image: Image, window: Window, rng: Generator) -> Floats:
    """A dent or a bent edge."""
    y, x = np.mgrid[window].astype(np.float32)
    size = max(x.shape)
    reach = rng.uniform(2, max(3, min(size / 8, 12)))
    x, y = (axis + reach * _noise(rng, x.shape, size / 4) for axis in (x, y))
    bent = cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.atleast_3d(bent).astype(np.float32)


def wear(image: Image, window: Window, rng: Generator) -> Floats:
    """A tooth, pin or ridge that is worn off, or a gap that is clogged."""
    side = 2 * round(log_uniform(rng, 2, 8)) + 1
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    operation = int(rng.choice([cv2.MORPH_OPEN, cv2.MORPH_CLOSE]))
    return np.atleast_3d(cv2.morphologyEx(image[window], operation, kernel)).astype(np.float32)
