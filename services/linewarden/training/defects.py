"""Defects painted on good photos, for want of real ones.

Each is a shape (spot, nick, line, patch or zone) filled in some way (shaded, stained, roughened, replaced or
bent). Sizes are drawn evenly on a log scale, so that no size of defect is favoured.
"""

from collections.abc import Callable
from typing import TypeAlias, cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from linewarden.contract.geometry import Image

Floats: TypeAlias = NDArray[np.float32]
Window: TypeAlias = tuple[slice, slice]
Shape: TypeAlias = Callable[[Generator, float], Floats]
Fill: TypeAlias = Callable[[Image, Window, Generator], Floats]

_ATTEMPTS = 8
_CELL = 8
_USUAL_SIDE = 300  # pixels; the smallest defects are sized for an image of this side
_MIN_CHANGE = 0.12  # of the surrounding brightness, for a change to count as a defect


def add_defects(
    image: Image,
    rng: Generator,
    count: int = 1,
    *,
    within: NDArray[np.floating] | None = None,
    structural: bool = True,
) -> tuple[Image, NDArray[np.bool_]]:
    """A copy with defects, and their mask. A defect that would not show is tried anew, or left out.

    `within` holds the corners of the area to paint in. Without `structural`, only the surface
    changes, and no material moves.
    """
    painted, mask = image.copy(), np.zeros(image.shape[:2], bool)
    pixels = np.atleast_3d(painted)
    odds, side = _odds_by_cell(pixels, within)
    kinds = _SURFACE_KINDS + _STRUCTURAL_KINDS if structural else _SURFACE_KINDS
    shares = np.array([share for share, _, _ in kinds])
    for _ in range(count * _ATTEMPTS):
        _, shape, fill = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
        alpha, window = _place(_draw(shape, rng, side), odds, mask.shape, rng)
        before, core = pixels[window].astype(np.float32), alpha > 0.4
        if not core.any():
            continue
        change = np.clip(fill(pixels, window, rng), 0, 255) - before
        strength = np.sqrt(np.square(change[core]).mean()) / (before[core].mean() + 20)
        # The smaller a defect, the stronger it must be to stand out from the grain.
        if strength > _MIN_CHANGE * (0.6 + 8 / np.sqrt(core.sum())):
            pixels[window] = np.rint(before + alpha[..., None] * change)
            mask[window] |= core
            if (count := count - 1) == 0:
                break
    return painted, mask


def _draw(shape: Shape, rng: Generator, side: float) -> Floats:
    """A finer camera is taken to look for finer defects, though not in proportion."""
    zoom = max(1.0, np.sqrt(side / _USUAL_SIDE))
    return cast(Floats, cv2.resize(shape(rng, side / zoom), None, fx=zoom, fy=zoom))


def _odds_by_cell(image: Image, within: NDArray[np.floating] | None) -> tuple[Floats, float]:
    """The odds of a defect in each cell, and the side of a square as large as the area to paint.

    Defects go mostly where there is detail, which is where a part is and a backdrop is not.
    """
    small = image[::_CELL, ::_CELL].mean(axis=2, dtype=np.float32)
    detail = _blur(np.abs(small - _blur(small, 1.5)), 0.7)
    allowed = np.ones_like(small)
    if within is not None:
        allowed *= 1e-9
        cv2.fillConvexPoly(allowed, np.rint(within / _CELL).astype(np.int32), 1)
    return (detail + 0.1 * detail.mean() + 1e-3) * allowed, float(_CELL * np.sqrt(allowed.sum()))


def _place(
    alpha: Floats, odds: Floats, shape: tuple[int, ...], rng: Generator
) -> tuple[Floats, Window]:
    """The part of a shape that falls in the image, and where."""
    cumulative = odds.cumsum(dtype=np.float64)
    cell = np.unravel_index(np.searchsorted(cumulative, rng.uniform(0, cumulative[-1])), odds.shape)
    top, left = (
        int(min(index * _CELL + rng.integers(_CELL), side - 1) - size // 2)
        for index, size, side in zip(cell, alpha.shape, shape, strict=True)
    )
    alpha = alpha[max(0, -top) : shape[0] - top, max(0, -left) : shape[1] - left]
    top, left = max(0, top), max(0, left)
    return alpha, np.s_[top : top + alpha.shape[0], left : left + alpha.shape[1]]


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(max(low, high)))))


def _noise(rng: Generator, shape: tuple[int, ...], grain: float) -> Floats:
    """Smooth noise of about unit strength, in blobs of `grain` pixels."""
    coarse = rng.standard_normal([int(side / grain) + 2 for side in shape[:2]], np.float32)
    return cast(Floats, cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC))


def _blur(image: NDArray[np.generic], sigma: float) -> Floats:
    return cast(Floats, cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma))


# Shapes: an opacity from 0 to 1, for an image whose sides are about `side` pixels.


def _blob(rng: Generator, radius: float) -> Floats:
    size = 2 * int(2 * radius + 3)
    y, x = np.mgrid[:size, :size].astype(np.float32) - size / 2
    turn, stretch = rng.uniform(0, np.pi), _log_uniform(rng, 1, 1.8)
    along, across = x * np.cos(turn) + y * np.sin(turn), y * np.cos(turn) - x * np.sin(turn)
    distance = np.hypot(along / stretch, across * stretch) / radius
    distance *= np.exp(rng.uniform(0.05, 0.3) * _noise(rng, x.shape, radius * rng.uniform(0.4, 1)))
    softness = _log_uniform(rng, 1, max(1.5, radius / 4))
    return cast(Floats, np.clip((1 - distance) * radius / softness + 0.5, 0, 1).astype(np.float32))


def _spot(rng: Generator, side: float) -> Floats:
    return _blob(rng, _log_uniform(rng, 2, max(4, side / 25)))


def _patch(rng: Generator, side: float) -> Floats:
    return _blob(rng, _log_uniform(rng, max(4, side / 40), side / 3.5))


def _zone(rng: Generator, side: float) -> Floats:
    """A large area with straight borders, as a tool leaves."""
    length = side * rng.uniform(0.4, 1.2)
    size = int(1.5 * length)
    box = ((size / 2, size / 2), (length, length * rng.uniform(0.25, 1)), _heading(rng))
    zone = np.zeros((size, size), np.uint8)
    cv2.fillConvexPoly(zone, cv2.boxPoints(box).astype(np.int32), 1)
    return _blur(zone, _log_uniform(rng, 0.6, 2.5))


def _heading(rng: Generator) -> float:
    """Degrees. Often along an axis, like most grain and edges, among which a mark hides best."""
    return rng.normal(90 * rng.integers(4), 8) if rng.random() < 0.5 else rng.uniform(0, 360)


def _nick(rng: Generator, side: float) -> Floats:
    return _stroke(rng, _log_uniform(rng, 9, max(20, side / 8)), steps=6)


def _line(rng: Generator, side: float) -> Floats:
    return _stroke(rng, _log_uniform(rng, max(12, side / 15), side * 0.8), steps=16)


def _stroke(rng: Generator, length: float, steps: int) -> Floats:
    heading = np.radians(_heading(rng)) + rng.normal(0, 0.1, steps).cumsum()
    heading += rng.normal(0, rng.uniform(0, 0.4), steps)  # from a clean scratch to a jagged crack
    points = (np.column_stack([np.cos(heading), np.sin(heading)]) * length / steps).cumsum(axis=0)
    points += 6 - points.min(axis=0)
    width, height = (points.max(axis=0) + 6).astype(int)
    fine = np.zeros((2 * height, 2 * width), np.uint8)
    thickness = round(_log_uniform(rng, 2, 7))
    cv2.polylines(fine, [(2 * points).astype(np.int32)], False, 255, thickness, cv2.LINE_AA)
    line = _blur(cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA), 0.6)
    fading = np.clip(1 + 0.2 * _noise(rng, line.shape, max(6, length / 6)), 0, 1)
    return line / line.max() * fading


# Fills: what a window of a (height, width, channels) image would hold if it were all defect.


def _shade(image: Image, window: Window, rng: Generator) -> Floats:
    """A pit, crack or dark stain, or a glint of bare material."""
    pixels = image[window].astype(np.float32)
    mottle = 1 + rng.uniform(0, 0.3) * _noise(rng, pixels.shape, _log_uniform(rng, 2, 16))
    amount = _log_uniform(rng, 0.12, 0.8) * mottle[..., None]
    if rng.random() < 0.6 * min(1, pixels.mean() / 60):
        return pixels * (1 - amount)
    return pixels + amount * (pixels + 80)


def _stain(image: Image, window: Window, rng: Generator) -> Floats:
    """Foreign matter, of its own colour and grain."""
    pixels = image[window].astype(np.float32)
    colour = rng.uniform(0, 255) + rng.normal(0, 40, image.shape[2]).astype(np.float32)
    grain = rng.uniform(0, 30) * _noise(rng, pixels.shape, _log_uniform(rng, 1.5, 12))
    return pixels + rng.uniform(0.3, 1) * (colour + grain[..., None] - pixels)


def _refinish(image: Image, window: Window, rng: Generator) -> Floats:
    """A surface that is rougher or smoother than it should be."""
    pixels = image[window].astype(np.float32)
    smooth = np.atleast_3d(_blur(pixels, _log_uniform(rng, 1.5, 5)))
    gain = rng.uniform(0, 0.2) if rng.random() < 0.4 else rng.uniform(2, 4)
    return smooth * rng.uniform(0.85, 1.15) + gain * (pixels - smooth)


def _replace(image: Image, window: Window, rng: Generator) -> Floats:
    """Material that is missing, extra or out of place: another piece of the same photo."""
    height, width = image[window].shape[:2]
    turn = rng.uniform(0, 360) if rng.random() < 0.6 else 0
    to_source = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1)
    reach = _log_uniform(rng, 8, max(image.shape) / 2)
    to_source[:, 2] += rng.normal((window[1].start, window[0].start), reach)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    piece = cv2.warpAffine(image, to_source, (width, height), None, flags, cv2.BORDER_REFLECT)
    return np.atleast_3d(piece).astype(np.float32)


def _bend(image: Image, window: Window, rng: Generator) -> Floats:
    """A dent or a bent edge."""
    y, x = np.mgrid[window].astype(np.float32)
    size = max(x.shape)
    reach = rng.uniform(2, max(3, min(size / 8, 12)))
    x, y = (axis + reach * _noise(rng, x.shape, size / 4) for axis in (x, y))
    bent = cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.atleast_3d(bent).astype(np.float32)


# (share, shape, fill)
_SURFACE_KINDS: list[tuple[float, Shape, Fill]] = [
    (6, _spot, _shade),
    (3, _spot, _stain),
    (8, _nick, _shade),
    (10, _line, _shade),
    (2, _zone, _shade),
    (3, _zone, _refinish),
    (3, _patch, _shade),
    (3, _patch, _stain),
    (3, _patch, _refinish),
]
_STRUCTURAL_KINDS: list[tuple[float, Shape, Fill]] = [
    (3, _spot, _replace),
    (6, _patch, _replace),
    (3, _patch, _bend),
    (2, _zone, _replace),
]
