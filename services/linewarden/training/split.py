"""Which photos fit the model, which choose its settings, and which set its threshold.

No photo does two of these jobs, and near-identical photos stay together, since a threshold set on
twins of the fitted photos would be too tight for any new part.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, zip_longest

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import scaling
from linewarden.datasets import Example
from linewarden.datasets.twins import fingerprint, first_alike, shuffle_in_runs, usual_likeness
from linewarden.parallel import in_order
from linewarden.preprocess.crop import warp
from linewarden.training.photos import Photo

_MAX_FIT, _MAX_TUNE = 450, 40  # parts; more add little, and are better spent on the threshold
_MIN_GROUPS = 5
_SHRUNK_BYTES = 400 * 2**20
_THUMBNAIL = 64


@dataclass(frozen=True)
class Split:
    fit: list[Photo]  # distinct parts first, then their twins
    tune: list[Photo]
    calibrate: list[Photo]
    group: dict[Photo, int]  # the same number for near-identical photos
    likeness: float = 0  # the usual correlation of two photos' detail: about 0 for a texture

    @property
    def area(self) -> float:
        """Of the usual region, in pixels."""
        return float(np.median([photo.area for photo in self.fit]))

    def working_copy(self, scale: float) -> "Split":
        """For work at no more than this scale. Large frames are decoded once, and shrunk.

        Only as many are fitted on as memory allows, since each gives many tiles.
        """
        factor = int(1 / scale)
        if factor < 2:
            return self
        room = int(_SHRUNK_BYTES * factor**2 / np.prod(self.fit[0].shape))
        tune = self.tune[: max(2, room // 5)]
        photos = tune + self.fit[: max(5, room - len(tune))]
        small = list(in_order(lambda photo: photo.shrunk(factor), photos))
        group = {copy: self.group[photo] for copy, photo in zip(small, photos, strict=True)}
        return replace(self, tune=small[: len(tune)], fit=small[len(tune) :], group=group)


def split_photos(photos: Sequence[Photo], rng: np.random.Generator) -> Split:
    prints = np.stack(list(in_order(_fingerprint, photos)))
    likeness = usual_likeness(prints[:200])  # they come shuffled
    group = dict(zip(photos, first_alike(prints, likeness), strict=True))
    members: dict[int, list[Photo]] = {}
    for photo in photos:
        members.setdefault(group[photo], []).append(photo)
    parts = list(members.values()) if len(members) >= _MIN_GROUPS else [[p] for p in photos]
    parts = shuffle_in_runs(parts, lambda part: part[0].path, rng)
    tune, calibrate = _held_out(len(parts))
    return Split(
        fit=[photo for turn in zip_longest(*parts[tune + calibrate :]) for photo in turn if photo],
        tune=[part[0] for part in parts[:tune]],
        calibrate=[part[0] for part in parts[tune : tune + calibrate]],
        group=group,
        likeness=likeness,
    )


def split_labelled(
    examples: Mapping[Photo, Example],
    validation: Collection[Example],
    is_good: Mapping[Photo, bool],
    wanted: int,
    seed: int,
) -> Split:
    """The data set's own split, with most good parts of its validation kept for the threshold.

    Good parts that the fitting can spare join them, up to the number `wanted`.
    """
    group = {photo: example.group for photo, example in examples.items()}
    held = [photo for photo, example in examples.items() if example in validation]
    fit = [photo for photo, example in examples.items() if example not in validation]
    if not (fit and held):
        raise InputError(f"no photo of the {'validation' if fit else 'train'} split can be used")
    rng = np.random.default_rng(seed)

    def good_parts(photos: list[Photo], but: set[int]) -> list[int]:
        parts = {group[photo] for photo in photos if is_good[photo]} - but
        return [int(part) for part in rng.permutation(sorted(parts))]

    # A twin of a fitted photo says nothing of new parts.
    unseen = good_parts(held, but={group[photo] for photo in fit})
    calibrating = set(unseen[min(-(-len(unseen) // 5), _MAX_TUNE) :])
    spare = good_parts(fit, but={group[p] for p in examples if not is_good[p]})[_MAX_FIT:]
    calibrating.update(spare[: max(0, wanted - len(calibrating))])
    calibrate = [photo for photo in examples if is_good[photo] and group[photo] in calibrating]
    taken = set(calibrate)
    fit, tune = ([photo for photo in photos if photo not in taken] for photos in (fit, held))
    return Split(fit, tune, calibrate, group)


def parts_needed(calibration_parts: int) -> int:
    """How many distinct parts it takes to leave this many for the threshold."""
    return next(n for n in count(calibration_parts) if _held_out(n)[1] >= calibration_parts)


def _held_out(parts: int) -> tuple[int, int]:
    """How many of so many parts tune, and how many calibrate."""
    tune = min(max(1, round(0.1 * parts)), _MAX_TUNE)
    return tune, max(2, round(0.25 * parts + 0.01), parts - tune - _MAX_FIT)


def _fingerprint(photo: Photo) -> NDArray[np.float32]:
    crop = photo.crop()
    to_frame = crop.to_frame @ scaling(crop.width / _THUMBNAIL, crop.height / _THUMBNAIL)
    return fingerprint(warp(photo.load(), to_frame, _THUMBNAIL, _THUMBNAIL))
