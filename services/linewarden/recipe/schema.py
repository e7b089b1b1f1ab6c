"""recipe.yaml: the part of a recipe that people read and edit."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    model_validator,
)

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_SIDE, MAX_VIEWS

MIN_FALSE_REJECT = 1e-5
MAX_FALSE_REJECT = 0.25


def _plain_name(name: str) -> str:
    """In any script, and harmless as a file's name."""
    plain = (sign in " _.()+-" or unicodedata.category(sign)[0] in "LMN" for sign in name)
    if not (re.match(r"\w", name) and all(plain)):
        raise ValueError("a name starts with a letter or digit, and may hold spaces and _.()+-")
    return name


def _length(value: object) -> str:
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *(px|mm)", str(value).strip())
    if not match:
        raise ValueError("a size is a number and its unit, such as 12 px or 0.5 mm")
    return " ".join(match.groups())


def _as_range(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


def _rising(span: tuple[int, int]) -> tuple[int, int]:
    if span[0] > span[1]:
        raise ValueError("the least comes before the most")
    return span


Kind = Literal["anomaly", "detect", "classify"]
Name = Annotated[str, Field(max_length=64), AfterValidator(_plain_name)]
Length = Annotated[str, BeforeValidator(_length)]
Side = Annotated[int, Field(ge=1, le=MAX_SIDE)]
Scale = Annotated[float, Field(ge=0.25, le=4)]
Bits = Annotated[int, Field(ge=8, le=16)]
Deadline = Annotated[int, Field(ge=1, le=600_000)]
FalseReject = Annotated[
    float,
    Field(ge=MIN_FALSE_REJECT, le=MAX_FALSE_REJECT),
    BeforeValidator(lambda v: float(v[:-1]) / 100 if str(v).endswith("%") else v),
]
SideRange = Annotated[tuple[Side, Side], BeforeValidator(_as_range), AfterValidator(_rising)]
CountRange = Annotated[
    tuple[NonNegativeInt, NonNegativeInt], BeforeValidator(_as_range), AfterValidator(_rising)
]


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class FrameSpec(Strict):
    """The frames that a view's models learnt. Any other is NOT_DECIDABLE."""

    width: SideRange
    height: SideRange
    color: Literal["mono", "color", "either"]
    bits: Bits | None = None
    min_contrast: float = Field(ge=0, le=255)


class Locate(Strict):
    template: str
    mask: str | None = None
    min_score: float = Field(gt=0, le=1)
    max_angle: float = Field(default=180, ge=0, le=180)
    scale: tuple[Scale, Scale] = (1, 1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.scale[0] > self.scale[1]:
            raise ValueError("scale is [smallest, largest]")
        return self


class Region(Strict):
    """A box in the template's pixels if the view locates the part, and otherwise the frame's."""

    x: int = Field(ge=-MAX_SIDE, le=MAX_SIDE)
    y: int = Field(ge=-MAX_SIDE, le=MAX_SIDE)
    width: Side
    height: Side

    def lies_within(self, shape: tuple[int, ...]) -> bool:
        return 0 <= self.x <= shape[1] - self.width and 0 <= self.y <= shape[0] - self.height


class ClassRule(Strict):
    """What a class means. Unless it is good or counted, it is a defect."""

    good: bool | None = None
    count: CountRange | None = None  # how many a good part has: least and most
    confidence: Annotated[float, Field(gt=0, lt=1)] | None = None  # the check's threshold
    min_size: Length | None = None  # of a box's longer side
    disposition: Name | None = None  # the check's

    @property
    def is_defect(self) -> bool:
        return not self.good and self.count is None

    def miscount(self, found: int) -> int:
        """How many are missing, or too many."""
        return max(self.count[0] - found, found - self.count[1], 0) if self.count else 0

    def min_pixels(self, mm_per_pixel: float | None) -> float:
        number, unit = (self.min_size or "0 px").split()
        return float(number) / (mm_per_pixel if unit == "mm" and mm_per_pixel else 1)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.good and (self.count or self.disposition):
            raise ValueError("a good class fails no part, so it takes no count or disposition")
        return self


_DEFECT = ClassRule()


class Check(Strict):
    kind: Kind
    model: Name
    region: Region | None = None  # the whole frame
    disposition: Name = "scrap"
    threshold: Annotated[float, Field(gt=0)] | None = None  # from the false-reject budget
    classes: dict[str, ClassRule] = {}
    ignore: tuple[Region, ...] = ()

    def rule(self, label: str) -> ClassRule:
        return self.classes.get(label, _DEFECT)

    def confidences(self, classes: Iterable[str], threshold: float) -> dict[str, float]:
        return {label: self.rule(label).confidence or threshold for label in classes}

    def disposition_of(self, label: str) -> str:
        return self.rule(label).disposition or self.disposition

    @model_validator(mode="after")
    def _suits_kind(self) -> Self:
        if self.kind == "anomaly" and self.classes:
            raise ValueError("an anomaly check has no classes")
        if self.kind != "anomaly" and (self.threshold or 0) >= 1:
            raise ValueError("this check's threshold is a confidence, so it is below 1")
        boxed = self.ignore or any(rule.count or rule.min_size for rule in self.classes.values())
        if self.kind == "classify" and boxed:
            raise ValueError("a classifier sees no boxes, so it takes no ignore, count or min_size")
        if self.kind == "classify" and any(r.good and r.confidence for r in self.classes.values()):
            raise ValueError("to be surer of a classifier's good class, lower the threshold")
        return self


class View(Strict):
    frame: FrameSpec
    mm_per_pixel: Annotated[float, Field(gt=0)] | None = None
    locate: Locate | None = None
    checks: dict[Name, Check] = Field(min_length=1)

    @model_validator(mode="after")
    def _knows_scale(self) -> Self:
        rules = (rule for check in self.checks.values() for rule in check.classes.values())
        if not self.mm_per_pixel and any((rule.min_size or "").endswith("mm") for rule in rules):
            raise ValueError("a min_size in mm needs the view's mm_per_pixel")
        return self


class Rules(Strict):
    # The gravest first.
    dispositions: tuple[Name, ...] = Field(default=("scrap", "rework"), min_length=1)
    not_decidable: Name = "reinspect"

    def knowing(self, *dispositions: str) -> "Rules":
        """These rules, with any new dispositions as the mildest."""
        known = tuple(dict.fromkeys(self.dispositions + dispositions))
        return Rules(dispositions=known, not_decidable=self.not_decidable)


class RecipeSpec(Strict):
    format: Literal[1]
    name: Name
    deadline_ms: Deadline
    false_reject: FalseReject = 0.01
    rules: Rules = Rules()
    views: dict[Name, View] = Field(min_length=1, max_length=MAX_VIEWS)

    def checks(self) -> Iterator[tuple[str, Check]]:
        """Every check, with its key in the file."""
        for view_name, view in self.views.items():
            for name, check in view.checks.items():
                yield f"views.{view_name}.checks.{name}", check

    def view_name(self, name: str) -> str:
        """The view that a caller means: a recipe's only view needs no name."""
        if name in self.views:
            return name
        if not name and len(self.views) == 1:
            return next(iter(self.views))
        problem = f"has no view {name!r}" if name else "needs each view named"
        raise InputError(f"recipe {self.name} {problem}: its views are {', '.join(self.views)}")

    @property
    def check_budget(self) -> float:
        """Each check's equal share of the false rejects. The sum holds however they correlate."""
        return self.false_reject / sum(len(view.checks) for view in self.views.values())

    @model_validator(mode="after")
    def _known_dispositions(self) -> Self:
        for key, check in self.checks():
            asked = {f"{key}.classes.{name}": check.disposition_of(name) for name in check.classes}
            for at, name in ({key: check.disposition} | asked).items():
                if name not in self.rules.dispositions:
                    raise ValueError(f"{at}.disposition: {name!r} is not in rules.dispositions")
        return self
