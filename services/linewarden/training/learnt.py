"""What `train` hands to the learning of one check, and what it gets back."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from linewarden.recipe.schema import Check, FrameSpec
from linewarden.training.job import Fitted, Job, Sample
from linewarden.training.options import OnProgress, TrainOptions
from linewarden.training.photos import Photo
from linewarden.training.region import Aim
from linewarden.training.split import Split

_SECONDS_PER_PHOTO = 0.15  # to calibrate on one of up to a megapixel, with a heavy model


@dataclass(frozen=True)
class Run:
    options: TrainOptions
    family: str
    finish_by: float | None  # on the monotonic clock
    checkpoint: Path
    progress: OnProgress
    left_out: dict[Path, str] = field(default_factory=dict)  # photos, each with the reason

    @property
    def model(self) -> str:
        """Its name in the recipe."""
        return f"{self.options.view}-{self.options.check}"[:64]

    def fitting(self, doing: str, done: float) -> None:
        """The progress of the fitting alone."""
        self.progress(doing, 0.1 + 0.82 * done)

    def job(self, split: Split, samples: dict[Photo, Sample]) -> Job:
        """For the training loop, which leaves time to calibrate."""
        finish_by = self.finish_by
        if finish_by:
            held_out = sum(max(1, photo.area / 1e6) for photo in split.tune + split.calibrate)
            finish_by -= min(3 + _SECONDS_PER_PHOTO * held_out, (finish_by - time.monotonic()) / 10)
        self.checkpoint.parent.mkdir(parents=True, exist_ok=True)
        return Job(
            train=[samples[photo] for photo in split.fit],
            validation=[samples[photo] for photo in split.tune],
            weights=self.options.weights,
            scale=self.options.scale,
            seed=self.options.seed,
            epochs=self.options.epochs,
            finish_by=finish_by,
            checkpoint=self.checkpoint,
            progress=self.fitting,
        )


@dataclass(frozen=True)
class ClassReport:
    """How one class fared on the held-out photos, in boxes or for a classifier in photos."""

    labelled: int
    found: int  # of those
    false: int
    per_photo: tuple[int, int] | None  # the fewest and most boxes, if nearly every photo has some


@dataclass(frozen=True)
class Learnt:
    check: Check
    frame: FrameSpec
    aim: Aim
    files: dict[str, bytes]  # the model's
    fitted: Fitted
    split: Split
    suspects: list[Photo]  # given as good, but they look defective
    classes: dict[str, ClassReport] = field(default_factory=dict)
    is_good: dict[Photo, bool] = field(default_factory=dict)  # each held-out photo that has labels
    seconds_per_photo: float = 0
