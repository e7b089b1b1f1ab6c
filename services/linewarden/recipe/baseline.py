"""How a model's photos looked and where their parts lay. Its card holds their scores."""

import json
from typing import Literal

from pydantic import Field

from linewarden.contract.v1.verdict_pb2 import ViewResult
from linewarden.recipe.load import Recipe
from linewarden.recipe.parse import validate
from linewarden.recipe.schema import Strict

Quantity = Literal["brightness", "sharpness", "x", "y", "angle", "scale"]


class Baseline(Strict):
    format: Literal[1]
    independent_parts: int = Field(ge=1)  # among the photos, with near-identical ones counted once
    seen: dict[Quantity, tuple[float, ...]]  # a value for each photo


def quantities(view: ViewResult) -> dict[Quantity, float]:
    """Those that were measured on this view."""
    found: dict[Quantity, float] = {}
    if view.HasField("brightness"):
        found |= {"brightness": view.brightness, "sharpness": view.sharpness}
    if view.HasField("pose"):
        pose = view.pose
        found |= {"x": pose.x, "y": pose.y, "angle": pose.angle, "scale": pose.scale}
    return found


def baseline_path(model: str) -> str:
    return f"calibration/{model}/baseline.json"


def read_baseline(recipe: Recipe, model: str) -> Baseline | None:
    """None if the model was trained without one."""
    name = baseline_path(model)
    if name not in recipe.checksums:
        return None
    return validate(Baseline, json.loads(recipe.read(name)), name)
