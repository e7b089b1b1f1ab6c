"""Judging a head on held-out good photos, and on defects painted on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from linewarden.contract.geometry import Image
from linewarden.inference.runtime import Model
from linewarden.parallel import in_order
from linewarden.preprocess.crop import cut_tiles
from linewarden.recipe.card import InputSpec
from linewarden.training.anomaly.head import Evidence, Scoring
from linewarden.training.defects import Mask, add_defects
from linewarden.training.photos import Photo

# Painted defects flatter a classifier that was taught on their like, so it never has all the say.
_CLASSIFIER_SHARES = (0.35, 0.5, 0.65)
_WORST_CELLS = (1, 3, 6)


class Blend(NamedTuple):
    classifier_share: float
    worst_cells: int


@dataclass(frozen=True)
class Observed:
    """The evidence, (tiles, rows, columns, 2), for each good and each painted photo."""

    good: list[Tensor]
    painted: list[Tensor]

    def best_blend(self) -> Blend:
        """The one that best tells painted from good. A near tie goes to the middle way."""

        def merit(blend: Blend) -> float:
            middling = (blend.classifier_share == 0.5) + (blend.worst_cells == 3)
            return self.auroc(blend) + 0.006 * middling

        return max(map(Blend._make, product(_CLASSIFIER_SHARES, _WORST_CELLS)), key=merit)

    def auroc(self, blend: Blend) -> float:
        """The chance that a painted photo scores above a good one."""
        scoring = self.scoring(blend)
        margins = np.subtract.outer(_scores(self.painted, scoring), _scores(self.good, scoring))
        return float(np.mean(np.sign(margins) + 1) / 2)

    def scoring(self, blend: Blend) -> Scoring:
        """Scaled so that the calmest cells have a heat of 0, and a usual good part scores 1."""
        cells = torch.cat([tiles.flatten(0, 2) for tiles in self.good]).numpy()
        # Each kind of evidence is counted in the length of its own tail over good cells.
        tails = np.ptp(np.quantile(cells, [0.9, 0.999], axis=0), axis=0) + 1e-6
        weights = np.array([1 - blend.classifier_share, blend.classifier_share]) / tails
        terms = np.append(weights, -np.quantile(cells @ weights, 0.01))
        usual = np.median(_scores(self.good, Scoring(blend.worst_cells, *terms.tolist())))
        return Scoring(blend.worst_cells, *(terms / max(usual, 1e-3)).tolist())


def observe(
    backbone: Model,
    evidence: Evidence,
    photos: Sequence[Photo],
    spec: InputSpec,
    good: int,
    painted: int,
) -> Observed:
    """Look at so many of the photos, and so many copies with one defect each in their region.

    The defects are painted on the frame, and so are the same for any scale.
    """
    photos = photos[:good]

    def look(index: int) -> Tensor | None:
        photo = photos[index % len(photos)]
        image = photo.load()
        if index >= len(photos):
            image, mask = add_defects(
                image, np.random.default_rng(index), 1, _inspected(photo, image)
            )
            if not mask.any():
                return None
        tiles = cut_tiles(image, photo.crop(spec))
        return torch.stack([evidence(torch.from_numpy(backbone(t)["features"])) for t in tiles])

    seen = [cells for cells in in_order(look, range(len(photos) + painted)) if cells is not None]
    return Observed(seen[: len(photos)], seen[len(photos) :])


def _inspected(photo: Photo, image: Image) -> Mask:
    """The pixels of the frame that are both in the region and on the part."""
    height, width = image.shape[:2]
    corners = np.rint(photo.crop().corners()).astype(np.int32)
    region = cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners, 1) > 0
    return region & photo.part_mask(np.eye(3), width, height)


def _scores(photos: Sequence[Tensor], scoring: Scoring) -> list[float]:
    return [float(scoring.score(scoring.heat(tiles)).max()) for tiles in photos]
