"""Archived frames as the page shows them. Calls block."""

import threading
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, cast

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from linewarden.archive.layout import read_frame
from linewarden.archive.overlay import boxed_findings, draw_box, heat_layer
from linewarden.archive.pictures import small_picture, was_decoded
from linewarden.console.sources import Recipes, Sources
from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.geometry import Image
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict, ViewResult
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import as_rgb, decode, encode_png

Kind: TypeAlias = Literal["thumbnail", "frame", "heat", "original"]

_THUMBNAIL_SIDE, _HEAT_SIDE, _FRAME_SIDE = 384, 1024, 8192
_CARD_SHAPE = np.array([1.25, 1])  # width and height
_LEAST_PIECE = 0.55  # of the frame's shorter side, that a thumbnail shows
_LOSSLESS_PIXELS = 2_500_000  # a PNG of more is slow to make and to send
_SPARE_S = 120.0  # for which a version that was loaded for its heat stays so
_MEDIA_TYPES = {"jpg": "image/jpeg", "png": "image/png", "bmp": "image/bmp", "webp": "image/webp"}


class Picture(NamedTuple):
    data: bytes
    media_type: str
    frame_size: tuple[int, int] | None = None  # width and height, in which boxes are given


def is_drawable(view: ViewResult) -> bool:
    """A frame that no worker has decoded may be one that crashes a decoder, so none is here."""
    return bool(view.frame.archive_file) and was_decoded(view)


class Pictures:
    """For one caller at a time."""

    def __init__(self, sources: Sources, recipes: Recipes) -> None:
        self._sources, self._recipes = sources, recipes
        self._spare: Inspector | None = None
        self._unloading: threading.Timer | None = None

    def draw(self, verdict: Verdict, view: ViewResult, kind: Kind) -> Picture:
        """`InputError` says why there is no such picture."""
        if not view.frame.archive_file:
            raise InputError("this frame was not kept")
        if kind != "original" and not is_drawable(view):
            raise InputError("this frame was never decoded")
        drawers: dict[Kind, Callable[[Verdict, ViewResult, Frame], Picture]] = {
            "thumbnail": _thumbnail,
            "frame": self._frame,
            "heat": self._heat,
            "original": _original,
        }
        frame = read_frame(self._sources.store, verdict.archive_location, view.frame)
        try:
            return drawers[kind](verdict, view, frame)
        except Undecidable as error:
            raise InputError(str(error)) from error

    def _frame(self, verdict: Verdict, view: ViewResult, frame: Frame) -> Picture:
        """The pixels that the checks saw."""
        recipe = self._recipes(verdict.recipe_version)
        image = decode(frame, recipe.spec.views[view.name].frame.bits if recipe else None)
        height, width = image.shape[:2]
        if height * width <= _LOSSLESS_PIXELS:
            return Picture(encode_png(image), "image/png", (width, height))
        jpeg = simplejpeg.encode_jpeg(as_rgb(_within(image, _FRAME_SIDE)), 95, "RGB", "444")
        return Picture(jpeg, "image/jpeg", (width, height))

    def _heat(self, verdict: Verdict, view: ViewResult, frame: Frame) -> Picture:
        """A layer to lay over the frame, from the version that judged it."""
        seen = self._inspector(verdict.recipe_version).examine(view.name, frame)
        if seen.image is None or not seen.heat:
            raise InputError(seen.result.reason or "no check of this view gives a heat map")
        side = min(max(seen.image.shape[:2]), _HEAT_SIDE)
        layer = heat_layer(seen.result, seen.heat, seen.image.shape, side)
        _, png = cv2.imencode(".png", cv2.cvtColor(layer, cv2.COLOR_RGBA2BGRA))
        return Picture(png.tobytes(), "image/png")

    def _inspector(self, version: str) -> Inspector:
        if loaded := self._sources.loaded(version):
            return loaded
        if self._unloading:
            self._unloading.cancel()
        if not (spare := self._spare) or spare.recipe.version != version:
            spare = self._spare = None  # before the next takes its memory
            spare = self._spare = Inspector(self._sources.recipe(version))
        self._unloading = threading.Timer(_SPARE_S, setattr, (self, "_spare", None))
        self._unloading.daemon = True
        self._unloading.start()
        return spare


def _thumbnail(_: Verdict, view: ViewResult, frame: Frame) -> Picture:
    picture, zoom = small_picture(frame)
    findings = boxed_findings(view)
    for finding, colour in findings:
        draw_box(picture, finding.box, zoom, colour, 2)
    if findings:
        boxes = (finding.box for finding, _ in findings)
        corners = np.array([[(b.x, b.y), (b.x + b.width, b.y + b.height)] for b in boxes])
        points = corners.reshape(-1, 2)
        if view.HasField("pose"):  # their mirror images keep the part in the middle
            points = np.vstack([points, 2 * np.array([view.pose.x, view.pose.y]) - points])
        picture = _around(picture, points * zoom)
    jpeg = simplejpeg.encode_jpeg(_within(picture, _THUMBNAIL_SIDE), 85, "RGB", "444")
    return Picture(jpeg, "image/jpeg")


def _around(picture: Image, points: NDArray[np.float64]) -> Image:
    """The piece that holds these points with a margin, in a card's shape as far as it can be."""
    whole, low, high = np.array(picture.shape[1::-1]), points.min(axis=0), points.max(axis=0)
    height = max(1.2 * ((high - low) / _CARD_SHAPE).max(), whole.min() * _LEAST_PIECE)
    size = np.minimum(np.ceil(height * _CARD_SHAPE), whole).astype(int)
    left, top = np.clip((low + high - size) // 2, 0, whole - size).astype(int)
    return picture[top : top + size[1], left : left + size[0]]


def _original(_: Verdict, view: ViewResult, frame: Frame) -> Picture:
    media_type = _MEDIA_TYPES.get(view.frame.archive_file.rpartition(".")[2])
    return Picture(frame.encoded or frame.raw.data, media_type or "application/octet-stream")


def _within(image: Image, side: int) -> Image:
    height, width = image.shape[:2]
    scale = min(1, side / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cast(Image, cv2.resize(image, size, interpolation=cv2.INTER_AREA))
