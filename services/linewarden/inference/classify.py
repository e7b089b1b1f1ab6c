"""The classify check's model, and what its probabilities mean for a part.

Every classifier has one tensor contract:

    image          uint8    (n, height, width, 3)  RGB, the whole region
    probabilities  float32  (n, classes)           in the card's order, summing to 1
"""

import numpy as np
from numpy.typing import NDArray

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED
from linewarden.inference.boxes import Floats
from linewarden.inference.class_rules import ClassRules
from linewarden.inference.runtime import Model, Outputs
from linewarden.inference.tiles import run_tiles
from linewarden.preprocess.crop import Crop


def classify_crop(model: Model, image: Image, crop: Crop, classes: int) -> Floats:
    (outputs,) = run_tiles(model, image, crop)
    return read_probabilities(outputs, classes)


def read_probabilities(outputs: Outputs, classes: int) -> Floats:
    values = outputs["probabilities"].astype(np.float64)
    if values.shape != (classes,) or values.min() < 0 or abs(values.sum() - 1) > 0.05:
        raise Undecidable(CAUSE_CHECK_FAILED, "the model gave no probability for each class")
    return np.asarray(values / values.sum())


def weigh_classes(probabilities: Floats, rules: ClassRules) -> tuple[float, NDArray[np.bool_]]:
    """The check's score, and which classes fail the part.

    Defect classes count together, since a doubt between two of them does not make a part good.
    One that has a confidence of its own counts alone.
    """
    pooled = probabilities * (rules.defect & ~rules.own_confidence)
    alone = probabilities * (rules.defect & rules.own_confidence)
    weights = rules.as_scores(alone, np.arange(len(alone)))
    weights[pooled.argmax()] += min(pooled.sum(), 1)
    if rules.defect.all():  # there is no way to be good
        weights[probabilities.argmax()] = 1
    return float(weights.max()), weights > rules.threshold
