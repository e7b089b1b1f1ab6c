"""Accuracy and CPU time of locate, beside one upright cv2.matchTemplate, on one thread.

Usage: LINEWARDEN_DATA=... python benchmarks/locate.py
"""

import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from linewarden.contract.geometry import transform
from linewarden.preprocess.decode import read_image
from linewarden.preprocess.locate import Matcher
from linewarden.preprocess.locate.pyramid import to_grey
from linewarden.training.alignment import learn_alignment

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/locate"))
import scenes

TRIALS = 20
WINDOWS = {  # x, y, width and height of a template in a real image
    "matching/clips-a-scene.png": (65, 235, 200, 200),
    "matching/bearing-scene.png": (20, 20, 110, 110),
    "matching/leds-scene.png": (500, 420, 300, 260),
    "matching/leadframe-scene.jpg": (1700, 1200, 500, 400),
}


def cpu_ms(function, *arguments, **options):
    """The mean of three calls, after one to warm up."""
    function(*arguments, **options)
    start = time.thread_time()
    for _ in range(3):
        function(*arguments, **options)
    return (time.thread_time() - start) / 3 * 1000


def race(trials):
    """One row for (template, scene, true pose) trials."""
    misses, ours, theirs = [], [], []
    for template, scene, pose in trials:
        matcher = Matcher(template)
        misses += [scenes.errors(match.pose, pose) for match in matcher.find(scene)]
        ours.append(cpu_ms(matcher.find, scene))
        if len(theirs) < 3:  # its time does not depend on what the frame shows
            theirs.append(cpu_ms(cv2.matchTemplate, scene, template, cv2.TM_CCOEFF_NORMED))
    right = [miss for miss in misses if max(miss) < 2]
    pixels, degrees = np.sqrt(np.mean(np.square(right), axis=0))
    ours, theirs = np.mean(ours), np.mean(theirs)
    found = f"{len(right)}/{len(trials)}"
    return f"{found:>7}{pixels:8.3f}{degrees:8.3f}{ours:8.1f}{theirs:15.1f}{theirs / ours:7.1f}x"


def rendered(radius, hard, rng):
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


def any_rotation(data):
    rng = np.random.default_rng(1)
    print(f"{'Any rotation in 1280x1024':44}  found  px RMS deg RMS      ms  matchTemplate  ratio")
    for name, (x, y, width, height) in WINDOWS.items():
        image = to_grey(read_image(data / name))
        template = image[y : y + height, x : x + width]
        moves = [scenes.moved(image, (x, y, width, height), rng) for _ in range(TRIALS)]
        label = f"{Path(name).stem}, {width}x{height}"
        print(f"{label:44}{race([(template, *move) for move in moves])}")
    for radius in (24, 48, 96, 240):
        for hard in (False, True):
            label = f"rendered, {2 * radius} px" + hard * ", clutter, a third hidden"
            print(f"{label:44}{race([rendered(radius, hard, rng) for _ in range(TRIALS)])}")


def every_instance(data):
    print(f"\n{'Every instance':16}  found  worst score  set-up ms  find ms")
    for name, count in scenes.INSTANCES.items():
        template = read_image(data / f"matching/{name}-template.png")
        scene = read_image(next(data.glob(f"matching/{name}-scene.*")))
        matcher = Matcher(template)
        matches = matcher.find(scene, limit=None)
        times = f"{cpu_ms(Matcher, template):11.1f}{cpu_ms(matcher.find, scene, limit=None):9.1f}"
        print(f"{name:16}{f'{len(matches)}/{count}':>7}{matches[-1].score:13.2f}{times}")


def screws(data):
    photos = [read_image(file) for file in sorted((data / "mvtec-screw/train/good").iterdir())]
    start = time.thread_time()
    learnt = learn_alignment(photos[:48])
    learning = time.thread_time() - start
    matcher = Matcher(learnt.template, learnt.mask, max_angle=learnt.max_angle, scale=learnt.scale)
    start = time.thread_time()
    found = sum(len(matcher.find(photo, min_score=learnt.min_score)) for photo in photos[48:])
    each, others = (time.thread_time() - start) * 1000 / len(photos[48:]), len(photos[48:])
    print(f"\nScrews: a {learnt.region[2]}x{learnt.region[3]} region from 48 in {learning:.1f} s;")
    print(f"{found} of the other {others} found, in {each:.2f} ms each")


if __name__ == "__main__":
    if "LINEWARDEN_DATA" not in os.environ:
        sys.exit("Set LINEWARDEN_DATA to the folder of public data sets.")
    cv2.setNumThreads(1)
    for section in (any_rotation, every_instance, screws):
        section(Path(os.environ["LINEWARDEN_DATA"]))
