"""The detect check's model: from a region to one box for each thing in it.

Every detector has one tensor contract. It gives its k best candidates, before suppression:

    image   uint8    (n, height, width, 3)  RGB
    boxes   float32  (n, k, 4)  x0, y0, x1, y1 from the tile's top-left corner
    scores  float32  (n, k)     from 0 to 1, in any order
    labels  float32  (n, k)     indices of the card's classes
"""

from dataclasses import dataclass, replace

import numpy as np

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED
from linewarden.inference.boxes import Boxes, Detections, Floats, clip, concatenate, suppress, vote
from linewarden.inference.runtime import Model, Outputs
from linewarden.inference.seams import merge_tiles, seen_better_elsewhere
from linewarden.inference.tiles import run_tiles
from linewarden.preprocess.crop import Crop
from linewarden.recipe.card import Suppression


@dataclass(frozen=True)
class Proposals:
    """Every tile's candidates, in the crop's pixels."""

    by_tile: list[Detections]
    tiles: Boxes
    overlap: int
    unlisted: float  # the most that a candidate can score and have found no room on its list

    def detections(self, suppression: Suppression, confidence: Floats) -> Detections:
        """The things that score over the confidence of their class, the best first."""
        found = []
        for candidates in self.by_tile:
            own = suppress(candidates, suppression, confidence.min())
            own = own[own.scores > confidence[own.labels]]
            found.append(vote(own, candidates) if suppression.vote and len(own) else own)
        return merge_tiles(found, self.tiles, self.overlap)

    def candidates(self) -> Detections:
        """All but those that a seam cut."""
        if len(self.by_tile) == 1:
            return self.by_tile[0]
        return concatenate(
            [
                own[~seen_better_elsewhere(own.boxes, index, self.tiles)]
                for index, own in enumerate(self.by_tile)
            ]
        )


def propose(model: Model, image: Image, crop: Crop, classes: int, floor: float) -> Proposals:
    """While a tile has more candidates over `floor` than its list holds, tiles are made smaller."""
    while True:
        tiles = np.array([(x, y, x + w, y + h) for x, y, w, h in crop.tiles()], np.float64)
        by_tile, unlisted = [], 0.0
        for tile, outputs in zip(tiles, run_tiles(model, image, crop), strict=True):
            own = read_candidates(outputs, classes)
            unlisted = max(unlisted, float(own.scores.min()))
            by_tile.append(replace(own, boxes=clip(own.boxes + tile[[0, 1, 0, 1]], tile)))
        spec = crop.spec
        half = int((tiles[0, 2:].max() + spec.overlap) / 2) + 16
        if unlisted <= floor or spec.size or spec.fixed_tile or half < 2 * spec.overlap + 32:
            return Proposals(by_tile, tiles, spec.overlap, unlisted)
        crop = replace(crop, spec=spec.model_copy(update={"max_side": half}))


def read_candidates(outputs: Outputs, classes: int) -> Detections:
    scores, labels = outputs["scores"].astype(np.float64), outputs["labels"].astype(np.intp)
    if scores.min() < 0 or scores.max() > 1.01 or labels.min() < 0 or labels.max() >= classes:
        raise Undecidable(CAUSE_CHECK_FAILED, "the model gave a score or a class out of range")
    return Detections(outputs["boxes"].astype(np.float64), np.minimum(scores, 1), labels)
