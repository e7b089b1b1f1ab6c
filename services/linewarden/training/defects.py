"""Defects put on good photos, for want of real ones: painted, or cut out of other photos."""

from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from linewarden.contract.geometry import Image, Pose, translation
from linewarden.preprocess.decode import as_rgb
from linewarden.preprocess.locate.pyramid import to_grey
from linewarden.training import marks
from linewarden.training.marks import Fill, Floats, Shape, Window

Mask: TypeAlias = NDArray[np.bool_]

_ATTEMPTS = 8
_CELL = 8
_USUAL_SIDE = 300  # pixels; the smallest defects are sized for an image of this side
_MIN_CHANGE = 0.12  # of the surrounding brightness, for a change to count as a defect
_CORE = 0.4  # the opacity from which a pixel belongs to a defect's mask

_SURROUND = 3 * _CELL  # pixels around a real defect that say where it may be pasted
_ZOOM = 1.25  # a pasted defect is up to so many times larger or smaller
_GREY = 0.1  # and its gain differs by up to this share, its level by this share of 100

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
_DUST: list[Shape] = [marks.spot, marks.nick, marks.line]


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
        if (alpha > _CORE).any() and _lay(pixels, mask, window, alpha, fill(pixels, window, rng)):
            count -= 1
            if count == 0:
                break
    return painted, mask


@dataclass(frozen=True)
class Cutout:
    """A real defect, in the middle of a square that also holds what surrounded it."""

    pixels: Image
    mask: Mask


def cut_out(image: Image, mask: Mask) -> Cutout:
    """The defects of one photo, which stay together."""
    centre, radius = cv2.minEnclosingCircle(cv2.findNonZero(mask.view(np.uint8)))
    side = 2 * round(radius + 2 * _SURROUND)
    to_square = translation(side // 2 - round(centre[0]), side // 2 - round(centre[1]))[:2]
    pixels = cv2.warpAffine(image, to_square, (side, side), borderMode=cv2.BORDER_REPLICATE)
    marked = cv2.warpAffine(mask.view(np.uint8), to_square, (side, side)) > 0
    return Cutout(np.asarray(pixels, np.uint8), marked)


def paste_defect(image: Image, cutout: Cutout, rng: Generator) -> tuple[Image, Mask]:
    """A copy with the defect turned, scaled and shifted in grey, and its mask.

    It goes where the photo looks like what surrounded it, so a chip off a rim lands on a rim and
    not on the belt. If it shows nowhere, the mask is empty.
    """
    pasted, mask = image.copy(), np.zeros(image.shape[:2], bool)
    pixels, side = np.atleast_3d(pasted), len(cutout.mask)
    source = (as_rgb if image.ndim == 3 else to_grey)(cutout.pixels)
    for _ in range(_ATTEMPTS):
        zoom = marks.log_uniform(rng, 1 / _ZOOM, _ZOOM)
        # An odd number of cells, so that the defect's middle is the middle of one.
        size = (_CELL * (round(side * zoom / _CELL) | 1),) * 2
        pose = Pose((size[0] - 1) / 2, (size[1] - 1) / 2, rng.uniform(0, 360), zoom)
        turn = pose.affine(cutout.mask.shape)[:2]
        piece = np.atleast_3d(cv2.warpAffine(source, turn, size, borderMode=cv2.BORDER_REPLICATE))
        alpha = marks.blur(cv2.warpAffine(cutout.mask.astype(np.float32), turn, size), 0.7)
        lit = piece * rng.uniform(1 - _GREY, 1 + _GREY) + 100 * rng.uniform(-_GREY, _GREY)
        odds = _likeness(pixels, piece, alpha > 0.01)
        layers, window = _place(np.dstack([alpha, lit]), odds, mask.shape, rng)
        if _lay(pixels, mask, window, layers[..., 0], layers[..., 1:]):
            break
    return pasted, mask


def add_dust(image: Image, rng: Generator, count: int, belt: Mask) -> Image:
    """A copy with faint specks and fibres on the belt. They are no fault of the part's."""
    dusty, odds = image.copy(), belt[::_CELL, ::_CELL].astype(np.float32)
    pixels = np.atleast_3d(dusty)
    for _ in range(count if odds.any() else 0):
        shape = _DUST[rng.integers(len(_DUST))]
        alpha, window = _place(shape(rng, 100), odds, belt.shape, rng)
        before = pixels[window].astype(np.float32)
        # Dark on a light belt, and light on a dark one.
        change = marks.log_uniform(rng, 0.06, 0.3) * (before + 20) * np.sign(100 - before.mean())
        pixels[window] = np.rint(before + (alpha * belt[window])[..., None] * change).clip(0, 255)
    return dusty


def _likeness(pixels: Image, piece: Floats, defect: Mask) -> Floats:
    """For each cell of a photo, the odds that it has the surroundings of this defect."""
    grey, sought, covered = (
        marks.blur(np.atleast_3d(planes).mean(axis=2), _CELL / 3)[::_CELL, ::_CELL]
        for planes in (pixels, piece, defect)
    )
    inside = (covered > 0.05).view(np.uint8)
    ring = cv2.dilate(inside, np.ones((3, 3), np.uint8), iterations=_SURROUND // _CELL) - inside
    grey = np.pad(grey, len(sought) // 2, "edge")
    error = cv2.matchTemplate(grey, sought, cv2.TM_SQDIFF, mask=ring).clip(0) / max(1, ring.sum())
    # Along a texture, many places are nearly as good as the best.
    return np.asarray(error <= 1.2 * error.min() + 4, np.float32)


def _lay(pixels: Image, mask: Mask, window: Window, alpha: Floats, defect: Floats) -> bool:
    """Blend a defect into the pixels and add it to the mask, unless it would not show."""
    before, core = pixels[window].astype(np.float32), alpha > _CORE
    if not core.any():
        return False
    change = np.clip(defect, 0, 255) - before
    strength = np.sqrt(np.square(change[core]).mean()) / (before[core].mean() + 20)
    # The smaller a defect, the stronger it must be to stand out from the grain.
    if strength <= _MIN_CHANGE * (0.6 + 8 / np.sqrt(core.sum())):
        return False
    pixels[window] = np.rint(before + alpha[..., None] * change)
    mask[window] |= core
    return True


def _place(
    alpha: Floats, odds: Floats, shape: tuple[int, ...], rng: Generator
) -> tuple[Floats, Window]:
    """The part of a shape that falls in the image, and where."""
    cumulative = odds.cumsum(dtype=np.float64)
    cell = np.unravel_index(np.searchsorted(cumulative, rng.uniform(0, cumulative[-1])), odds.shape)
    top, left = (
        int(min(index * _CELL + rng.integers(_CELL), side - 1) - size // 2)
        for index, size, side in zip(cell, alpha.shape[:2], shape, strict=True)
    )
    alpha = alpha[max(0, -top) : shape[0] - top, max(0, -left) : shape[1] - left]
    top, left = max(0, top), max(0, left)
    return alpha, np.s_[top : top + alpha.shape[0], left : left + alpha.shape[1]]
