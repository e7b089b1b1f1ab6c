"""Which ways photos may be mirrored in training.

Mirroring makes much of few photos. But it can turn one class into another, as with a part put in
backwards, and a network that is taught so passes that part.
"""

from collections.abc import Callable
from itertools import permutations

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Image
from linewarden.preprocess.decode import as_rgb

_MIRRORS = ((-1, 1), (1, -1), (-1, -1))
_EXAMPLES = 32  # of each class
_THUMBNAIL = (16, 16)
_NEARER = 0.7  # of their distance: two classes that a mirror brings so near are mirror images


def safe_mirrors(labels: NDArray[np.int64], picture: Callable[[int], Image]) -> NDArray[np.float64]:
    """(k, 2): signs for x and y, where -1 mirrors, that leave each class unlike the others.

    `picture` gives what the label at an index stands for.
    """
    looks = []
    for label in np.unique(labels):
        indices = np.flatnonzero(labels == label)
        some = indices[:: 1 + len(indices) // _EXAMPLES].tolist()
        looks.append(np.mean([_thumbnail(picture(index)) for index in some], axis=0))

    def confuses(x: int, y: int) -> bool:
        return any(
            np.linalg.norm(one[::y, ::x] - other) < _NEARER * np.linalg.norm(one - other)
            for one, other in permutations(looks, 2)
        )

    return np.array([(1, 1)] + [signs for signs in _MIRRORS if not confuses(*signs)], np.float64)


def _thumbnail(image: Image) -> NDArray[np.float64]:
    small = as_rgb(
        np.asarray(cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.uint8)
    )
    return np.asarray(small / (small.mean() + 1), np.float64)  # whatever the exposure
