"""What a user may say about a training. Importing it needs no torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from linewarden.recipe.schema import Bits, Deadline, FalseReject, Name, Region, Strict

OnProgress: TypeAlias = Callable[[str, float], None]
"""Is told what is being done now, and the share of the whole that is behind."""


class TrainOptions(Strict):
    """Each is an option of `linewarden train`, whose help explains it."""

    model: Literal["anomaly"] = "anomaly"
    minutes: Annotated[float, Field(gt=0)] | None = None
    false_reject: FalseReject = 0.01
    name: Name | None = None
    view: Name = "top"
    check: Name = "surface"
    disposition: Name = "scrap"
    deadline_ms: Deadline | None = None
    locate: bool = True
    template: Path | None = None
    region: Region | None = None
    scale: Annotated[float, Field(ge=0.01, le=4)] | None = None
    bits: Bits | None = None
    weights: str | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
