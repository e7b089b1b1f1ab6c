"""Make a template from sightings of a part: lay it level, box it, and keep what they share."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import (
    Affine,
    Image,
    Pose,
    invert,
    scaling,
    transform,
    translation,
)
from linewarden.preprocess.locate.pyramid import to_grey
from linewarden.training.silhouettes import Silhouette, grow

Points: TypeAlias = NDArray[np.float64]

MARGIN = 0.01  # of the part's length, on every side
BLENDED = 24  # photos at most in a template
DETAIL = 800  # pixels along a template, at most, while it is blended
SURE = 0.9  # a match with this score is more exact than any silhouette
ASTRAY = 1.5  # pixels of a reduced photo; a silhouette is no more exact than this
SHARED = 0.7  # of its energy; detail that the photos share less than this is faded
STUDY = 640  # pixels across the canvas on which silhouettes are compared
# Faint contrast (in sigmas, and least grey levels) counts if this share of the photos have it.
FAINT = {(1.5, 1.0): 0.7, (3.0, 1.5): 0.3}


@dataclass(frozen=True)
class Sighting:
    """A silhouette, and the map to its photo from coordinates that move with the part."""

    silhouette: Silhouette
    to_photo: Affine
    score: float = 1.0

    @property
    def hull(self) -> Points:
        return transform(invert(self.to_photo), self.silhouette.hull)


def make_template(sightings: Sequence[Sighting]) -> tuple[Image, Image]:
    """A level template and its mask."""
    hull = _hull(np.vstack([sighting.hull for sighting in sightings]))
    turn = Pose(0, 0, _level(hull)).affine((1, 1))
    left, top, width, height = _box_around(transform(turn.T, hull))
    to_part = turn @ translation(left, top)
    size = min(width, DETAIL), math.ceil(height * min(1, DETAIL / width))
    enlarge = scaling(width / size[0], height / size[1])
    layers = (
        to_grey(_warp(sighting.silhouette.photo, sighting.to_photo @ to_part @ enlarge, size))
        for sighting in sightings[:BLENDED]
    )
    template = cv2.resize(_blend(layers, size[0] // 60 * 2 + 3), (width, height))
    mask = _fill(transform(invert(to_part), hull), (width, height))
    return np.asarray(template), grow(mask, 3).astype(np.uint8) * np.uint8(255)


def centred(sightings: Sequence[Sighting]) -> list[Sighting]:
    """The sightings, shifted to bring their silhouettes together if the matches are in doubt.

    A pattern that differs from part to part, such as the thread of a screw that rolls, draws a
    match off by up to half its pitch. Blended like that it would stay in the template for good.
    """
    if min(sighting.score for sighting in sightings) >= SURE:
        return list(sightings)
    middles = np.array([(s.hull.min(axis=0) + s.hull.max(axis=0)) / 2 for s in sightings])
    shifts = middles - np.median(middles, axis=0)
    pixel = max(sighting.silhouette.contrast.to_photo[0, 0] for sighting in sightings)
    shifts[np.abs(shifts) < ASTRAY * pixel] = 0
    return [
        replace(sighting, to_photo=sighting.to_photo @ translation(*shift))
        for sighting, shift in zip(sightings, shifts, strict=True)
    ]


def make_region(sightings: Sequence[Sighting]) -> tuple[int, int, int, int]:
    """The box that holds the part in every photo. The more its shape varies, the more room."""
    hulls = [sighting.hull for sighting in sightings]
    ends = np.array([[hull.min(axis=0), hull.max(axis=0)] for hull in hulls])
    room = np.median(np.abs(ends - np.median(ends, axis=0)), axis=0)
    widened = ends.min(axis=0)[0] - room[0], ends.max(axis=0)[1] + room[1]
    return _box_around(np.vstack([*widened, _faint_places(sightings)]))


def _box_around(points: Points) -> tuple[int, int, int, int]:
    """The box that holds these points, with a margin."""
    margin = 1 + MARGIN * np.ptp(points, axis=0).max()
    left, top = np.floor(points.min(axis=0) - margin).astype(int).tolist()
    right, bottom = np.ceil(points.max(axis=0) + margin).astype(int).tolist()
    return left, top, right - left + 1, bottom - top + 1


def agreement(sightings: Sequence[Sighting]) -> NDArray[np.float64]:
    """Each silhouette's intersection over union with the typical one."""
    to_canvas = invert(_canvas(sightings, 1.1))
    masks = np.array([_fill(transform(to_canvas, s.hull), (STUDY, STUDY)) for s in sightings])
    typical = masks.mean(axis=0) >= 0.5
    return np.asarray((masks & typical).sum(axis=(1, 2)) / (masks | typical).sum(axis=(1, 2)))


def _faint_places(sightings: Sequence[Sighting]) -> Points:
    """Where edges move with the part, pins too faint to trust in one photo among them."""
    to_part = _canvas(sightings, 2.5)
    lighter, darker = np.zeros((2, len(FAINT), STUDY, STUDY), np.uint16)
    for sighting in sightings:
        contrast = sighting.silhouette.contrast
        to_small = invert(contrast.to_photo) @ sighting.to_photo @ to_part
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        levels = cv2.warpAffine(contrast.levels, to_small[:2], (STUDY, STUDY), flags=flags)
        least = np.array([contrast.least(limit) for limit in FAINT], np.float32)[:, None, None]
        lighter += levels > least
        darker += levels < -least
    needed = np.array(list(FAINT.values()))[:, None, None] * len(sightings)
    _, rows, columns = np.nonzero(np.maximum(lighter, darker) > np.maximum(needed, 2))
    return transform(to_part, np.column_stack([columns, rows]).astype(np.float64))


def _canvas(sightings: Sequence[Sighting], reach: float) -> Affine:
    """The map from a square canvas, `reach` times the part's length across, to its coordinates."""
    left, top, width, height = _box_around(np.vstack([sighting.hull for sighting in sightings]))
    side = reach * max(width, height)
    corner = translation(left + (width - side) / 2, top + (height - side) / 2)
    return corner @ scaling(side / STUDY, side / STUDY)


def _level(hull: Points) -> float:
    """The angle of the part's long side, from -90 to 90 degrees."""

    def sides(angle: float) -> Points:
        return np.asarray(np.ptp(transform(Pose(0, 0, -angle).affine((1, 1)), hull), axis=0))

    angles = [angle for angle in np.arange(-90, 90, 0.5) if np.diff(sides(angle)) <= 0]
    tightest = min(angles, key=lambda angle: sides(angle).prod())
    moments = cv2.moments(hull.astype(np.float32))
    axis = -math.degrees(math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2
    # A round part is left as it lies, and a tapered one is laid along its axis, not its flank.
    length, breadth = sides(tightest)
    natural = 0.0 if length < 1.05 * breadth else axis
    return natural if sides(natural).prod() < 1.05 * length * breadth else float(tightest)


def _hull(points: Points) -> Points:
    return cv2.convexHull(points.astype(np.float32)).reshape(-1, 2).astype(np.float64)


def _fill(hull: Points, size: tuple[int, int]) -> NDArray[np.bool_]:
    canvas = np.zeros(size[::-1], np.uint8)
    return cv2.fillConvexPoly(canvas, np.rint(hull).astype(np.int32), 1) > 0


def _warp(photo: Image, to_photo: Affine, size: tuple[int, int]) -> Image:
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
    return np.asarray(cv2.warpAffine(photo, to_photo[:2], size, flags=flags, borderMode=border))


def _blend(layers: Iterable[Image], window: int) -> Image:
    """The mean of aligned photos, with its detail faded wherever they disagree about it."""

    def blur(field: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.asarray(cv2.blur(cv2.blur(field, (window, window)), (window, window)))

    total, energy, count = np.zeros(1, np.float32), np.zeros(1, np.float32), 0
    for layer in layers:
        grey = layer.astype(np.float32)
        total, energy, count = total + grey, energy + (grey - blur(grey)) ** 2, count + 1
    mean = total / count
    detail = mean - blur(mean)
    shared = (blur(detail**2) + 0.01) / (blur(energy / count) + 0.01)
    faded = mean - detail * np.clip(1 - shared / SHARED, 0, 1)
    return np.asarray(np.rint(faded), np.uint8)
