"""Masks, which mark the defective pixels of a photo."""

import math
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError
from linewarden.preprocess.decode import read_image


def read_mask(path: Path, frame_shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which pixels of a frame of this shape are marked defective."""
    height, width = frame_shape[:2]
    mask = np.atleast_3d(read_image(path)).max(axis=2)
    if not math.isclose(mask.shape[1] * height, mask.shape[0] * width, rel_tol=0.01):
        raise InputError(
            f"{path} is {mask.shape[1]}x{mask.shape[0]}, which is not the shape of its photo, "
            f"{width}x{height}"
        )
    mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    # White on black may have soft edges. Anything dimmer is class numbers or colours.
    return np.asarray(mask > (127 if mask.max() == 255 else 0))
