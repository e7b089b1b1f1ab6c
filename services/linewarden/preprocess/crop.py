"""A region of a frame, cut out at a model's scale and in tiles that fit one pass."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Affine, Image, scaling, transform, translation
from linewarden.contract.v1.verdict_pb2 import CAUSE_WRONG_FRAME
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.recipe.schema import Region

GRID = 16  # unless its size is fixed, a model's input is a whole number of these cells a side

_MAX_STEP = 1.5  # pixels between bilinear samples that miss none
_EVEN_PIXELS = 2**24  # samples, up to which both axes are sampled as finely as either needs


@dataclass(frozen=True)
class Crop:
    """A region as a model sees it: upright and scaled. It holds no pixels."""

    to_frame: Affine
    width: int
    height: int
    spec: InputSpec

    def corners(self) -> NDArray[np.float64]:
        """Clockwise from the top left, as points in the frame."""
        unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        return transform(self.to_frame, unit * [self.width, self.height] - 0.5)

    def tiles(self) -> Iterator[tuple[int, int, int, int]]:
        """x, y, width and height of tiles of one size that cover the crop."""
        xs, width = _spans(self.width, self.spec)
        ys, height = _spans(self.height, self.spec)
        return ((x, y, width, height) for y in ys for x in xs)


def plan_crop(
    frame_shape: tuple[int, ...], region: Region | None, placement: Affine | None, spec: InputSpec
) -> Crop:
    """`placement` maps the template to the frame, if the part was located."""
    if region is None:
        region, placement = Region(x=0, y=0, width=frame_shape[1], height=frame_shape[0]), None
    if placement is None and not region.lies_within(frame_shape):
        size = f"{frame_shape[1]}x{frame_shape[0]}"
        raise Undecidable(CAUSE_WRONG_FRAME, f"a check's region reaches outside the {size} frame")
    least = spec.max_side if spec.fixed_tile else 3 * GRID
    width, height = spec.size or (
        max(least, GRID * round(side * spec.scale / GRID)) for side in (region.width, region.height)
    )
    to_frame = translation(region.x, region.y) @ scaling(
        region.width / width, region.height / height
    )
    return Crop(to_frame if placement is None else placement @ to_frame, width, height, spec)


def cut_tiles(image: Image, crop: Crop) -> Iterator[Image]:
    """Model input: an RGB image for each of the crop's tiles."""
    for x, y, width, height in crop.tiles():
        yield as_rgb(warp(image, crop.to_frame @ translation(x, y), width, height))


def warp(image: Image, to_image: Affine, width: int, height: int) -> Image:
    """Resample an image. Every pixel of it counts, so that shrinking skips no hairline."""
    steps = map(math.hypot, *to_image[:2, :2].tolist())
    across, down = (max(1, math.ceil(step / _MAX_STEP)) for step in steps)
    # A line-scan strip that is squashed to a square would grow with the square of its length.
    if width * height * max(across, down) ** 2 <= _EVEN_PIXELS:
        across = down = max(across, down)
    fine = cv2.warpAffine(
        image,
        (to_image @ scaling(1 / across, 1 / down))[:2],
        (width * across, height * down),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    if across * down > 1:
        fine = cv2.resize(fine, (width, height), interpolation=cv2.INTER_AREA)
    return cast(Image, fine)


def _spans(length: int, spec: InputSpec) -> tuple[list[int], int]:
    """The starts and the common length of the fewest and shortest spans that cover a side."""
    if length <= spec.max_side:
        return [0], length
    grid = 1 if spec.fixed_tile else GRID
    cells, limit = length // grid, spec.max_side // grid
    overlap = min(math.ceil(spec.overlap / grid), limit - 1)
    count = math.ceil((cells - overlap) / (limit - overlap))
    size = limit if spec.fixed_tile else math.ceil((cells + (count - 1) * overlap) / count)
    return [grid * (index * (cells - size) // (count - 1)) for index in range(count)], grid * size
