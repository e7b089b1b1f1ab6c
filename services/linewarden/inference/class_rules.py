"""A check's rules for its classes, as arrays that a model's labels can index."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from linewarden.inference.boxes import Floats
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import Check


@dataclass(frozen=True)
class ClassRules:
    threshold: float
    confidence: Floats
    own_confidence: NDArray[np.bool_]
    defect: NDArray[np.bool_]
    counted: NDArray[np.bool_]

    @classmethod
    def of(cls, recipe: Recipe, check: Check) -> "ClassRules":
        confidences = recipe.confidences(check)
        rules = [check.rule(label) for label in confidences]
        return cls(
            recipe.threshold(check),
            np.array(list(confidences.values())),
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
