"""Tell a part from its background in photos that are not yet aligned.

A part is one cluster of sharp edges that stand out from the texture along the rim of the frame.
Uneven light and soft shadows have no sharp edges, and so do not count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Affine, Image, scaling, transform

Field: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]

SIDE = 512  # pixels; photos are studied at this size at most
RIM = 24  # pixels along the frame's edges that show what the background is like
WEAK, STRONG = (5.0, 2.0), (8.0, 3.5)  # a part's contrast: in sigmas, and at least in grey levels
SECOND = 0.08  # a blob with this share of the largest one's edges is another part
MIN_SIDE = 12  # pixels, at SIDE


@dataclass(frozen=True)
class Contrast:
    """How far each pixel of a reduced photo stands out from its surroundings."""

    levels: Field  # grey levels, signed; of the channel that differs most
    sigma: float  # their spread on the background
    to_photo: Affine

    def least(self, limit: tuple[float, float]) -> float:
        return max(limit[0] * self.sigma, limit[1])

    def above(self, limit: tuple[float, float]) -> Mask:
        return np.abs(self.levels) > self.least(limit)


@dataclass(frozen=True)
class Silhouette:
    photo: Image
    contrast: Contrast
    hull: NDArray[np.float64]  # (n, 2), convex, in the photo's pixels
    is_cut_off: bool


def find_silhouettes(photos: Sequence[Image]) -> list[Silhouette]:
    """The silhouettes of those photos that show exactly one part."""
    contrasts = [_contrast(photo) for photo in photos]
    fixtures = _fixtures(contrasts)
    if fixtures is not None:
        for contrast in contrasts:
            contrast.levels[fixtures] = 0
    found = (_silhouette(*pair) for pair in zip(photos, contrasts, strict=True))
    return [silhouette for silhouette in found if silhouette]


def _contrast(photo: Image) -> Contrast:
    height, width = photo.shape[:2]
    small = photo
    while max(small.shape[:2]) >= 2 * SIDE and min(small.shape[:2]) >= 2:
        small = np.asarray(cv2.resize(small, (small.shape[1] // 2, small.shape[0] // 2)))
    shrink = min(1, SIDE / max(small.shape[:2]))
    size = max(1, round(small.shape[1] * shrink)), max(1, round(small.shape[0] * shrink))
    smooth = cv2.GaussianBlur(cv2.resize(small, size).astype(np.float32), (0, 0), 1)

    channels = cv2.split(smooth - cv2.GaussianBlur(smooth, (0, 0), 2))
    levels = channels[0]
    for channel in channels[1:]:
        levels = np.where(np.abs(channel) > np.abs(levels), channel, levels)
    rim = np.concatenate([levels[:RIM], levels[-RIM:], levels[:, :RIM], levels[:, -RIM:]], None)
    sigma = float(np.quantile(np.abs(rim), 0.75)) / 1.15
    return Contrast(np.asarray(levels), sigma, scaling(width / size[0], height / size[1]))


def _fixtures(contrasts: list[Contrast]) -> Mask | None:
    """Rails and the like: what reaches in from the frame's edge, the same in every photo."""
    if len({contrast.levels.shape for contrast in contrasts}) != 1:
        return None
    always = np.mean([contrast.above(WEAK) for contrast in contrasts], axis=0) >= 0.9
    _, labels = cv2.connectedComponents(grow(always, 2).astype(np.uint8))
    outer = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    return grow(np.isin(labels, outer[outer > 0]), 2)


def _silhouette(photo: Image, contrast: Contrast) -> Silhouette | None:
    weak, strong = contrast.above(WEAK), contrast.above(STRONG)
    count, labels = cv2.connectedComponents(grow(weak, 3).astype(np.uint8))
    areas = np.bincount(labels[strong], minlength=count)
    largest = int(areas.argmax())
    if not largest:
        return None
    hull = cv2.convexHull(cv2.findNonZero((strong & (labels == largest)).astype(np.uint8)))
    covered = cv2.fillConvexPoly(np.zeros(weak.shape, np.uint8), hull, 1) > 0
    others = np.bincount(labels[strong & ~covered & (labels != largest)], minlength=1)
    left, top, width, height = cv2.boundingRect(hull)
    if others.max() > SECOND * areas[largest] or max(width, height) < MIN_SIDE:
        return None
    gap = min(left, top, weak.shape[1] - left - width, weak.shape[0] - top - height)
    corners = transform(contrast.to_photo, hull.reshape(-1, 2).astype(np.float64))
    return Silhouette(photo, contrast, corners, is_cut_off=gap == 0)


def grow(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0
