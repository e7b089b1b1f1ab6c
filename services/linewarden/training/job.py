"""What goes into the training of a family's model, and what comes out. It needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from linewarden.recipe.card import InputSpec, Precision
from linewarden.training.options import OnProgress
from linewarden.training.photos import Photo


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo and what it shows: a label for each box, or for a classifier one label and no box."""

    photo: Photo
    labels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    # (k, 4): x0, y0, x1, y1 in the frame, whose top-left corner is (0, 0)
    boxes: NDArray[np.float32] = field(default_factory=lambda: np.zeros((0, 4), np.float32))


@dataclass(frozen=True)
class Job:
    train: Sequence[Sample]
    validation: Sequence[Sample]  # only to compare int8 with floating point
    classes: int = 0  # labels count from 0
    good: int | None = None  # the label of good parts, if one of a classifier's classes is
    weights: str | None = None  # in place of the family's backbone
    scale: float | None = None  # in place of the scale that the family would choose
    seed: int = 0
    epochs: float | None = None
    finish_by: float | None = None  # on the monotonic clock
    checkpoint: Path | None = None  # a file from which an interrupted training resumes
    progress: OnProgress = lambda doing, done: None
    shrink: float = 1  # the share of its usual input side that the family has time for


@dataclass(frozen=True)
class Fitted:
    onnx: bytes
    precision: Precision
    input: InputSpec
    weights: str  # where the backbone came from
    licence: str  # of those weights
    steps: int
    epochs: float
    resumed_at: int  # the step, which is 0 unless a checkpoint was taken up
