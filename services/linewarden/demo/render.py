"""Frames of green glass bottle mouths on a belt, seen from above.

A mouth is painted as brightness on a square sprite, which is then tinted and laid on the belt.
The same seed gives the same bottle, drops and lighting, with or without a defect.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from linewarden.contract.geometry import Image, Pose, translation

Defect: TypeAlias = Literal["chip", "crack"]
_Plane: TypeAlias = NDArray[Any]  # one value for each pixel of the sprite

WIDTH, HEIGHT = 1280, 1024
_SIDE = 560  # of the sprite
_WINDOW = 592  # the side of the frame's square that holds the sprite at its largest
_SLACK = 256  # by which the belt and the noise outsize the frame, so that each frame differs
_BORE, _LIP_INNER, _LIP_OUTER, _EDGE = 138, 164, 214, 250  # radii

# Brightness by radius: down the neck, the inner bevel, the sealing lip, a groove, and the bead.
_GLASS = {0: 22, 70: 15, 96: 24, 101: 40, 107: 21, 134: 30, _BORE: 8, 142: 88, 150: 62, 160: 44}
_GLASS |= {_LIP_INNER: 150, 169: 112, 190: 124, 209: 108, _LIP_OUTER: 156, 218: 30, 224: 24}
_GLASS |= {229: 84, 238: 96, 245: 58, _EDGE: 22}
_GLINTS = (
    (101, 2.5, 40),
    (146, 3, 130),
    (167, 2.5, 80),
    (190, 15, 52),
    (211, 2.5, 90),
    (235, 4, 130),
)
_TINT = {
    0: (1, 6, 4),
    60: (14, 66, 38),
    120: (48, 136, 84),
    185: (146, 208, 166),
    255: (250, 255, 250),
}


@dataclass(frozen=True)
class Station:
    """The lamps and the camera."""

    light: float = 1  # times the usual
    lamp_turn: float = 0  # degrees by which the lamps have swung about the bottle
    scale: float = 1  # of the frame, against 1280x1024; a smaller one is quicker

    @property
    def size(self) -> tuple[int, int]:
        return round(WIDTH * self.scale), round(HEIGHT * self.scale)


USUAL = Station()


@dataclass(frozen=True)
class Rendered:
    image: Image  # (height, width, 3) RGB
    mask: Image  # (height, width): 255 on the defect, and 0 elsewhere
    centre: tuple[float, float]  # x and y of the mouth


def render_mouth(seed: int, defect: Defect | None = None, station: Station = USUAL) -> Rendered:
    """A bottle somewhere on the belt. Most carry water drops, which are no defect."""
    rng = np.random.default_rng(seed)
    image = _belt(rng, station)
    x, y = (station.scale * rng.uniform(330, side - 330) for side in (WIDTH, HEIGHT))
    size = rng.uniform(0.98, 1.02)
    noise = _noise(rng, station)
    glass = _glass(rng, station)
    for _ in range(rng.integers(1, 7) if rng.random() < 0.65 else 0):
        _add_drop(glass, rng)
    flaw = np.zeros((_SIDE, _SIDE), np.uint8)
    if defect:
        {"chip": _add_chip, "crack": _add_crack}[defect](glass, flaw, rng)

    side = round(_WINDOW * station.scale)
    left, top = round(x) - side // 2, round(y) - side // 2
    window = np.s_[top : top + side, left : left + side]

    def lay(plane: _Plane) -> _Plane:
        to_window = translation(-left, -top) @ Pose(x, y, scale=size).affine(plane.shape)
        return cv2.warpAffine(plane, to_window[:2], (side, side))

    shade = np.clip(_shrink(glass, station.scale) * station.light, 0, 255).astype(np.uint8)
    tinted, cover = cv2.applyColorMap(lay(shade), _palette()), lay(_cover(station.scale))
    image[window] = cv2.blendLinear(tinted, image[window], cover, 1 - cover)
    mask = np.zeros(image.shape[:2], np.uint8)
    if defect:
        mask[window] = 255 * (lay(_shrink(flaw, station.scale)) > 127)
    cv2.add(image, noise, image)
    return Rendered(image, mask, (x, y))


def render_empty_belt(seed: int, station: Station = USUAL) -> Image:
    """A frame that the trigger took between two bottles."""
    rng = np.random.default_rng(seed)
    image: NDArray[Any] = cv2.add(_belt(rng, station), _noise(rng, station))
    return image


def _shrink(plane: _Plane, scale: float) -> _Plane:
    return cv2.resize(plane, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


@dataclass(frozen=True)
class _Sprite:
    cos: _Plane  # of the bearing from the centre
    sin: _Plane
    matte: _Plane  # brightness under any light
    gloss: _Plane  # what is added where the glass faces a lamp
    radius: _Plane


@cache
def _sprite() -> _Sprite:
    y, x = np.indices((_SIDE, _SIDE)) - (_SIDE - 1) / 2
    radius = np.hypot(x, y)
    matte = np.interp(radius, [*_GLASS, _EDGE + 1], [*_GLASS.values(), 0])
    gloss = sum(peak * np.exp(-(((radius - at) / width) ** 2)) for at, width, peak in _GLINTS)
    planes = x / radius, y / radius, matte, gloss, radius
    return _Sprite(*(np.asarray(plane, np.float32) for plane in planes))


@cache
def _cover(scale: float) -> _Plane:
    """How much of the belt the glass or its shadow hides, from 0 to 1."""
    radii = _EDGE, _EDGE + 1.5, _EDGE + 10, _SIDE / 2
    return _shrink(np.interp(_sprite().radius, radii, (1, 0.4, 0.16, 0)).astype(np.float32), scale)


@cache
def _palette() -> Image:
    ramps = [np.interp(range(256), list(_TINT), ramp) for ramp in zip(*_TINT.values(), strict=True)]
    return np.dstack(ramps).astype(np.uint8).reshape(256, 1, 3)


@cache
def _textures(scale: float) -> tuple[Image, Image]:
    """The belt, brushed along its travel and mottled with wear, and the sensor's noise."""
    rng = np.random.default_rng(0)
    height, width = HEIGHT + _SLACK, WIDTH + _SLACK
    belt = np.full((height, width), 170, np.float32)
    for across, along, depth in ((2, 90, 3.5), (14, 400, 2.5), (70, 110, 2.5), (2, 2, 2)):
        grain = rng.standard_normal((height // across, width // along), np.float32)
        belt += depth * cv2.resize(grain, (width, height), interpolation=cv2.INTER_CUBIC)
    steel = belt[..., None] * np.array([0.94, 0.98, 1.04], np.float32)
    return _shrink(steel, scale).astype(np.uint8), rng.integers(0, 7, (height, width, 3), np.uint8)


def _frame_of(texture: Image, rng: Generator, station: Station) -> Image:
    x, y = (rng.integers(_SLACK, size=2) * station.scale).astype(int)
    width, height = station.size
    return texture[y : y + height, x : x + width]


def _noise(rng: Generator, station: Station) -> Image:
    return _frame_of(_textures(station.scale)[1], rng, station)


def _belt(rng: Generator, station: Station) -> NDArray[Any]:
    """The belt under a pool of light that wanders."""
    y, x = np.mgrid[-1:1:32j, -1:1:40j]
    falloff = (x - rng.uniform(-0.4, 0.4)) ** 2 + (y - rng.uniform(-0.4, 0.4)) ** 2
    pool = (rng.uniform(225, 255) * np.exp(-0.22 * falloff)).astype(np.uint8)
    light = cv2.cvtColor(cv2.resize(pool, station.size), cv2.COLOR_GRAY2RGB)
    steel = _frame_of(_textures(station.scale)[0], rng, station)
    return cv2.multiply(steel, light, light, scale=station.light / 255)


def _glass(rng: Generator, station: Station) -> _Plane:
    """A flawless mouth between two lamps that face each other."""
    sprite = _sprite()
    bearing = rng.normal(-2.2, 0.08) + math.radians(station.lamp_turn)
    facing = cv2.addWeighted(sprite.cos, math.cos(bearing), sprite.sin, math.sin(bearing), 0)
    glint = cv2.pow(facing, 8) * (0.85 + 0.2 * facing) + 0.12
    exposure = rng.uniform(0.92, 1.08)
    return cv2.addWeighted(sprite.matte, exposure, sprite.gloss * glint, exposure, 0)


def _points(radius: Any, bearing: Any) -> NDArray[np.int32]:
    """Pixels of the sprite, as (n, 2) x and y."""
    offsets = np.column_stack([radius * np.cos(bearing), radius * np.sin(bearing)])
    return np.asarray(offsets + _SIDE / 2, np.int32)


def _add_drop(glass: _Plane, rng: Generator) -> None:
    """A small lens: a dark outline, a glow on the far side, and the lamp's spark on the near."""
    x, y = _points(rng.uniform(_LIP_INNER + 8, _LIP_OUTER - 8), rng.uniform(0, math.tau))[0]
    size, squash = rng.uniform(5, 10), rng.uniform(0.85, 1.15)
    down, right = np.mgrid[-14:15, -14:15] / size
    distance = np.hypot(right * squash, down / squash)
    inside = np.clip((1 - distance) * size, 0, 1)
    spark = np.exp(-((right + 0.25) ** 2 + (down + 0.35) ** 2) / 0.05)
    patch = glass[y - 14 : y + 15, x - 14 : x + 15]
    patch += inside * (patch * (0.16 * (right + down) - 0.45 * distance**4) + 95 * spark)


def _add_chip(glass: _Plane, flaw: Image, rng: Generator) -> None:
    """A flake off one edge of the lip: a dark scar, rippled like a shell, with a bright border."""
    edge, inward = (_EDGE - 14, -1) if rng.random() < 0.6 else (_BORE + 12, 1)
    bearing, reach, depth = rng.uniform(0, math.tau), rng.uniform(22, 52), rng.uniform(38, 62)
    sweep = np.linspace(0, math.pi, 11)
    rough = rng.uniform(0.78, 1.1, sweep.size)
    radii = edge + inward * depth * np.sin(sweep) * rough
    outline = _points(radii, bearing + reach / edge * np.cos(sweep) * rough)
    cv2.fillPoly(flaw, [outline], 255)
    rows, columns = np.nonzero(flaw)
    x, y = _points(edge, bearing + rng.normal(0, 0.04))[0]
    ripples = np.sin(np.hypot(columns - x, rows - y) ** 1.2 / rng.uniform(3, 5))
    facets = np.sin(np.arctan2(rows - y, columns - x) * 5 + rng.uniform(0, math.tau))
    frost = rng.normal(0, 14, rows.size)
    glass[rows, columns] = rng.uniform(45, 75) + 24 * ripples + 34 * facets**3 + frost
    _add_fracture(glass, flaw, outline, 2)


def _add_crack(glass: _Plane, flaw: Image, rng: Generator) -> None:
    """A jagged line across the lip, which may fork."""
    radii = np.linspace(
        rng.uniform(_BORE + 4, _LIP_INNER), rng.uniform(_LIP_OUTER + 6, _EDGE - 5), 10
    )
    turns = rng.normal(rng.uniform(-0.03, 0.03), 0.018, radii.size)
    bearings = rng.uniform(0, math.tau) + np.cumsum(turns)
    _add_fracture(glass, flaw, _points(radii, bearings), int(rng.integers(2, 5)))
    if rng.random() < 0.6:
        away = np.cumsum([0, *rng.normal(rng.choice([-0.04, 0.04]), 0.015, 4)])
        _add_fracture(glass, flaw, _points(radii[3:8], bearings[3:8] + away), 2)


def _add_fracture(glass: _Plane, flaw: Image, line: NDArray[np.int32], width: int) -> None:
    """A broken face catches the light, and casts a shadow beside it."""
    x, y, columns, rows = cv2.boundingRect(line)
    around = np.s_[y - 8 : y + rows + 8, x - 8 : x + columns + 8]
    for offset, thickness, brightness in ((1, width + 3, 12), (-1, width - 1, 250)):
        stroke = np.zeros_like(flaw)
        cv2.polylines(stroke, [line + offset], False, 255, thickness, cv2.LINE_AA)
        glass[around] += (brightness - glass[around]) * (stroke[around] / 255)
        flaw |= stroke
