"""Locate at any rotation beside one upright `cv2.matchTemplate`, and on real scenes."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from timing import by_turns, cpu_ms

from linewarden.contract.geometry import Image, Pose, transform
from linewarden.datasets import find_images
from linewarden.preprocess.decode import read_image
from linewarden.preprocess.locate import Matcher
from linewarden.preprocess.locate.pyramid import to_grey
from linewarden.training.alignment import learn_alignment
from locate import scenes  # the tests'
from sections import Bench, Figures

Trial = tuple[Image, Image, Pose]  # the template, a frame, and where the part truly is

WINDOWS = {  # x, y, width and height of a template in a real image
    "clips-a-scene.png": (65, 235, 200, 200),
    "bearing-scene.png": (20, 20, 110, 110),
    "leds-scene.png": (500, 420, 300, 260),
    "leadframe-scene.jpg": (1700, 1200, 500, 400),
}
LEARNT_FROM = 48  # screws


def measure(bench: Bench) -> Figures:
    cv2.setNumThreads(1)
    matching = bench.data / "matching"
    rows = _trials(matching, bench.count(20))
    yield "rotations", {name: _race(trials, bench.count(5)) for name, trials in rows}
    yield "instances", {name: _every_instance(matching, name) for name in scenes.INSTANCES}
    yield "screws", _screws(bench.data / "mvtec-screw/train/good")


def _trials(matching: Path, count: int) -> Iterator[tuple[str, list[Trial]]]:
    rng = np.random.default_rng(1)
    for file, (x, y, width, height) in WINDOWS.items():
        image = to_grey(read_image(matching / file))
        template = image[y : y + height, x : x + width]
        moves = [scenes.moved(image, (x, y, width, height), rng) for _ in range(count)]
        name = f"{file.partition('-scene')[0]} (real), {width}x{height}"
        yield name, [(template, *move) for move in moves]
    for radius in (24, 48, 96, 240):
        for hard in (False, True):
            name = f"rendered, {2 * radius} px" + hard * ", clutter, a third hidden"
            yield name, [_rendered(radius, hard, rng) for _ in range(count)]


def _rendered(radius: int, hard: bool, rng: np.random.Generator) -> Trial:
    """A lopsided part on a bare belt, or among clutter with a third of its edges hidden."""
    part, scene = scenes.polygon(rng.integers(1000)), scenes.belt(1280, 1024)
    template = scenes.photograph(scenes.template_of(part, radius), rng)
    pose = scenes.somewhere(rng, scene, radius)
    if hard:
        scene = scenes.clutter(scene, rng, 500, 60)
    scene = scenes.paint(scene, part, radius, pose)
    if hard:
        outline = transform(pose.affine(template.shape), Matcher(template).outline)
        scene = scenes.hide(scene, outline, 1 / 3, rng.uniform(0, 7))
    return template, scenes.photograph(scene, rng, gain=0.7, slope=0.3), pose


def _race(trials: Sequence[Trial], rounds: int) -> dict[str, Any]:
    ours = [partial(Matcher(template).find, scene) for template, scene, _ in trials]
    theirs = [  # its time does not depend on what the frame shows
        partial(cv2.matchTemplate, scene, template, cv2.TM_CCOEFF_NORMED)
        for template, scene, _ in trials[:3]
    ]
    errors = [
        scenes.errors(match.pose, pose)
        for find, (_, _, pose) in zip(ours, trials, strict=True)
        for match in find()
    ]
    right = np.reshape([error for error in errors if max(error) < 2], (-1, 2))
    pixels, degrees = np.sqrt(np.square(right).sum(axis=0) / max(1, len(right))).tolist()
    figures = {"found": len(right), "trials": len(trials), "pixels": pixels, "degrees": degrees}
    return figures | by_turns({"cpu_ms": ours, "match_template_ms": theirs}, rounds)


def _every_instance(matching: Path, name: str) -> dict[str, Any]:
    template = read_image(matching / f"{name}-template.png")
    scene = read_image(next(matching.glob(f"{name}-scene.*")))
    find = partial(Matcher(template).find, scene, limit=None)
    matches = find()
    return {
        "found": len(matches),
        "instances": scenes.INSTANCES[name],
        "worst_score": float(matches[-1].score),
        "set_up_ms": cpu_ms([partial(Matcher, template)]),
        "cpu_ms": cpu_ms([find]),
    }


def _screws(folder: Path) -> dict[str, Any]:
    photos = [read_image(path) for path in find_images(folder)]
    learnt = learn_alignment(photos[:LEARNT_FROM])
    matcher = Matcher(learnt.template, learnt.mask, max_angle=learnt.max_angle, scale=learnt.scale)
    finds = [partial(matcher.find, x, min_score=learnt.min_score) for x in photos[LEARNT_FROM:]]
    found = sum(len(find()) for find in finds)
    return {"learnt_from": LEARNT_FROM, "found": found, "of": len(finds), "cpu_ms": cpu_ms(finds)}
