"""The card that travels with a model: how to feed it, and what calibration measured."""

from typing import Literal, Self

from pydantic import Field, model_validator

from linewarden.contract.limits import MAX_SIDE
from linewarden.recipe.schema import Kind, Side, Strict

Precision = Literal["int8", "float"]


class InputSpec(Strict):
    """How a region becomes model input: scaled and cut into tiles, or else resized to `size`."""

    scale: float = Field(default=1, gt=0)  # input pixels per pixel of the region
    max_side: int = MAX_SIDE  # a longer side is cut into tiles
    overlap: int = Field(default=64, gt=0)  # at least, so that one tile sees what a seam cuts
    fixed_tile: bool = False  # every tile is max_side square, and a shorter side is stretched
    size: tuple[Side, Side] | None = None  # width and height

    @model_validator(mode="after")
    def _advances(self) -> Self:
        if self.overlap > 0.75 * self.max_side:
            raise ValueError("tiles overlap by at most three quarters of max_side")
        return self


class Suppression(Strict):
    """How a detector's candidates for one thing become one finding. Classes never compete."""

    method: Literal["nms", "soft"] = "nms"
    iou: float = Field(default=0.5, gt=0, le=1)  # nms drops a box that overlaps a better by more
    sigma: float = Field(default=0.5, gt=0)  # soft multiplies its score by exp(-IoU² / sigma)
    vote: bool = False  # whether the candidates that agree with a surviving box refine its edges


class ReferenceBox(Strict):
    label: int  # an index of the card's classes
    score: float
    corners: tuple[float, float, float, float]  # x0, y0, x1, y1


class Reference(Strict):
    """An input, and what any runtime must reproduce for it."""

    file: str
    score: float  # an anomaly model's, and otherwise the highest of class_scores
    class_scores: tuple[float, ...] = ()  # the probability of each class, or its best candidate
    boxes: tuple[ReferenceBox, ...] = ()  # after suppression, the best first


class Calibration(Strict):
    good_scores: tuple[float, ...]  # of good parts that played no part in fitting or choosing
    independent_parts: int  # how many those are, with near-identical photos counted once
    thresholds: tuple[tuple[float, float], ...]  # (false-reject rate, threshold), by rising rate

    def threshold(self, rate: float) -> float:
        """The lowest threshold that keeps false rejects within this rate."""
        within = (threshold for at, threshold in self.thresholds if at <= rate * (1 + 1e-9))
        return min(within, default=self.thresholds[0][1])


class ModelCard(Strict):
    format: Literal[1]
    kind: Kind = "anomaly"
    family: str
    weights: str  # where the backbone came from
    licence: str  # of those weights
    precision: Precision
    input: InputSpec
    classes: tuple[str, ...] = ()  # in the order of the model's outputs
    suppression: Suppression = Suppression()  # of a detector
    region_size: tuple[int, int] | None  # width and height as calibrated, unless the whole frame
    calibration: Calibration
    references: tuple[Reference, ...] = Field(min_length=1)
    # How far a reference's confidences may move, or an anomaly score as a share of itself or of
    # the threshold.
    tolerance: float


def card_path(model: str) -> str:
    return f"calibration/{model}/card.json"


def triton_config_path(model: str) -> str:
    return f"models/{model}/config.pbtxt"


def onnx_path(model: str) -> str:
    return f"models/{model}/1/model.onnx"
