"""The photos: read, described as a view, and located, exactly as serving will."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.frames import read_frame
from linewarden.contract.geometry import Affine, Image, scaling
from linewarden.contract.limits import MAX_SIDE
from linewarden.parallel import in_order
from linewarden.preprocess.crop import Crop, plan_crop, warp
from linewarden.preprocess.decode import decode, read_image
from linewarden.preprocess.frame import measure_contrast, require_learnt
from linewarden.preprocess.view import Locator
from linewarden.recipe.card import InputSpec
from linewarden.recipe.schema import FrameSpec, Region

MIN_PHOTOS = 10

_KEPT_BYTES = 500 * 2**20  # photos past this are decoded each time that they are needed
_NATIVE = InputSpec(scale=1, max_side=MAX_SIDE)


@dataclass(frozen=True, eq=False)
class Photo:
    path: Path
    shape: tuple[int, ...]
    contrast: float
    load: Callable[[], Image]
    region: Region | None = None
    placement: Affine | None = None
    silhouette: Image | None = None  # in the template's pixels: where the part is, if that is known
    shrunk_by: int = 1  # `load` gives a copy so many times smaller than the frame

    def crop(self, spec: InputSpec = _NATIVE) -> Crop:
        crop = plan_crop(self.shape, self.region, self.placement, spec)
        return replace(crop, to_frame=self._shrink @ crop.to_frame)

    def part_mask(self, to_frame: Affine, width: int, height: int) -> NDArray[np.bool_]:
        """Which pixels of a picture cut from the frame show the part, or may."""
        if self.silhouette is None or self.placement is None:
            return np.ones((height, width), bool)
        to_template = np.linalg.solve(self._shrink @ self.placement, to_frame)[:2]
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(self.silhouette, to_template, (width, height), flags=flags) > 0

    @property
    def area(self) -> int:
        """Of the region, in pixels."""
        height, width = self.shape[:2]
        return self.region.width * self.region.height if self.region else width * height

    def shrunk(self, factor: int) -> "Photo":
        """This photo, held in memory at a fraction of its size."""
        image, (height, width) = self.load(), self.shape[:2]
        small = warp(image, scaling(factor, factor), -(-width // factor), -(-height // factor))
        return replace(self, load=lambda: small, shrunk_by=factor)

    @property
    def _shrink(self) -> Affine:
        return scaling(1 / self.shrunk_by, 1 / self.shrunk_by)


def read_photos(
    paths: Sequence[Path],
    bits: int | None,
    left_out: dict[Path, str],
    kept_bytes: int = _KEPT_BYTES,
) -> list[Photo]:
    """The photos that can be read. The others go in `left_out`, each with its reason."""

    def read(path: Path) -> Image | None:
        try:
            return decode(read_frame(path), bits)
        except Undecidable as error:
            left_out[path] = str(error)
            return None

    def loader(path: Path, kept: Image | None) -> Callable[[], Image]:
        return lambda: read_image(path, bits) if kept is None else kept

    photos, size = [], 0
    for path, image in zip(paths, in_order(read, paths), strict=True):
        if image is not None:
            size += image.nbytes
            load = loader(path, image if size <= kept_bytes else None)
            photos.append(Photo(path, image.shape, measure_contrast(image), load))
    return _enough(photos, left_out)


def describe_frames(
    photos: Sequence[Photo], bits: int | None, usual_share: float = 0.9
) -> FrameSpec:
    """The frames that a recipe learnt from these photos may be trusted on.

    If this share of them has one size or colour type, the others are taken for mis-shots.
    """
    in_colour = np.mean([len(photo.shape) == 3 for photo in photos])
    color: Literal["mono", "color", "either"] = "either"
    if max(in_colour, 1 - in_colour) >= usual_share:
        color = "color" if in_colour > 0.5 else "mono"
    faintest = np.quantile([photo.contrast for photo in photos], 0.05)
    return FrameSpec(
        width=_side_range([photo.shape[1] for photo in photos], usual_share),
        height=_side_range([photo.shape[0] for photo in photos], usual_share),
        color=color,
        bits=bits,
        min_contrast=round(0.3 * float(faintest), 2),
    )


def keep_learnt(photos: Sequence[Photo], spec: FrameSpec, left_out: dict[Path, str]) -> list[Photo]:
    """The photos that serving would accept as frames."""

    def accept(photo: Photo) -> Photo:
        require_learnt(photo.shape, photo.contrast, spec)
        return photo

    return _keep(accept, photos, left_out)


def locate_all(photos: Sequence[Photo], locator: Locator, left_out: dict[Path, str]) -> list[Photo]:
    """The photos in which serving would find the part, each with its placement."""

    def locate(photo: Photo) -> Photo:
        placement = locator.locate(photo.load()).placement
        return replace(photo, placement=placement, silhouette=locator.mask)

    return _keep(locate, photos, left_out)


def _keep(
    stage: Callable[[Photo], Photo], photos: Sequence[Photo], left_out: dict[Path, str]
) -> list[Photo]:
    def attempt(photo: Photo) -> Photo | None:
        try:
            return stage(photo)
        except Undecidable as error:
            left_out[photo.path] = str(error)
            return None

    return _enough([photo for photo in in_order(attempt, photos) if photo], left_out)


def _enough(photos: list[Photo], left_out: dict[Path, str]) -> list[Photo]:
    if len(photos) < MIN_PHOTOS:
        reasons = "".join(f"\n  {path}: {left_out[path]}" for path in sorted(left_out)[:5])
        raise InputError(
            f"training takes at least {MIN_PHOTOS} photos, and {len(photos)} can be used"
            + (f". {len(left_out)} cannot, such as:{reasons}" if left_out else "")
        )
    return photos


def _side_range(sides: list[int], usual_share: float) -> tuple[int, int]:
    usual, count = Counter(sides).most_common(1)[0]
    if count >= usual_share * len(sides):
        return usual, usual
    slack = (max(sides) - min(sides)) // 2
    return max(min(sides) - slack, (min(sides) + 1) // 2), min(max(sides) + slack, MAX_SIDE)
