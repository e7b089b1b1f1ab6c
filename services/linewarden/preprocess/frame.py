"""Whether a frame is one that the recipe learnt."""

import cv2

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.verdict_pb2 import CAUSE_BLANK_FRAME, CAUSE_WRONG_FRAME
from linewarden.recipe.schema import FrameSpec


def measure_contrast(image: Image) -> float:
    """The standard deviation in grey levels of the liveliest channel, over a grid of pixels."""
    height, width = image.shape[:2]
    sample = image[:: -(-height // 64), :: -(-width // 64)]
    return float(cv2.meanStdDev(sample)[1].max())


def require_learnt(shape: tuple[int, ...], contrast: float, spec: FrameSpec) -> None:
    """Raise `Undecidable` for a frame on which a model's score would mean nothing."""
    height, width = shape[:2]
    if not (spec.width[0] <= width <= spec.width[1] and spec.height[0] <= height <= spec.height[1]):
        sizes = dict.fromkeys(f"{w}x{h}" for w, h in zip(spec.width, spec.height, strict=True))
        raise Undecidable(
            CAUSE_WRONG_FRAME,
            f"the frame's size is {width}x{height}, but the recipe learnt {' to '.join(sizes)}",
        )
    if contrast < spec.min_contrast:
        raise Undecidable(
            CAUSE_BLANK_FRAME,
            f"the frame is blank, with no part or no light: its contrast is {contrast:.1f}, "
            f"and the recipe needs {spec.min_contrast:g}",
        )
    color = "mono" if len(shape) == 2 else "color"
    if spec.color not in (color, "either"):
        raise Undecidable(
            CAUSE_WRONG_FRAME, f"the frame is {color}, but the recipe learnt {spec.color} frames"
        )
