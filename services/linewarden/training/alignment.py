"""Decide from good photos whether a part moves, and how to find it and crop it if so."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Image, transform
from linewarden.preprocess.decode import as_rgb
from linewarden.preprocess.locate import DEFAULT_MIN_SCORE, Match, Matcher
from linewarden.preprocess.locate.pyramid import to_grey
from linewarden.training.silhouettes import Silhouette, find_silhouettes
from linewarden.training.template import (
    BLENDED,
    Sighting,
    agreement,
    centred,
    make_region,
    make_template,
)

NEARLY_ALL = 0.95  # of the photos; the rest may be mis-shots
STAYS_PUT = 0.05  # of its length; a part that moves less is inspected where it lies
FILLS = 0.7  # of the frame's area; a larger region gains nothing
LOWEST_SCORE = 0.3
RELIABLE = 0.5  # the score of the worst good photo, at least
DAMAGE = 0.6  # a defective part is still found with this share of the worst good score
SAME_SHAPE = 0.7  # intersection over union of each aligned silhouette with the typical one
ONE_SIZE = 0.01  # parts whose scales differ by less are searched for at one scale


@dataclass(frozen=True)
class Alignment:
    template: Image  # grey
    mask: Image | None
    max_angle: float
    scale: tuple[float, float]
    min_score: float
    region: tuple[int, int, int, int]  # x, y, width, height in template pixels; may reach outside


def learn_alignment(photos: Sequence[Image]) -> Alignment | None:
    """How to align the one moving part that these photos show, or None if they show anything else.

    A region that left out some of a part would let defects escape, so any doubt gives None.
    """
    silhouettes = [found for found in find_silhouettes(photos) if not found.is_cut_off]
    if len(silhouettes) < max(2, NEARLY_ALL * len(photos)):
        return None
    lengths = np.array([_length(silhouette) for silhouette in silhouettes])
    sizes = lengths / np.sort(lengths)[len(lengths) // 2]
    if not 0.5 < sizes.min() <= sizes.max() < 2:
        return None

    # The most typical photo starts the template off. Each round then blends the aligned photos.
    silhouettes = [silhouettes[i] for i in np.argsort(np.abs(sizes - 1), kind="stable")]
    sightings = [Sighting(silhouettes[0], np.eye(3))]
    scale = _scale_range(sizes)
    for sample in (silhouettes[:BLENDED], silhouettes[:BLENDED], silhouettes):
        template, mask = make_template(centred(sightings))
        try:
            matcher = Matcher(template, mask, scale=scale)
        except InputError:  # a blur with no edges
            return None
        matches, sightings = [], []
        for silhouette in sample:
            for match in matcher.find(silhouette.photo, min_score=LOWEST_SCORE):
                matches.append(match)
                sightings.append(
                    Sighting(silhouette, match.pose.affine(template.shape), match.score)
                )
        if len(sightings) < len(sample) / 2:
            return None

    # Every silhouette counts here, since a good part that is not found would be a false reject.
    if len(matches) < len(silhouettes) or min(match.score for match in matches) < RELIABLE:
        return None
    if agreement(sightings).min() < SAME_SHAPE or _travel(sightings) < STAYS_PUT * lengths.mean():
        return None
    region = make_region(sightings)
    if region[2] * region[3] > FILLS * np.median([np.prod(photo.shape[:2]) for photo in photos]):
        return None
    return _alignment(template, mask, matches, region)


def alignment_from_template(template: Image, photos: Sequence[Image]) -> Alignment:
    """How to align the part in a user's own template. The region is the template's extent."""
    grey = to_grey(template)
    for scale in ((1.0, 1.0), (0.8, 1.25)):
        matcher = Matcher(grey, scale=scale)
        matches = [match for photo in photos for match in matcher.find(photo)]
        if matches and len(matches) >= NEARLY_ALL * len(photos):
            return _alignment(grey, None, matches, (0, 0, grey.shape[1], grey.shape[0]))
    raise InputError(
        f"The template was found in only {len(matches)} of {len(photos)} photos. "
        "Crop it from one of them, without resizing it, around edges that every part has."
    )


def draw_left_out(photo: Image, corners: NDArray[np.float64]) -> Image:
    """The photo in RGB, with the region outlined and all that it leaves out dimmed and hatched."""
    picture = as_rgb(photo)
    outline = np.rint(corners).astype(np.int32)
    rows, columns = photo.shape[:2]
    pen = max(1, max(rows, columns) // 400)
    shaded = picture // 2
    for x in range(0, rows + columns, 14 * pen):
        cv2.line(shaded, (x, 0), (x - rows, rows), (200, 90, 70), pen, cv2.LINE_AA)
    inside = cv2.fillConvexPoly(np.zeros((rows, columns), np.uint8), outline, 1)
    cv2.copyTo(picture, inside, shaded)
    return np.asarray(cv2.polylines(shaded, [outline], True, (0, 200, 90), 2 * pen, cv2.LINE_AA))


def _alignment(
    template: Image, mask: Image | None, matches: list[Match], region: tuple[int, int, int, int]
) -> Alignment:
    """Limits that hold these matches, with room for the parts that the photos did not show."""
    angles = np.abs([match.pose.angle for match in matches])
    is_round = np.median(angles) == 0
    worst = min(match.score for match in matches)
    return Alignment(
        template,
        mask,
        max_angle=0.0 if is_round else min(180.0, float(round(1.5 * angles.max() + 20))),
        scale=_scale_range(np.array([match.pose.scale for match in matches])),
        min_score=round(min(max(DAMAGE * worst, LOWEST_SCORE), DEFAULT_MIN_SCORE), 2),
        region=region,
    )


def _scale_range(scales: NDArray[np.float64]) -> tuple[float, float]:
    if np.abs(scales - 1).max() < ONE_SIZE:
        return 1.0, 1.0
    room = 2 * ONE_SIZE + float(np.ptp(scales)) / 4
    return round(float(scales.min()) / (1 + room), 2), round(float(scales.max()) * (1 + room), 2)


def _length(silhouette: Silhouette) -> float:
    return 2 * cv2.minEnclosingCircle(silhouette.hull.astype(np.float32))[1]


def _travel(sightings: list[Sighting]) -> float:
    """How far the part's outline strays from its usual place, in pixels, mis-shots aside."""
    places = np.array([transform(sighting.to_photo, sightings[0].hull) for sighting in sightings])
    strays = np.linalg.norm(places - np.median(places, axis=0), axis=2).max(axis=1)
    return float(np.quantile(strays, 0.9))
