"""Running a model on a region."""

import numpy as np

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED
from linewarden.inference.runtime import Model, Outputs
from linewarden.preprocess.crop import Crop, cut_tiles


def run_tiles(model: Model, image: Image, crop: Crop) -> list[Outputs]:
    """The model's outputs for each tile, or `Undecidable`."""
    return [require_numbers(model(tile)) for tile in cut_tiles(image, crop)]


def require_numbers(outputs: Outputs) -> Outputs:
    """A NaN is below no threshold, and an empty tensor holds no finding: both would pass a part."""
    if not all(tensor.size and np.isfinite(tensor).all() for tensor in outputs.values()):
        raise Undecidable(CAUSE_CHECK_FAILED, "the model gave a score that is not a number")
    return outputs
