"""Batches for a detector: tiles cut at random from the canvases, with their boxes."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

from linewarden.contract.geometry import Image
from linewarden.preprocess.decode import as_rgb
from linewarden.training.augment import factor, relight
from linewarden.training.canvases import Canvases, Order
from linewarden.training.mirrors import safe_mirrors
from linewarden.training.plan import Batch

_MOSAIC = 0.5  # the share of tiles that are pieced together from four photos
_BLENDED = 0.4  # the share that are two tiles seen through each other, so none is learnt by heart
_AT_A_BOX = 0.8  # the share of windows that are aimed at a box; the others learn the background
_ZOOM = 1.15
_STRETCH = 1.1
_LIGHT = 1.3
_VISIBLE = 0.25  # the share of a box that must lie in a window for it to count
_FILL = (114, 114, 114)

Boxes = NDArray[np.float32]
Labels = NDArray[np.int64]


class BoxBatches:
    """A `Plan.draw`. `size` is a tile's width and height."""

    def __init__(self, canvases: Canvases, size: tuple[int, int], batch: int, seed: int) -> None:
        self._canvases, self._size, self._batch, self._seed = canvases, size, batch, seed
        self._boxes = [canvases.boxes(index) for index in range(len(canvases))]
        # However many good parts there are, they fill no more than a third of the tiles.
        empty = np.array([len(boxes) == 0 for boxes in self._boxes])
        weight = min(1, (~empty).sum() / 2 / max(1, empty.sum()))
        self._order = Order(np.where(empty, weight, 1.0), seed)
        self._mirrors = self._safe_mirrors()
        pixels = sum(crop.width * crop.height for crop in canvases.crops)
        self.epoch_steps = max(len(canvases), pixels / size[0] / size[1]) / batch

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        width, height = self._size
        images = np.empty((self._batch, height, width, 3), np.uint8)
        photos = iter(self._order.batch(step, 8 * self._batch))
        boxes, labels = zip(*(self._blend(tile, photos, rng) for tile in images), strict=True)
        return Batch(
            torch.from_numpy(images),
            pad_sequence([torch.from_numpy(x) for x in labels], True, padding_value=-1),
            pad_sequence([torch.from_numpy(x) for x in boxes], True),
        )

    def _safe_mirrors(self) -> NDArray[np.float64]:
        every = [(photo, box) for photo, boxes in enumerate(self._boxes) for box in boxes]

        def cut(index: int) -> Image:
            photo, box = every[index]
            image = self._canvases.image(photo)
            (x0, y0), (x1, y1) = (
                box.reshape(2, 2).astype(int).clip(0, np.array(image.shape[1::-1]) - 1)
            )
            return image[y0 : y1 + 1, x0 : x1 + 1]

        return safe_mirrors(np.concatenate([each.labels for each in self._canvases.samples]), cut)

    def _blend(
        self, tile: Image, photos: Iterator[int], rng: np.random.Generator
    ) -> tuple[Boxes, Labels]:
        boxes, labels = self._fill(tile, photos, rng)
        if rng.random() >= _BLENDED:
            return boxes, labels
        other = np.empty_like(tile)
        more_boxes, more_labels = self._fill(other, photos, rng)
        cv2.addWeighted(tile, 0.5, other, 0.5, 0, dst=tile)
        return np.concatenate([boxes[:-1], more_boxes]), np.concatenate([labels[:-1], more_labels])

    def _fill(
        self, tile: Image, photos: Iterator[int], rng: np.random.Generator
    ) -> tuple[Boxes, Labels]:
        width, height = self._size
        windows = [(0, 0, width, height)]
        if rng.random() < _MOSAIC:
            x, y = (int(side * rng.uniform(0.25, 0.75)) for side in self._size)
            windows = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        # One row of padding, so that a batch of good parts still has a box axis.
        boxes, labels = [np.zeros((1, 4), np.float32)], [np.array([-1])]
        for (x0, y0, x1, y1), index in zip(windows, photos, strict=False):
            pixels, seen, kept = self._window(index, np.array([x1 - x0, y1 - y0]), rng)
            tile[y0:y1, x0:x1] = as_rgb(relight(pixels, rng, _LIGHT))
            boxes.insert(0, seen + np.array([x0, y0, x0, y0], np.float32))
            labels.insert(0, kept)
        return np.concatenate(boxes), np.concatenate(labels)

    def _window(
        self, index: int, size: NDArray[np.int64], rng: np.random.Generator
    ) -> tuple[Image, Boxes, Labels]:
        """A part of a canvas, zoomed and mirrored, with the boxes that show in it."""
        image, boxes = self._canvases.image(index), self._boxes[index]
        zoom = factor(rng, _ZOOM) * factor(rng, _STRETCH) ** np.array([1, -1])
        reach, extent = size / zoom / 2, np.array(image.shape[1::-1])
        # The window stays within the canvas, or holds all of it.
        low, high = np.sort([reach, extent - reach], axis=0)
        if len(boxes) and rng.random() < _AT_A_BOX:
            aim = boxes[rng.integers(len(boxes))].reshape(2, 2).mean(axis=0)
            low, high = np.clip([aim - 0.8 * reach, aim + 0.8 * reach], low, high)
        linear = np.diag(rng.choice(self._mirrors) * zoom)
        shift = size / 2 - linear @ rng.uniform(low, high)

        between_centres = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
        pixels = cv2.warpAffine(image, between_centres, size.tolist(), borderValue=_FILL)
        whole = np.sort(boxes.reshape(-1, 2, 2) @ linear.T + shift, axis=1)
        seen = whole.clip(0, size)
        sides, whole_sides = seen[:, 1] - seen[:, 0], whole[:, 1] - whole[:, 0]
        # A box too large for the window counts by the share of the window that it fills.
        shown = sides.prod(axis=1) > _VISIBLE * np.minimum(whole_sides, size).prod(axis=1)
        labels = self._canvases.samples[index].labels[shown]
        return np.asarray(pixels, np.uint8), seen[shown].reshape(-1, 4).astype(np.float32), labels
