"""Defects painted on good photos, for want of real ones."""

from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.training import marks
from linewarden.training.marks import Fill, Floats, Shape, Window

Mask: TypeAlias = NDArray[np.bool_]

_ATTEMPTS = 8
_CELL = 8
_USUAL_SIDE = 300  # pixels; the smallest defects are sized for an image of this side
_MIN_CHANGE = 0.12  # of the surrounding brightness, for a change to count as a defect

# (share, shape, fill)
_SURFACE_KINDS: list[tuple[float, Shape, Fill]] = [
    (6, marks.spot, marks.shade),
    (3, marks.spot, marks.stain),
    (8, marks.nick, marks.shade),
    (10, marks.line, marks.shade),
    (2, marks.zone, marks.shade),
    (3, marks.zone, marks.refinish),
    (3, marks.patch, marks.shade),
    (3, marks.patch, marks.stain),
    (3, marks.patch, marks.refinish),
]
_STRUCTURAL_KINDS: list[tuple[float, Shape, Fill]] = [
    (3, marks.spot, marks.replace),
    (6, marks.patch, marks.replace),
    (3, marks.patch, marks.bend),
    (3, marks.spot, marks.bend),
    (4, marks.spot, marks.wear),
    (2, marks.zone, marks.replace),
]


def add_defects(
    image: Image, rng: Generator, count: int, within: Mask, *, structural: bool = True
) -> tuple[Image, Mask]:
    """A copy with defects centred `within`, and their mask. One that would not show is left out.

    Without `structural`, only the surface changes, and no material moves.
    """
    painted, mask = image.copy(), np.zeros(image.shape[:2], bool)
    pixels, allowed = np.atleast_3d(painted), within[::_CELL, ::_CELL]
    if not allowed.any():
        return painted, mask
    # Defects go mostly where there is detail, which is where a part is and a backdrop is not.
    small = pixels[::_CELL, ::_CELL].mean(axis=2, dtype=np.float32)
    detail = marks.blur(np.abs(small - marks.blur(small, 1.5)), 0.7)
    odds = (detail + 0.1 * detail.mean() + 1e-3) * allowed
    side = _CELL * np.sqrt(allowed.sum())
    # A finer camera is taken to look for finer defects, though not in proportion.
    zoom = max(1.0, np.sqrt(side / _USUAL_SIDE))
    kinds = _SURFACE_KINDS + _STRUCTURAL_KINDS if structural else _SURFACE_KINDS
    shares = np.array([share for share, _, _ in kinds])

    for _ in range(count * _ATTEMPTS):
        _, shape, fill = kinds[rng.choice(len(kinds), p=shares / shares.sum())]
        drawn = cv2.resize(shape(rng, side / zoom), None, fx=zoom, fy=zoom)
        alpha, window = _place(drawn, odds, mask.shape, rng)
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


def add_dust(image: Image, rng: Generator, count: int, belt: Mask) -> Image:
    """A copy with faint specks and fibres on the belt. They are no fault of the part's."""
    dusty, odds = image.copy(), belt[::_CELL, ::_CELL].astype(np.float32)
    pixels = np.atleast_3d(dusty)
    for _ in range(count if odds.any() else 0):
        shape = marks.nick if rng.random() < 0.6 else marks.spot
        alpha, window = _place(shape(rng, 100), odds, belt.shape, rng)
        before = pixels[window].astype(np.float32)
        # Dark on a light belt, and light on a dark one.
        change = marks.log_uniform(rng, 0.06, 0.3) * (before + 20) * np.sign(100 - before.mean())
        pixels[window] = np.rint(before + (alpha * belt[window])[..., None] * change).clip(0, 255)
    return dusty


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
