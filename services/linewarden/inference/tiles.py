"""Running a model on a region."""

import numpy as np

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED
from linewarden.inference.runtime import Model, Outputs
from linewarden.preprocess.crop import Crop, cut_tiles, plan_crop
from linewarden.preprocess.decode import as_rgb, decode
from linewarden.recipe.load import Recipe


def run_tiles(model: Model, image: Image, crop: Crop) -> list[Outputs]:
    """The model's outputs for each tile, or `Undecidable`."""
    return [require_numbers(model(tile)) for tile in cut_tiles(image, crop)]


def reference_tiles(recipe: Recipe, model: str) -> list[Image]:
    files = (reference.file for reference in recipe.cards[model].references)
    return [as_rgb(decode(Frame(encoded=recipe.read(file)))) for file in files]


def usual_tile(recipe: Recipe, model: str) -> tuple[int, int] | None:
    """The height and width of the tiles that a recipe cuts for a model, if they have only one.

    Its reference inputs must share it, so that what is proven is what runs.
    """
    spec = recipe.cards[model].input
    sizes = {(tile.shape[0], tile.shape[1]) for tile in reference_tiles(recipe, model)}
    for view in recipe.spec.views.values():
        for check in view.checks.values():
            if check.model != model:
                continue
            frames = set(zip(view.frame.height, view.frame.width, strict=True))
            if len(frames) > 1 and not (check.region or spec.size or spec.fixed_tile):
                return None
            crop = plan_crop(max(frames), check.region, np.eye(3), spec)
            _, _, width, height = next(crop.tiles())
            sizes.add((height, width))
    return sizes.pop() if len(sizes) == 1 else None


def require_numbers(outputs: Outputs) -> Outputs:
    """A NaN is below no threshold, and an empty tensor holds no finding: both would pass a part."""
    if not all(tensor.size and np.isfinite(tensor).all() for tensor in outputs.values()):
        raise Undecidable(CAUSE_CHECK_FAILED, "the model gave a score that is not a number")
    return outputs
