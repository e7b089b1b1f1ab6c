"""Labelled photos as parts, and what the recipe ought to say of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from linewarden.datasets import Labelled, names, read_mask
from linewarden.datasets.boxes import NO_BOXES
from linewarden.datasets.files import as_text
from linewarden.evaluation.parts import Part, group_parts
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import View

_MISCOUNTED = "wrong count"


@dataclass(frozen=True)
class Sample:
    """A part, and the truth about it."""

    part: Part
    label: str
    good: bool
    pasted: bool  # its defect was pasted on a good part
    photos: Mapping[str, Labelled]  # by view

    def has_mask(self, view: str) -> bool:
        return view in self.photos and self.photos[view].mask is not None

    def mask(self, view: str, frame_shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """Which of the frame's pixels are marked defective."""
        return read_mask(self.photos[view], frame_shape)


def known_classes(recipe: Recipe) -> dict[str, bool]:
    """The classes of the recipe's models, each with whether it is good."""
    return {
        label: bool(check.rule(label).good)
        for _, check in recipe.spec.checks()
        for label in recipe.cards[check.model].classes
    }


def group_samples(photos: Sequence[Labelled], recipe: Recipe) -> list[Sample]:
    by_path, views = {photo.path: photo for photo in photos}, recipe.spec.views
    samples = []
    for part in group_parts(by_path, list(views)):
        own = {
            view: _by_rules(by_path[files[0]], views[view]) for view, files in part.files.items()
        }
        worst = min(own.values() or [by_path[part.strays[0]]], key=lambda photo: photo.good)
        pasted = next(filter(names.is_pasted, (worst.label, worst.path.parent.name)), "")
        label = as_text(worst.label if worst.good else pasted or worst.label)
        samples.append(Sample(part, label, worst.good, bool(pasted) and not worst.good, own))
    return samples


def _by_rules(photo: Labelled, view: View) -> Labelled:
    """Where the recipe counts a class, its boxes are no defects, but a wrong number of them is."""
    expected: dict[str, NDArray[np.int64]] = {}
    harmless = set()
    for check in view.checks.values():
        for label, rule in check.classes.items():
            if not rule.is_defect:
                harmless.add(names.fold(label))
            if rule.count:
                expected[names.fold(label)] = np.add(expected.get(names.fold(label), 0), rule.count)
    if photo.boxes is None or not expected:
        return photo
    defects = [label for label in photo.box_labels if names.fold(label) not in harmless]
    if defects and not photo.good:
        return photo if photo.label in defects else replace(photo, label=defects[0])
    counts = Counter(map(names.fold, photo.box_labels))
    right = all(least <= counts[label] <= most for label, (least, most) in expected.items())
    return replace(photo, label=NO_BOXES if right else _MISCOUNTED, good=right)
