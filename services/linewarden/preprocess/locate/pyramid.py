"""An image at reduced sizes."""

import math

import cv2
import numpy as np

from linewarden.contract.geometry import Image


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))


class Pyramid:
    """Smoothed copies of a grey image. The point p lies at `p * factor` in `at(factor)`."""

    def __init__(self, grey: Image) -> None:
        self._halves = [grey]
        self._copies: dict[float, Image] = {}

    def at(self, factor: float) -> Image:
        if factor not in self._copies:
            self._copies[factor] = self._resample(factor)
        return self._copies[factor]

    def around(self, x: float, y: float, reach: float) -> tuple["Pyramid", int, int]:
        """The pyramid of a square about a point, and that square's first column and row."""
        grey, side = self._halves[0], math.ceil(2 * reach)
        left = max(0, min(int(x - reach), grey.shape[1] - side))
        top = max(0, min(int(y - reach), grey.shape[0] - side))
        return Pyramid(grey[top : top + side, left : left + side]), left, top

    def _resample(self, factor: float) -> Image:
        level = max(0, math.floor(-math.log2(factor)))
        while len(self._halves) <= level:
            self._halves.append(np.asarray(cv2.pyrDown(self._halves[-1])))
        source, rest = self._halves[level], factor * 2**level
        if level == 0 or rest < 0.8:
            source = np.asarray(cv2.GaussianBlur(source, (3, 3), 0))
        if rest == 1:
            return source
        size = math.ceil(source.shape[1] * rest), math.ceil(source.shape[0] * rest)
        shrink = np.array([[rest, 0, 0], [0, rest, 0]])
        return np.asarray(cv2.warpAffine(source, shrink, size, borderMode=cv2.BORDER_REPLICATE))
