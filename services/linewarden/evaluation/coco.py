"""Precision against recall, by COCO's standard evaluation."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from linewarden.evaluation.comparison import Comparison
from linewarden.inference.boxes import Detections

_MAX_FINDINGS = 100  # of a class in a frame: COCO's, which is raised for frames that hold more


def precision_curves(
    comparisons: Sequence[Comparison], label: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For a class that has a true box: the precision, and the confidence that gives it.

    Each is (10, 101): at IoUs of 0.5 to 0.95, and recalls of 0 to 1.
    """
    truth = [each.truth[each.truth.labels == label] for each in comparisons]
    most = max(_MAX_FINDINGS, 2 * max(map(len, truth)))
    ranked = [each.ranked[each.ranked.labels == label][:most] for each in comparisons]
    evaluation = COCOeval_faster(_as_coco(truth), _as_coco(ranked), "bbox")
    evaluation.params.maxDets = [most]
    evaluation.params.areaRng = evaluation.params.areaRng[:1]  # boxes of every size
    evaluation.evaluate()
    evaluation.accumulate()
    precision, scores = (evaluation.eval[key][:, :, 0, 0, 0] for key in ("precision", "scores"))
    return precision, scores


def _as_coco(frames: Sequence[Detections]) -> Any:
    annotations: list[dict[str, Any]] = []
    for image, things in enumerate(frames, 1):
        for (left, top, right, bottom), score in zip(
            things.boxes.tolist(), things.scores.tolist(), strict=True
        ):
            width, height = right - left, bottom - top
            box = {"bbox": [left, top, width, height], "area": width * height, "score": score}
            annotations.append({"id": len(annotations) + 1, "image_id": image, "category_id": 1})
            annotations[-1] |= box | {"iscrowd": 0}
    images = [{"id": image} for image in range(1, len(frames) + 1)]
    return COCO({"images": images, "annotations": annotations, "categories": [{"id": 1}]})
