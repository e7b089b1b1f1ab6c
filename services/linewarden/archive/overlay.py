"""A frame with what its checks saw drawn over it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from linewarden.contract.geometry import Affine, Image, scaling, translation
from linewarden.contract.v1.verdict_pb2 import Box, Finding, ViewResult
from linewarden.preprocess.decode import as_rgb

if TYPE_CHECKING:  # an archiver has no use for the model runtime that this would load
    from linewarden.inference.anomaly import HeatMap

Colour = tuple[int, int, int]

BOX_COLOUR = (255, 48, 48)
HARMLESS_COLOUR = (40, 110, 220)
MASK_COLOUR = (0, 229, 255)

# Heat over threshold: red, green, blue and opacity. The frame must still show through.
HEAT_COLOURS = {
    0.7: (255, 235, 60, 0.0),
    0.9: (255, 215, 40, 0.3),
    1.0: (255, 150, 20, 0.42),
    1.2: (255, 40, 30, 0.45),
    2.0: (225, 0, 110, 0.45),
}
_LEVELS_PER_THRESHOLD = 255 / max(HEAT_COLOURS)


def draw_overlay(
    image: Image,
    result: ViewResult,
    heat: Mapping[str, "HeatMap"],
    *,
    mask: NDArray[np.bool_] | None = None,
    longer_side: int | None = None,
) -> Image:
    """An RGB copy of the frame under its heat, the boxes of its findings, and a mask's outline."""
    height, width = image.shape[:2]
    size = _scaled(image.shape, longer_side)
    zoom_x, zoom_y = size[0] / width, size[1] / height
    frame = as_rgb(_resize(image, size))

    colours, opacity = _paint_heat(result, heat, image.shape, size)
    picture = cv2.blendLinear(colours, frame, opacity, 1 - opacity)

    thickness = max(1, round(max(size) / 400))
    if mask is not None:
        marked = _resize(mask * np.uint8(255), size)  # any trace counts, so a hairline survives
        outlines, _ = cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, MASK_COLOUR, thickness)
    for finding, colour in boxed_findings(result):
        draw_box(cast(Image, picture), finding.box, (zoom_x, zoom_y), colour, thickness)
    return cast(Image, picture)


def heat_layer(
    result: ViewResult, heat: Mapping[str, "HeatMap"], shape: tuple[int, ...], longer_side: int
) -> Image:
    """The heat alone, in RGBA, to lay over a frame of this shape."""
    colours, opacity = _paint_heat(result, heat, shape, _scaled(shape, longer_side))
    return cast(Image, np.dstack([colours, cv2.convertScaleAbs(opacity, alpha=255)]))


def boxed_findings(result: ViewResult) -> list[tuple[Finding, Colour]]:
    """Each with its colour, in the order to draw them: what fails the part comes on top."""
    found = [each for check in result.checks for each in check.findings if each.box.width]
    found.sort(key=lambda each: (fails_part(each), each.confidence))
    return [(each, BOX_COLOUR if fails_part(each) else HARMLESS_COLOUR) for each in found]


def draw_box(
    picture: Image, box: Box, zoom: tuple[float, float], colour: Colour, thickness: int
) -> None:
    """`zoom` is the picture's width and height over the frame's."""
    first = round(box.x * zoom[0]), round(box.y * zoom[1])
    last = round((box.x + box.width) * zoom[0]) - 1, round((box.y + box.height) * zoom[1]) - 1
    cv2.rectangle(picture, first, last, colour, thickness)


def relative_heat(
    result: ViewResult,
    heat: Mapping[str, "HeatMap"],
    shape: tuple[int, ...],
    from_frame: Affine | None = None,
) -> NDArray[np.float32]:
    """At each pixel, the most that any check's heat comes to as a multiple of its threshold."""
    from_frame = translation(0, 0) if from_frame is None else from_frame
    hottest = np.zeros(shape[:2], np.float32)
    for check in result.checks:
        if own := heat.get(check.name):
            cells = own.cells / np.float32(check.threshold)
            scaled = replace(own, cells=cells, to_frame=from_frame @ own.to_frame)
            np.maximum(hottest, scaled.in_frame(shape), out=hottest)
    return hottest


def fails_part(finding: Finding) -> bool:
    """An anomaly always does, though a stored verdict may give it no disposition."""
    return bool(finding.disposition) or finding.label == "anomaly"


def _paint_heat(
    result: ViewResult, heat: Mapping[str, "HeatMap"], shape: tuple[int, ...], size: tuple[int, int]
) -> tuple[Image, NDArray[np.float32]]:
    """RGB colours, and opacities from 0 to 1, for a frame of this shape shown at this size."""
    zoom = scaling(size[0] / shape[1], size[1] / shape[0])
    relative = relative_heat(result, heat, size[::-1], zoom)
    levels = cv2.convertScaleAbs(relative, alpha=_LEVELS_PER_THRESHOLD)
    colours, opacities = _palette()
    opacity = cast(NDArray[np.float32], cv2.LUT(levels, opacities))
    return cast(Image, cv2.applyColorMap(levels, colours)), opacity


def _scaled(shape: tuple[int, ...], longer_side: int | None) -> tuple[int, int]:
    """Width and height."""
    zoom = longer_side / max(shape[:2]) if longer_side else 1
    return max(1, round(shape[1] * zoom)), max(1, round(shape[0] * zoom))


def _resize(image: NDArray[Any], size: tuple[int, int]) -> Image:
    return cast(Image, cv2.resize(image, size, interpolation=cv2.INTER_AREA))


@cache
def _palette() -> tuple[Image, NDArray[np.float32]]:
    levels = np.arange(256) / _LEVELS_PER_THRESHOLD
    *rgb, opacity = (
        np.interp(levels, list(HEAT_COLOURS), ramp)
        for ramp in zip(*HEAT_COLOURS.values(), strict=True)
    )
    return np.dstack(rgb).astype(np.uint8).reshape(256, 1, 3), opacity.astype(np.float32)
