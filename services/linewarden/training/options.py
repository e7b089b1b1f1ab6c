"""What a user may say about a training. Importing it needs no torch."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field

from linewarden.recipe.schema import (
    Bits,
    CountRange,
    Deadline,
    FalseReject,
    Kind,
    Name,
    Region,
    Strict,
)
from linewarden.training.families import FAMILIES

OnProgress: TypeAlias = Callable[[str, float], None]
"""Is told what is being done now, and the share of the whole that is behind."""

DEFAULT_FAMILIES: dict[Kind, str] = {
    "anomaly": "anomaly",
    "detect": "detector",
    "classify": "classifier",
}
FAMILY_KINDS: dict[str, Kind] = {name: kind for kind, name in DEFAULT_FAMILIES.items()} | {
    name: family.kind for name, family in FAMILIES.items()
}


def _known_family(name: str) -> str:
    if name not in FAMILY_KINDS:
        raise ValueError(f"the families are {', '.join(FAMILY_KINDS)}")
    return name


class TrainOptions(Strict):
    """Each is an option of `linewarden train`, whose help explains it."""

    model: Annotated[str, AfterValidator(_known_family)] | None = None  # the data's default
    minutes: Annotated[float, Field(gt=0)] | None = None
    epochs: Annotated[float, Field(gt=0)] | None = None
    expect: dict[str, CountRange] = Field(default_factory=dict)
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
