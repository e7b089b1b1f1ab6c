"""The anomaly check: a score, a heat map, and boxes in the frame's pixels.

Every anomaly model has one tensor contract:

    image  uint8    (n, height, width, 3)  RGB, each side a multiple of 16
    heat   float32  (n, height / s, width / s) for a stride s that divides 16
    score  float32  (n,)  on the heat's scale, and no higher than its peak
"""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Affine, Image, scaling
from linewarden.contract.v1.verdict_pb2 import Finding
from linewarden.inference.boxes import map_boxes, whole_pixels
from linewarden.inference.runtime import Model
from linewarden.inference.tiles import run_tiles
from linewarden.preprocess.crop import Crop

MAX_FINDINGS = 20


@dataclass(frozen=True)
class HeatMap:
    """How unusual each cell of a region is, on the scale of the check's score and threshold."""

    cells: NDArray[np.float32]
    to_frame: Affine

    def smoothed(self) -> "HeatMap":
        """A better guess at a defect's extent, since a cell sees beyond its own pixels."""
        cells = cv2.GaussianBlur(self.cells, (0, 0), 1, borderType=cv2.BORDER_REPLICATE)
        return HeatMap(cast(NDArray[np.float32], cells), self.to_frame)

    def in_frame(self, frame_shape: tuple[int, ...]) -> NDArray[np.float32]:
        """The heat at each pixel of the frame: 0 outside the region."""
        size, affine = (frame_shape[1], frame_shape[0]), self.to_frame[:2]
        heat = cv2.warpAffine(self.cells, affine, size, borderMode=cv2.BORDER_REPLICATE)
        inside = cv2.warpAffine(np.ones_like(self.cells), affine, size, flags=cv2.INTER_NEAREST)
        return cast(NDArray[np.float32], heat * inside)


def score_crop(model: Model, image: Image, crop: Crop) -> tuple[float, HeatMap]:
    """The worst tile's score, and the heat of all tiles as one map."""
    outputs = run_tiles(model, image, crop)
    tiles = list(crop.tiles())
    stride = tiles[0][2] // outputs[0]["heat"].shape[1]
    cells = np.zeros((crop.height // stride, crop.width // stride), np.float32)
    for tile, output in zip(tiles, outputs, strict=True):
        x, y, width, height = (value // stride for value in tile)
        window = cells[y : y + height, x : x + width]
        np.maximum(window, output["heat"], out=window)
    score = max(float(output["score"]) for output in outputs)
    return score, HeatMap(cells, crop.to_frame @ scaling(stride, stride))


def find_anomalies(
    heat: HeatMap, threshold: float, frame_shape: tuple[int, ...], confidence: float = 0.5
) -> list[Finding]:
    """A finding for each connected patch of cells over this confidence, the hottest first.

    A cell at the threshold has a confidence of 0.5.
    """
    hot = heat.cells > threshold * confidence / (1 - confidence)
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(hot.view(np.uint8))
    peaks = np.zeros(count)
    np.maximum.at(peaks, labels[hot].astype(np.intp), heat.cells[hot])
    findings = []
    for label in np.argsort(-peaks)[: min(count - 1, MAX_FINDINGS)]:
        x, y, width, height, _ = boxes[label]
        cells = np.argwhere(labels[y : y + height, x : x + width] == label)[:, ::-1] + np.array(
            [x, y]
        )
        edges = map_boxes(heat.to_frame, np.hstack([cells, cells + 1.0]))
        around = np.hstack([edges[:, :2].min(axis=0), edges[:, 2:].max(axis=0)])
        (box,) = whole_pixels(around[None], frame_shape)
        peak = peaks[label]
        findings.append(Finding(label="anomaly", confidence=peak / (peak + threshold), box=box))
    return findings
