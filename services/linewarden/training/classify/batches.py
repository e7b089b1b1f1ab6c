"""Batches for a classifier, in which rare classes come more often than they do in the data."""

import cv2
import numpy as np
import torch

from linewarden.contract.geometry import Image
from linewarden.inference.boxes import Floats
from linewarden.preprocess.decode import as_rgb
from linewarden.training.augment import refocus, relight, shade
from linewarden.training.canvases import Canvases, Order
from linewarden.training.defects import add_defects
from linewarden.training.mirrors import safe_mirrors
from linewarden.training.plan import Batch

SOME_DEFECT = -1  # the label of a painted defect, which is of no class

_BALANCE = 0.6  # 0 draws photos evenly, and 1 draws classes evenly
_PAINTED = 0.15
_SHRINK = 0.75
_LIGHT, _SHADE = 1.5, 1.3


class ClassBatches:
    """A `Plan.draw`, for canvases of one size.

    Given the label of `good` parts, it also paints defects on some. A few real defects teach a
    network to know their photos, and endless painted ones teach it to look for a mark.
    """

    def __init__(self, canvases: Canvases, batch: int, seed: int, good: int | None = None) -> None:
        self._canvases, self._batch, self._seed = canvases, batch, seed
        self._labels = np.array([sample.labels[0] for sample in canvases.samples], np.int64)
        self._good = np.flatnonzero(self._labels == good)
        self._weights = np.bincount(self._labels)[self._labels] ** -_BALANCE
        self._order = Order(self._weights, seed)
        self._mirrors = safe_mirrors(self._labels, canvases.image)
        self.epoch_steps = len(canvases) / batch

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        photos = [self._photo(index, rng) for index in self._order.batch(step, self._batch)]
        images = np.stack([_vary(image, rng.choice(self._mirrors), rng) for image, _ in photos])
        return Batch(torch.from_numpy(images), torch.tensor([label for _, label in photos]))

    def good_odds(self) -> float:
        """How many times better the odds of a good part are in the data than in the batches."""
        given = len(self._good) / len(self._labels)
        if not 0 < given < 1:
            return 1
        drawn = (1 - _PAINTED) * self._weights[self._good].sum() / self._weights.sum()
        return float(given / (1 - given) * (1 - drawn) / drawn)

    def _photo(self, index: int, rng: np.random.Generator) -> tuple[Image, int]:
        if len(self._good) and rng.random() < _PAINTED:
            image = self._canvases.image(rng.choice(self._good))
            anywhere = np.ones(image.shape[:2], bool)
            painted, mask = add_defects(image, rng, 1, anywhere, structural=False)
            if mask.any():
                return painted, SOME_DEFECT
        return self._canvases.image(index), int(self._labels[index])


def _vary(image: Image, signs: Floats, rng: np.random.Generator) -> Image:
    """Next to nothing is cropped away, since the defect may lie at the very edge."""
    size = np.array(image.shape[1::-1])
    zoom = rng.uniform(_SHRINK if rng.random() < 0.5 else 0.97, 1.02, 2)
    middle = (size - 1) / 2
    shift = rng.uniform(-0.5, 0.5, 2) * size * (np.abs(1 - zoom) + 0.01)
    affine = np.column_stack([np.diag(signs * zoom), middle * (1 - signs * zoom) + shift])
    moved = cv2.warpAffine(image, affine, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    lit = relight(shade(np.asarray(moved, np.uint8), rng, _SHADE), rng, _LIGHT)
    return as_rgb(refocus(lit, rng) if rng.random() < 0.5 else lit)
