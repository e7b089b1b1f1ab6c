"""Fitting a head to good photos, at one scale and for a given amount of work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from linewarden.contract.geometry import Image
from linewarden.inference.runtime import Model
from linewarden.parallel import in_order
from linewarden.preprocess.crop import GRID
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.training.anomaly import maths
from linewarden.training.anomaly.effort import Work
from linewarden.training.anomaly.head import Evidence
from linewarden.training.anomaly.tiles import TileSampler
from linewarden.training.calibration import outliers
from linewarden.training.photos import Photo
from linewarden.training.split import Split

_MAX_PASSES = 10  # over the good photos; later ones are shifted and lit differently
_LEAST_SHIFT = 6.0  # a cell lies about 16 from the mean; room for the light to drift a little


@dataclass(frozen=True)
class FittedHead:
    evidence: Evidence
    max_shift: float  # see `Head`
    suspects: list[Photo]  # left out, because they look defective


def fit_head(backbone: Model, split: Split, spec: InputSpec, work: Work, seed: int) -> FittedHead:
    torch.manual_seed(seed)
    sampler = TileSampler(split.fit, spec, seed)
    count = min(sampler.count_for(work.good_pixels), _MAX_PASSES * sampler.tiles_per_pass)

    def good_cells(index: int) -> Tensor:
        return _cells(backbone, sampler.tile(index)).half()

    tiles = list(in_order(good_cells, range(count)))
    embed = maths.fit_embedding(torch.cat([tile[:: -(-count // 100)] for tile in tiles]))
    for index, cells in enumerate(in_order(lambda tile: embed(tile.float()).half(), tiles)):
        tiles[index] = cells  # in place, so that only one copy is held
    owners = [sampler.photo(index) for index in range(count)]
    good = torch.cat(tiles)
    tile_of = torch.arange(count).repeat_interleave(torch.tensor([len(tile) for tile in tiles]))
    groups = torch.tensor([split.group[photo] for photo in owners])
    chosen = maths.select_coreset(good, work.bank_size)

    first_pass = slice(sampler.tiles_per_pass)
    odd = _find_suspects(tiles[first_pass], groups[first_pass], good[chosen])
    suspects = list(dict.fromkeys(compress(owners, odd)))
    sound = [photo not in suspects for photo in owners]
    shifts = [float(tile.float().mean(0).norm()) for tile in compress(tiles, sound)]
    del tiles
    trusted = torch.tensor(sound)[tile_of]
    chosen = chosen[trusted[chosen]]
    bank, good = good[chosen].float(), good[trusted]
    sampler = TileSampler([photo for photo in split.fit if photo not in suspects], spec, seed)

    def defective_cells(index: int) -> tuple[Tensor, Tensor]:
        tile, mask = sampler.painted_tile(index, structural=work.structural)
        weights = _cell_weights(mask)
        return embed(_cells(backbone, tile)[weights > 0]).half(), weights[weights > 0]

    painted = in_order(defective_cells, range(sampler.count_for(work.painted_pixels)))
    defective, weights = map(torch.cat, zip(*painted, strict=True))
    classifiers = [
        maths.fit_classifier(good, defective, weights, work.steps) for _ in range(work.classifiers)
    ]
    allowances = maths.allowances(bank, groups[tile_of[chosen]])
    return FittedHead(
        Evidence(embed, bank, allowances, classifiers), max(_LEAST_SHIFT, *shifts), suspects
    )


def _cells(backbone: Model, tile: Image) -> Tensor:
    return torch.from_numpy(backbone(as_rgb(tile))["features"]).flatten(0, 1)


def _cell_weights(mask: NDArray[np.bool_]) -> Tensor:
    """How much each cell is worth as an example of a defect: 0 unless it holds a fair share of one.

    Large defects must not drown out small ones, and deep inside them a cell may well look good.
    """
    cover = mask.reshape(len(mask) // GRID, GRID, -1, GRID).mean(axis=(1, 3), dtype=np.float32)
    covered = (cover > 0) & (cover >= 0.4 * cv2.dilate(cover, np.ones((3, 3), np.uint8)))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(covered.view(np.uint8))
    sizes = stats[labels.astype(np.intp), cv2.CC_STAT_AREA].clip(min=1)
    return torch.from_numpy(covered * np.where(cover > 0.97, 0.1, 1) / np.sqrt(sizes)).flatten()


def _find_suspects(tiles: Sequence[Tensor], groups: Tensor, bank: Tensor) -> NDArray[np.bool_]:
    """Which tiles are too unlike the rest to trust: each would teach the model a defect."""
    parts = len(set(groups.tolist()))
    if parts < 5:
        return np.zeros(len(tiles), bool)
    scores = maths.strangeness(tiles, groups, bank, rank=min(5, 2 + parts // 12))
    # More cautious than for the threshold: a rare good part that is dropped here is never learnt.
    return outliers(scores, doubt=0.001)
