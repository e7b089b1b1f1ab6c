"""What a data set is, whichever tool labelled it. It holds paths and labels, and never pixels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Kind: TypeAlias = Literal["good", "classes", "boxes"]
"""What there is to learn from: good photos alone, a class for each photo, or boxes."""


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled photo. Its size and boxes are those of the upright frame that `decode` gives."""

    path: Path
    width: int
    height: int
    # (n,) indices into the classes: one for each box, or just one for a photo with a class
    labels: NDArray[np.int64]
    # (n, 4) left, top, right, bottom. They are edges: the whole frame is 0, 0, width, height
    boxes: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    good: bool = False  # it is of the good class, or has no box of any other
    group: int = 0  # the same number for near-identical photos, which no split may part

    @property
    def label(self) -> int:
        """The class of a photo that has one."""
        return int(self.labels[0])


@dataclass(frozen=True)
class Problem:
    """Something wrong with a file, and what was done about it."""

    path: Path
    text: str


@dataclass(frozen=True)
class DataSet:
    """The part of a data set that training may see. Every photo in it can be decoded."""

    kind: Literal["classes", "boxes"]
    classes: tuple[str, ...]
    train: tuple[Example, ...]
    validation: tuple[Example, ...]
    good: str | None = None  # the class of good parts, if one of the classes is
    problems: tuple[Problem, ...] = ()
    layout: str = ""  # for people: "Pascal VOC", "class folders"


@dataclass(frozen=True)
class TrainingPhotos:
    """Good photos alone. None has been opened yet."""

    good: list[Path]
    unused: dict[str, int]  # how many photos of each other class were left out
    problems: tuple[Problem, ...] = ()
    kind: Literal["good"] = "good"


@dataclass(frozen=True)
class Labelled:
    """A photo, and the truth about it."""

    path: Path
    label: str  # the name of its class folder, or the class that most of its boxed area has
    good: bool
    mask: Path | None = None
    # As an example's, but with the classes by name. None if nobody drew boxes.
    boxes: NDArray[np.float32] | None = field(default=None, compare=False)
    box_labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class EvaluationSet:
    """The photos to measure a recipe on."""

    source: str  # the folder, and which split of it if that has no folder of its own
    photos: list[Labelled]
    problems: tuple[Problem, ...]
