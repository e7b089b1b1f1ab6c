"""A check's rules for its classes, as arrays that a model's labels can index."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linewarden.inference.boxes import Floats
from linewarden.recipe.schema import Check


@dataclass(frozen=True)
class ClassRules:
    threshold: float
    confidence: Floats
    own_confidence: NDArray[np.bool_]
    defect: NDArray[np.bool_]
    counted: NDArray[np.bool_]

    @classmethod
    def of(cls, check: Check, classes: Sequence[str], threshold: float) -> "ClassRules":
        rules = [check.rule(label) for label in classes]
        return cls(
            threshold,
            np.array(list(check.confidences(classes, threshold).values())),
            np.array([rule.confidence is not None for rule in rules], bool),
            np.array([rule.is_defect for rule in rules], bool),
            np.array([rule.count is not None for rule in rules], bool),
        )

    def as_scores(self, confidences: Floats, labels: NDArray[np.intp]) -> Floats:
        """Confidences on one scale, on which every class passes up to the check's threshold.

        0 and 1 stay where they are, and so does everything in a class that has no confidence of
        its own.
        """
        own, threshold = self.confidence[labels], self.threshold
        below = threshold * (confidences / own)
        above = threshold + (1 - threshold) * (confidences - own) / (1 - own)
        scores = np.where(confidences > own, np.maximum(above, np.nextafter(threshold, 1)), below)
        return np.where(self.own_confidence[labels], scores, confidences)
