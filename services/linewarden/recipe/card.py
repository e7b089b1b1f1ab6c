"""The card that travels with a model: how to feed it, and what calibration measured."""

from typing import Literal

from pydantic import Field

from linewarden.recipe.schema import Strict

Precision = Literal["int8", "float"]


class InputSpec(Strict):
    """How a region becomes model input."""

    scale: float = Field(gt=0)  # input pixels per pixel of the region
    max_side: int  # a longer side is cut into tiles


class Reference(Strict):
    """An input, and the score that any runtime must reproduce for it."""

    file: str
    score: float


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
    family: str
    weights: str  # where the backbone came from
    licence: str  # of those weights
    precision: Precision
    input: InputSpec
    region_size: tuple[int, int] | None  # width and height as calibrated, unless the whole frame
    calibration: Calibration
    references: tuple[Reference, ...] = Field(min_length=1)
    tolerance: float  # how far a reference's score may move, as a share of it or of the threshold


def card_path(model: str) -> str:
    return f"calibration/{model}/card.json"


def triton_config_path(model: str) -> str:
    return f"models/{model}/config.pbtxt"


def onnx_path(model: str) -> str:
    return f"models/{model}/1/model.onnx"
