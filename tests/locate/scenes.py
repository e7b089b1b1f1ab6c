"""Rendered parts and scenes whose true poses are known."""

import cv2
import numpy as np

from linewarden.contract.geometry import Pose, transform, translation
from linewarden.preprocess.locate import Matcher

FINE = 4  # parts are drawn this much larger, then reduced, for smooth edges
BELT = 70
INSTANCES = {"leds": 36, "bearing": 24, "leadframe": 15, "clips-a": 3, "clips-b": 4}  # real scenes


def polygon(seed):
    """A lopsided outline with a hole, as layers of (points within the unit circle, grey)."""
    rng = np.random.default_rng(seed)
    count = rng.integers(6, 11)
    turns = (np.arange(count) + rng.uniform(-0.3, 0.3, count)) * 2 * np.pi / count
    outline = np.column_stack([np.cos(turns), np.sin(turns)]) * rng.uniform(0.5, 1, (count, 1))
    return [(outline, 190), (circle(0.16) + rng.uniform(0.05, 0.15, 2), 110)]


def circle(radius, teeth=0, depth=0.0):
    turns = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    radii = radius - depth * np.clip(0.5 + np.cos(teeth * turns), 0, 1)
    return np.column_stack([np.cos(turns), np.sin(turns)]) * radii[:, None]


def box(left, top, right, bottom):
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


RING = [(circle(1), 190), (circle(0.6), 110)]
PRINTED_RING = [*RING, (box(0.15, -0.1, 0.4, 0.05), 220)]
GEAR = [(circle(1, 12, 0.2), 190), (circle(0.4), 110)]
KEYED_GEAR = [*GEAR, (box(0.3, -0.08, 0.55, 0.08), 110)]
PLATE = [(box(-0.85, -0.5, 0.85, 0.5), 190)]
NOTCHED_PLATE = [*PLATE, (circle(0.07) + np.array([0.6, 0.3]), 110)]
PIN = [(box(-0.98, -0.07, 0.8, 0.07), 190), (box(0.75, -0.17, 0.95, 0.17), 190)]


def paint(scene, part, radius, pose):
    """Draw a part, `radius` pixels from centre to rim at scale 1, onto a scene."""
    half = int(radius * pose.scale) + 3
    left, top = round(pose.x) - half, round(pose.y) - half
    side = 2 * half + 1
    layers = np.zeros((2, side * FINE, side * FINE), np.uint8)
    for points, grey in part:
        places = (transform(pose.affine((1, 1)), points * radius) - (left, top) + 0.5) * FINE - 0.5
        for layer, value in zip(layers, (grey, 255), strict=True):
            cv2.fillPoly(layer, [np.rint(places * 16).astype(np.int32)], value, cv2.LINE_AA, 4)
    move, size = np.array([[1.0, 0, left], [0, 1, top]]), scene.shape[::-1]
    greys, cover = (
        cv2.warpAffine(cv2.resize(layer, (side, side), interpolation=cv2.INTER_AREA), move, size)
        for layer in layers
    )
    return np.clip(np.rint(scene * (1 - cover / 255) + greys), 0, 255).astype(np.uint8)


def template_of(part, radius):
    side = 2 * round(1.1 * radius + 2)
    return paint(belt(side, side), part, radius, Pose((side - 1) / 2, (side - 1) / 2))


def belt(width=480, height=400):
    return np.full((height, width), BELT, np.uint8)


def clutter(scene, rng, count, size):
    """Strew lines, rings and dark scraps of about `size` pixels."""
    scene = scene.copy()
    for _ in range(count):
        place = rng.uniform(0, scene.shape[::-1])
        corners = np.rint(place + rng.uniform(-size, size, (4, 2))).astype(np.int32)
        kind, grey, width = rng.integers(3), int(rng.integers(256)), int(rng.integers(1, 6))
        if kind == 0:
            cv2.line(scene, corners[0], corners[1], grey, width, cv2.LINE_AA)
        elif kind == 1:
            cv2.circle(scene, corners[0], int(rng.uniform(3, size)), grey, width, cv2.LINE_AA)
        else:
            cv2.fillPoly(scene, [corners], grey * 5 // 8, cv2.LINE_AA)
    return scene


def hide(scene, outline, share, direction):
    """Cover the given share of these (n, 2) outline points, from one side."""
    along = np.array([np.cos(direction), np.sin(direction)])
    across = np.array([-along[1], along[0]])
    near, far = np.quantile(outline @ along, 1 - share), (outline @ along).max() + 6
    corners = box(near, (outline @ across).min() - 6, far, (outline @ across).max() + 6)
    cover = np.rint(corners @ [along, across]).astype(np.int32)
    return cv2.fillPoly(scene.copy(), [cover], 130, cv2.LINE_AA)


def photograph(scene, rng, gain=1.0, gamma=1.0, slope=0.0, noise=2.0, blur=0.7):
    """The scene through a lens, under light that falls off by `slope` from right to left."""
    light = gain * np.linspace(1 - slope, 1, scene.shape[1], dtype=np.float32)
    lit = 255 * (cv2.GaussianBlur(scene, (0, 0), blur) / np.float32(255)) ** gamma * light
    return np.clip(lit + noise * rng.standard_normal(lit.shape, np.float32), 0, 255).astype(
        np.uint8
    )


def somewhere(rng, scene, radius, scale=1.0):
    """A pose at any angle that keeps the part within the scene."""
    margin = radius * scale + 4
    x, y = rng.uniform(margin, np.array(scene.shape[::-1]) - margin)
    return Pose(x, y, rng.uniform(-180, 180), scale)


def errors(found, true, period=360.0):
    """Pixels and degrees between two poses."""
    turn = (found.angle - true.angle + period / 2) % period - period / 2
    return float(np.hypot(found.x - true.x, found.y - true.y)), abs(turn)


def moved(image, window, rng):
    """A 1280x1024 frame of an image turned and shifted at random, and the pose of its window."""
    left, top, width, height = window
    pose = Pose(*rng.uniform((590, 462), (690, 562)), rng.uniform(-180, 180))
    move = pose.affine((height, width)) @ translation(-left, -top)
    flags, border = cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, move[:2], (1280, 1024), flags=flags, borderMode=border), pose


def find_aligned(alignment, photo):
    """The map from an alignment's region to a photo, or None if the part is not found."""
    template, limits = (
        alignment.template,
        {"max_angle": alignment.max_angle, "scale": alignment.scale},
    )
    found = Matcher(template, alignment.mask, **limits).find(photo, min_score=alignment.min_score)
    corner = translation(*alignment.region[:2])
    return found[0].pose.affine(template.shape) @ corner if found else None
