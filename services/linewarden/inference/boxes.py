"""Scored boxes, and how the many that a detector proposes for one thing become one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Affine, transform
from linewarden.contract.v1.verdict_pb2 import Box
from linewarden.recipe.card import Suppression

Floats: TypeAlias = NDArray[np.float64]
Boxes: TypeAlias = NDArray[np.float64]
"""(n, 4) edges x0, y0, x1, y1, measured from the picture's top-left corner."""

_AGREES = 0.6  # the IoU from which a candidate votes on a box


@dataclass(frozen=True)
class Detections:
    boxes: Boxes
    scores: Floats
    labels: NDArray[np.intp]  # indices of the card's classes

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, which: NDArray[Any] | slice) -> "Detections":
        return Detections(self.boxes[which], self.scores[which], self.labels[which])

    def best_first(self) -> "Detections":
        return self[np.argsort(-self.scores, kind="stable")]


def concatenate(parts: Sequence[Detections]) -> Detections:
    return Detections(
        np.concatenate([part.boxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.labels for part in parts]),
    )


def clip(boxes: Boxes, window: Floats) -> Boxes:
    """What lies of each box within the window x0, y0, x1, y1."""
    return np.minimum(np.maximum(boxes, window[[0, 1, 0, 1]]), window[[2, 3, 2, 3]])


def map_boxes(affine: Affine, boxes: Boxes) -> Boxes:
    """The upright box around each box's image under a map of points."""
    centres = transform(affine, (boxes[:, :2] + boxes[:, 2:]) / 2 - 0.5) + 0.5
    reach = (boxes[:, 2:] - boxes[:, :2]) @ np.abs(affine[:2, :2]).T / 2
    return np.concatenate([centres - reach, centres + reach], axis=1)


def whole_pixels(boxes: Boxes, frame_shape: tuple[int, ...]) -> list[Box]:
    """As findings give them: within the frame, and at least a pixel wide and high."""
    edges, size = np.rint(boxes).astype(int), np.array(frame_shape[1::-1])
    low = np.minimum(np.maximum(edges[:, :2], 0), size - 1)
    sides = np.maximum(np.minimum(edges[:, 2:], size) - low, 1)
    return [
        Box(x=x, y=y, width=width, height=height)
        for (x, y), (width, height) in zip(low.tolist(), sides.tolist(), strict=True)
    ]


def iou(first: Boxes, second: Boxes) -> Floats:
    """Intersection over union of every pair, as (len(first), len(second))."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    shared = _area(np.maximum(np.minimum(first[:, None, 2:], second[:, 2:]) - low, 0))
    areas = [_area(boxes[:, 2:] - boxes[:, :2]) for boxes in (first, second)]
    return np.asarray(shared / np.maximum(areas[0][:, None] + areas[1] - shared, 1e-9))


def suppress(candidates: Detections, how: Suppression, floor: float) -> Detections:
    """Those that still score over `floor`, the best first.

    A box never affects a better one, so a lower floor only adds to the end of the list.
    """
    candidates = candidates[candidates.scores > floor].best_first()
    if len(candidates) < 2:
        return candidates
    if how.method == "soft":
        return _soft_nms(candidates, how.sigma, floor)
    boxes = candidates.boxes
    sized = np.concatenate([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], axis=1)
    scores, labels = candidates.scores.astype(np.float32), candidates.labels.astype(np.int32)
    sized[:, 0] += labels * (np.ptp(boxes) + 1)  # each class in a place of its own
    return candidates[np.asarray(cv2.dnn.NMSBoxes(sized, scores, 0, how.iou), np.intp)]  # type: ignore[arg-type]


def vote(kept: Detections, candidates: Detections) -> Detections:
    """Each box as the mean of the candidates that agree with it, the surer counting for more."""
    voters = candidates[candidates.scores > kept.scores.min() / 2]
    agree = (iou(kept.boxes, voters.boxes) > _AGREES) & (kept.labels[:, None] == voters.labels)
    weights = voters.scores**2 * (agree & (voters.scores > kept.scores[:, None] / 2))
    total = weights.sum(axis=1, keepdims=True)  # 0 for a box with no area
    boxes = np.divide(weights @ voters.boxes, total, out=kept.boxes.copy(), where=total > 0)
    return Detections(boxes, kept.scores, kept.labels)


def _soft_nms(candidates: Detections, sigma: float, floor: float) -> Detections:
    """Gaussian Soft-NMS (Bodla et al., 2017)."""
    scores, kept, final = candidates.scores.copy(), [], []
    while scores[best := int(scores.argmax())] > floor:
        kept.append(best)
        final.append(scores[best])
        overlap = iou(candidates.boxes[best : best + 1], candidates.boxes)[0]
        scores *= np.exp(-(overlap**2) / sigma * (candidates.labels == candidates.labels[best]))
        scores[best] = 0
    return replace(candidates[np.array(kept)], scores=np.array(final))


def _area(sides: Floats) -> Floats:
    return sides[..., 0] * sides[..., 1]
