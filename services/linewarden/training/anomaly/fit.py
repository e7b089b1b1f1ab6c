"""Fitting a head to good photos, at one scale and for a given amount of work."""

from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Fitted:
    evidence: Evidence
    suspects: list[Photo]  # left out, because they look defective


def fit_head(backbone: Model, split: Split, spec: InputSpec, work: Work, seed: int) -> Fitted:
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
    bank, suspects = _build_bank(tiles, owners, split, work.bank_size)
    good = torch.cat([t for t, photo in zip(tiles, owners, strict=True) if photo not in suspects])
    del tiles
    sampler = TileSampler([photo for photo in split.fit if photo not in suspects], spec, seed)

    def defective_cells(index: int) -> tuple[Tensor, Tensor]:
        tile, mask = sampler.painted_tile(index, structural=work.structural)
        weights = _cell_weights(mask)
        return embed(_cells(backbone, tile)[weights > 0]).half(), weights[weights > 0]

    painted = in_order(defective_cells, range(sampler.count_for(work.painted_pixels)))
    defective, weights = map(torch.cat, zip(*painted, strict=True))
    classifier = maths.fit_classifier(good, defective, weights, work.steps)
    return Fitted(Evidence(embed, bank.float(), classifier), suspects)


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


def _build_bank(
    tiles: Sequence[Tensor], owners: Sequence[Photo], split: Split, size: int
) -> tuple[Tensor, list[Photo]]:
    """Cells that stand for all good ones, and the photos that are too unlike the others to trust.

    A defective photo left in would teach the bank to pass that defect.
    """
    cells = torch.cat(list(tiles))
    chosen = maths.select_coreset(cells, size)
    sizes = torch.tensor([len(tile) for tile in tiles])
    bank, sources = cells[chosen], torch.arange(len(tiles)).repeat_interleave(sizes)[chosen]
    groups = torch.tensor([split.group[photo] for photo in owners])
    if len(set(groups.tolist())) < 5:
        return bank, []
    worst: dict[Photo, float] = {}
    for index, photo in enumerate(owners[: len(split.fit)]):
        others = bank[groups[sources] != groups[index]]
        worst[photo] = float(maths.distance_to_bank(tiles[index], others).topk(3).values.mean())
    suspects = [
        photo for photo, odd in zip(worst, outliers(list(worst.values())), strict=True) if odd
    ]
    return bank[torch.tensor([owners[source] not in suspects for source in sources])], suspects
