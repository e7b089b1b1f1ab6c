"""Masks, which mark the defective pixels of a photo."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import InputError
from linewarden.contract.frames import blaming, read_frame
from linewarden.datasets.examples import Labelled
from linewarden.preprocess.encoded import decode_file, read_orientation, upright


def read_mask(photo: Labelled, frame_shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Which pixels of the photo's upright frame, which has this shape, are marked defective."""
    height, width = frame_shape[:2]
    if not photo.mask:
        return np.zeros((height, width), np.bool_)
    with blaming(photo.mask):
        stored = np.atleast_3d(decode_file(read_frame(photo.mask).encoded)).max(axis=2)

    def has_its_shape(mask: NDArray[np.generic]) -> bool:
        return math.isclose(mask.shape[1] * height, mask.shape[0] * width, rel_tol=0.01)

    # As with boxes, only its shape can show that a tool was heedless of the photo's EXIF.
    mask = stored if has_its_shape(stored) else upright(stored, read_orientation(photo.path))
    if not has_its_shape(mask):
        raise InputError(
            f"{photo.mask} is {stored.shape[1]}x{stored.shape[0]}, which is not the shape of its "
            f"photo, {width}x{height}"
        )
    mask = cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    # White on black may have soft edges. Anything dimmer is class numbers or colours.
    brightest = int(mask.max())
    return np.asarray(mask > (brightest // 2 if brightest in (2**8 - 1, 2**16 - 1) else 0))
