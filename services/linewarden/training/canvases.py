"""Training photos as serving will show them to the model, and the order in which to draw them."""

import tempfile
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image, invert
from linewarden.inference.boxes import map_boxes
from linewarden.preprocess.crop import warp
from linewarden.recipe.card import InputSpec
from linewarden.training.job import Sample

_KEPT_BYTES = 768 * 2**20  # canvases past this wait in temporary files


class Canvases:
    """Each photo's region at a model's scale, grey or RGB. It is cut when first asked for."""

    def __init__(self, samples: Sequence[Sample], spec: InputSpec) -> None:
        self.samples = samples
        self.crops = [sample.photo.crop(spec) for sample in samples]
        self._kept: dict[int, Image | Path] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self.samples)

    def image(self, index: int) -> Image:
        if index not in self._kept:
            crop = self.crops[index]
            photo = self.samples[index].photo
            self._keep(index, warp(photo.load(), crop.to_frame, crop.width, crop.height))
        kept = self._kept[index]
        return cast(Image, np.load(kept, mmap_mode="r")) if isinstance(kept, Path) else kept

    def boxes(self, index: int) -> NDArray[np.float32]:
        """(k, 4) on the canvas. They may reach past its edges, if the region cuts them."""
        boxes = self.samples[index].boxes.astype(np.float64)
        return map_boxes(invert(self.crops[index].to_frame), boxes).astype(np.float32)

    def _keep(self, index: int, image: Image) -> None:
        with self._lock:
            if index in self._kept:
                return
            self._bytes += image.nbytes
            if self._bytes <= _KEPT_BYTES:
                self._kept[index] = image
            else:
                file = Path(self._folder.name, f"{index}.npy")
                np.save(file, image)
                self._kept[index] = file

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="linewarden-")


class Order:
    """An endless seeded order, in whose every round an index comes as often as its weight says."""

    def __init__(self, weights: NDArray[np.floating], seed: int) -> None:
        self._edges = np.cumsum(weights) / np.sum(weights) * len(weights)
        self._seed = seed
        self._round = lru_cache(4)(self._draw_round)

    def batch(self, step: int, size: int) -> list[int]:
        places = (divmod(step * size + offset, len(self._edges)) for offset in range(size))
        return [int(self._round(number)[place]) for number, place in places]

    def _draw_round(self, number: int) -> NDArray[np.intp]:
        rng = np.random.default_rng([self._seed, number, 1])
        evenly = np.arange(len(self._edges)) + rng.uniform(0.001, 0.999)
        return rng.permutation(np.searchsorted(self._edges, evenly))
