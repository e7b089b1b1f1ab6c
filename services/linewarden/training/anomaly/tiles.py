"""The tiles that a model is fitted on."""

from collections.abc import Sequence
from typing import cast

import cv2
import numpy as np

from linewarden.contract.geometry import Image, translation
from linewarden.preprocess.crop import GRID, warp
from linewarden.recipe.card import InputSpec
from linewarden.training.defects import Mask, add_defects, add_dust
from linewarden.training.photos import Photo

_DEFECTS_PER_TILE = 4
_SPECKS_PER_TILE = 3


class TileSampler:
    """An endless, numbered series of tiles: each photo in turn, first as serving would cut it."""

    def __init__(self, photos: Sequence[Photo], spec: InputSpec, seed: int) -> None:
        self._photos, self._seed = photos, seed
        self._crops = [photo.crop(spec) for photo in photos]
        self._tiles = [list(crop.tiles()) for crop in self._crops]
        self.tiles_per_pass = len(photos) * max(map(len, self._tiles))

    def count_for(self, pixels: float) -> int:
        """How many tiles hold about so many pixels."""
        sizes = [width * height for tiles in self._tiles for _, _, width, height in tiles]
        return max(8, round(pixels / max(float(np.mean(sizes)), 40_000)))

    def photo(self, index: int) -> Photo:
        return self._photos[index % len(self._photos)]

    def tile(self, index: int) -> Image:
        return self._cut(index)[0]

    def painted_tile(self, index: int, structural: bool = True) -> tuple[Image, Mask]:
        tile, part = self._cut(index)
        rng = np.random.default_rng([self._seed, index, 1])
        return add_defects(tile, rng, _DEFECTS_PER_TILE, part, structural=structural)

    def _cut(self, index: int) -> tuple[Image, Mask]:
        """A tile, and where the part is in it. Each repeat is shifted, lit and dusted anew."""
        turn, which = divmod(index, len(self._photos))
        photo, tiles = self._photos[which], self._tiles[which]
        x, y, width, height = tiles[(turn + which) % len(tiles)]
        to_frame = self._crops[which].to_frame @ translation(x, y)
        rng, is_repeat = np.random.default_rng([self._seed, index, 0]), turn >= len(tiles)
        if is_repeat:
            to_frame = to_frame @ translation(*rng.uniform(-GRID / 4, GRID / 4, 2))
        tile = warp(photo.load(), to_frame, width, height)
        part = photo.part_mask(to_frame, width, height)
        if is_repeat:
            lit = cast(Image, cv2.convertScaleAbs(tile, alpha=np.exp(rng.normal(0, 0.04))))
            tile = add_dust(lit, rng, _SPECKS_PER_TILE, ~part)
        return tile, part
