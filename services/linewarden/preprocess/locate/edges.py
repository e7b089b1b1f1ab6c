"""The edge points of a template, at one resolution."""

from dataclasses import dataclass

import cv2
import numpy as np

from linewarden.contract.geometry import Image
from linewarden.preprocess.locate.poses import REST, Floats
from linewarden.preprocess.locate.probe import probe
from linewarden.preprocess.locate.pyramid import Pyramid

MIN_POINTS = 12
FAINTEST = 1.5  # grey levels per pixel; a template's fainter edges are never used
WEAK = 0.2  # nor are those below this share of its strong edges
DIMMEST = 0.05  # of the template's contrast; a scene's edges get full credit from twice this


@dataclass(frozen=True)
class Template:
    """A template with its border pixels repeated outwards, so that a tight crop keeps its edges."""

    pyramid: Pyramid
    mask: Image
    padding: int

    @staticmethod
    def padded(grey: Image, mask: Image, padding: int) -> "Template":
        pyramid = Pyramid(np.pad(grey, padding, mode="edge"))
        return Template(pyramid, np.pad(mask, padding), padding)


@dataclass(frozen=True)
class Edges:
    image: Image  # the padded template, reduced by `factor`
    factor: float
    home: Floats  # the pose at which the points lie on that image
    floor: float
    points: Floats
    trust: Floats  # 0 to 1 for each point: strong edges are the likeliest to be seen again

    def credit(self, points: Floats, pose: Floats) -> Floats:
        """How well each point lies on the template's own edges, when moved by `pose`."""
        return probe(self.image, self.factor, self.floor, points, self.home + pose - REST)[1]


def find_edges(template: Template, factor: float, pivot: Floats) -> Edges | None:
    """The edges of the template reduced by `factor`, or None if it has too few."""
    image = template.pyramid.at(factor)
    dx, dy = cv2.spatialGradient(image)
    # Not cv2.magnitude, whose rounding varies with where the arrays lie in memory.
    slope = np.sqrt(np.square(dx, dtype=np.float32) + np.square(dy, dtype=np.float32)) / 8
    grow = np.array([[factor, 0, 0], [0, factor, 0]])
    inside = cv2.warpAffine(template.mask, grow, image.shape[::-1], flags=cv2.INTER_NEAREST) > 0
    ridges = inside & (cv2.Canny(dx, dy, 8 * FAINTEST, 8 * FAINTEST, L2gradient=True) > 0)
    if np.count_nonzero(ridges) < MIN_POINTS:
        return None

    # Weighting by energy lets a short outline outvote any amount of faint noise.
    ranked = np.sort(slope[ridges])
    energy = np.cumsum(ranked.astype(np.float64) ** 2)
    strong = float(ranked[np.searchsorted(energy, energy[-1] / 2)])
    noise = float(np.quantile(slope[inside][::3], 0.25))
    rows, columns = np.nonzero(ridges & (slope >= np.clip(5 * noise, WEAK * strong, strong / 2)))
    strength = slope[rows, columns].astype(np.float64)

    home = np.array([*(pivot + template.padding), 0.0, 1.0])
    points = np.ones((len(rows), 5))
    points[:, :2] = np.column_stack([columns, rows]) / factor - home[:2]
    points[:, 2:4] = np.column_stack([dx[rows, columns], dy[rows, columns]]) / 8 / strength[:, None]
    floor = max(FAINTEST / 4, DIMMEST * float(np.median(strength)))
    for _ in range(2):  # each point goes to where a search will see it
        offset, credit = probe(image, factor, floor, points, home)
        points[:, :2] += points[:, 2:4] * offset[:, None] / factor
    keep = (credit > 0.8) & (np.abs(offset) < 0.3)
    if np.count_nonzero(keep) < MIN_POINTS:
        return None

    # An edge at the template's border is placed by pixels that were made up.
    clear = cv2.erode(inside.astype(np.uint8), np.ones((5, 5), np.uint8))[rows, columns]
    trust = np.minimum(strength / (0.7 * strong), 1)
    points[:, 4] = trust * np.where(clear, 1, 0.1)
    return Edges(image, factor, home, floor, points[keep], trust[keep])


def spread(points: Floats, trust: Floats, count: int) -> Floats:
    """At most `count` points, from all places and directions in proportion to their trust."""
    cell = (points[:, :2] - points[:, :2].min(0)) * 5.99 // max(np.ptp(points[:, :2]), 1)
    order = np.lexsort((np.arctan2(points[:, 3], points[:, 2]), cell[:, 0], cell[:, 1]))
    total = np.cumsum(trust[order])
    count = max(min(count, round(total[-1])), min(count, MIN_POINTS))
    chosen = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
    return np.asarray(points[order[chosen]])
