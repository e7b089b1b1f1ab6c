"""The sections of `make bench`. Each has a `measure` that yields its figures as they are known."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Figures = Iterator[tuple[str, Any]]


@dataclass(frozen=True)
class Bench:
    data: Path  # of the public data sets
    folder: Path  # where recipes are kept, each under its data set's name
    known: dict[str, Any]  # the figures of the sections before
    seed: int
    trial: bool
    finish_patchcore: bool

    def count(self, full: int) -> int:
        """Of rounds or of parts."""
        return max(1, full // 20) if self.trial else full

    def traffic(self, name: str) -> Path:
        """The photos that a server of this recipe is sent."""
        return self.folder / "line" if name == "demo" else self.data / name / "train/good"

    def recipe(self, name: str) -> Path:
        return self.folder / ("demo/recipe" if name == "demo" else name)
