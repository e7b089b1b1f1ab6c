"""Batches for a classifier, in which rare classes come more often than they do in the data."""

import cv2
import numpy as np
import torch

from linewarden.contract.geometry import Image
from linewarden.preprocess.decode import as_rgb
from linewarden.training.augment import factor, mirroring, relight
from linewarden.training.canvases import Canvases, Order
from linewarden.training.plan import Batch

_BALANCE = 0.7  # 0 draws photos evenly, and 1 draws classes evenly
_SHRINK = 0.8
_LIGHT = 1.5


class ClassBatches:
    """A `Plan.draw`, for canvases of one size."""

    def __init__(self, canvases: Canvases, batch: int, seed: int) -> None:
        self._canvases, self._batch, self._seed = canvases, batch, seed
        self._labels = np.array([sample.labels[0] for sample in canvases.samples], np.int64)
        self._order = Order(np.bincount(self._labels)[self._labels] ** -_BALANCE, seed)
        self.epoch_steps = len(canvases) / batch

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        photos = self._order.batch(step, self._batch)
        images = np.stack([_vary(self._canvases.image(index), rng) for index in photos])
        return Batch(torch.from_numpy(images), torch.from_numpy(self._labels[photos]))


def _vary(image: Image, rng: np.random.Generator) -> Image:
    """Nothing is cropped away, since the defect may lie at the very edge."""
    size = np.array(image.shape[1::-1])
    zoom = np.array([min(1, factor(rng, 1 / _SHRINK)) for _ in size])
    linear = mirroring(rng) * zoom
    middle = (size - 1) / 2
    shift = middle - linear @ middle + rng.uniform(-0.5, 0.5, 2) * size * (1 - zoom)
    affine = np.column_stack([linear, shift])
    moved = cv2.warpAffine(image, affine, size.tolist(), borderMode=cv2.BORDER_REFLECT)
    return as_rgb(relight(np.asarray(moved, np.uint8), rng, _LIGHT))
