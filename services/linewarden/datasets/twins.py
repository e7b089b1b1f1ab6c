"""Photos that show the same thing: copies, shots of one burst, and augmented exports."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image

T = TypeVar("T")

_RUNS = 30
_THUMBNAIL = 32  # coarse enough for two shots of a part to match, though it moved a little
_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]{16,}")
_CROWD = 12  # more look-alikes than this, and than a fifth of all, are a fixture and no burst


@dataclass(frozen=True, eq=False)
class Look:
    """What is remembered of a photo's pixels."""

    size: tuple[int, int]  # width, height
    digest: bytes
    fingerprint: NDArray[np.float16]


def look_at(image: Image) -> Look:
    small = cv2.resize(image, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    digest = hashlib.sha256(image.data).digest()
    return Look((image.shape[1], image.shape[0]), digest, fingerprint(small).astype(np.float16))


def fingerprint(thumbnail: NDArray[np.generic]) -> NDArray[np.float32]:
    """A small picture's detail as a unit vector, whatever its exposure."""
    grey = np.atleast_3d(thumbnail).mean(axis=2, dtype=np.float32)
    detail = grey - cv2.GaussianBlur(grey, (0, 0), 1.5)
    # Strong edges are alike on all parts. Evening them out lets each one's own marks count.
    strength = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 3))
    detail = (detail / (strength + 0.3 * strength.mean() + 1e-6)).ravel()
    return np.asarray(detail / (np.linalg.norm(detail) + 1e-6), np.float32)


def usual_likeness(prints: NDArray[np.float32]) -> float:
    """The usual correlation of two photos' fingerprints: about 0 for a texture."""
    sample = prints[:: -(-len(prints) // 200)]
    return float(np.median((sample @ sample.T)[np.triu_indices(len(sample), 1)]))


def first_alike(prints: NDArray[np.float32], likeness: float, loosest: float = 0.45) -> list[int]:
    """For each photo, the index of the first that it is far more like than photos usually are."""
    # In 1 - correlation. Textures are never alike by chance, so less likeness makes them twins.
    # The floor is a camera's own noise.
    near = max(float(np.interp(likeness, [0.1, 0.3], [loosest, 0.2])) * (1 - likeness), 5e-4)
    leaders = np.zeros(len(prints), bool)
    groups: list[int] = []
    for start in range(0, len(prints), 256):
        for row in prints[start : start + 256] @ prints[: start + 256].T > 1 - near:
            twins = np.flatnonzero(row & leaders[: len(row)])
            leaders[len(groups)] = not len(twins)
            groups.append(int(twins[0]) if len(twins) else len(groups))
    return groups


def group_twins(paths: Sequence[Path], looks: Sequence[Look]) -> list[int]:
    """A number for each photo, the same for twins. It takes two photos at least."""
    from scipy.cluster.hierarchy import (
        DisjointSet,
    )  # slow to import, and `inspect` has no use for it

    prints = np.array([look.fingerprint for look in looks], np.float32)
    alike = first_alike(prints, usual_likeness(prints), loosest=0.39)
    crowds = np.bincount(alike) > max(_CROWD, len(paths) / 5)
    links = [
        *((index, first) for index, first in enumerate(alike) if not crowds[first]),
        *_links([look.digest for look in looks]),
        *_links([source_name(path) or path for path in paths]),
    ]
    groups = DisjointSet(range(len(paths)))
    for link in links:
        groups.merge(*link)
    return [groups[index] for index in range(len(paths))]


def shuffle_in_runs(
    parts: Sequence[T], path_of: Callable[[T], Path], rng: np.random.Generator
) -> list[T]:
    """Photos taken one after another stay together, since they share more than a fingerprint shows.

    The last number in a file's name is taken to count the shots.
    """

    def shot(part: T) -> tuple[Path, int]:
        path = path_of(part)
        numbers = re.findall(r"[0-9]+", source_name(path) or path.stem)
        return path.parent, int(numbers[-1]) if numbers else 0

    in_turn, length = sorted(parts, key=shot), max(1, len(parts) // _RUNS)
    starts = rng.permutation(range(0, len(parts), length))
    return [part for start in starts for part in in_turn[start : start + length]]


def source_name(path: Path) -> str | None:
    """Of the photo from which Roboflow made this copy."""
    match = _ROBOFLOW.fullmatch(path.stem)
    return match[1] if match else None


def copies_among(photos: Sequence[Path], others: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each photo that has the same bytes as one of the others, with that one."""
    by_size = defaultdict(list)
    for other in filter(Path.is_file, others):
        by_size[other.stat().st_size].append(other)
    starts: dict[int, dict[bytes, list[Path]]] = {}
    for photo in filter(Path.is_file, photos):
        if (size := photo.stat().st_size) and size not in starts:
            starts[size] = defaultdict(list)
            for other in by_size[size]:
                starts[size][_sample(other, size)].append(other)
        for other in starts[size].get(_sample(photo, size), []) if size else []:
            if other.read_bytes() == photo.read_bytes():
                yield photo, other
                break


def _sample(file: Path, size: int) -> bytes:
    """Enough of a file to tell it from nearly any other of its size."""
    with file.open("rb") as stream:
        stream.seek(size // 2)
        return hashlib.sha256(stream.read(2**16)).digest()


def _links(keys: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    first: dict[Hashable, int] = {}
    return ((index, first.setdefault(key, index)) for index, key in enumerate(keys))
