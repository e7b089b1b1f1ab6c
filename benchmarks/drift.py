"""How often drift alarms fire on a sound line, and how soon on one that has shifted.

python benchmarks/drift.py simulate
python benchmarks/drift.py photos RECIPE GOOD_FOLDER DEFECT_FOLDER...
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from linewarden.inspector import Inspector
from linewarden.preprocess.appearance import measure_appearance
from linewarden.preprocess.decode import read_image
from linewarden.quality.drift import Monitor
from linewarden.quality.drift_limits import Limits, quantity_span, score_span
from linewarden.quality.drift_signs import Drift
from linewarden.recipe.schema import FrameSpec
from linewarden.training.calibration import calibrate, outliers

PARTS, DEFECTS = 10_000, 0.1
FRAME = FrameSpec(width=1000, height=1000, color="mono", min_contrast=0)
# Each spreads far more than its least margin, which therefore does not help it.
GOOD_PARTS = {
    "brightness, normal": lambda rng, n: rng.normal(120, 12, n),
    "brightness, two kinds": lambda rng, n: rng.normal(rng.choice([100, 140], n), 3),
    "x, uniform": lambda rng, n: rng.uniform(300, 700, n),
    "angle, about 180": lambda rng, n: rng.normal(180, 10, n) % 360 - 360 * rng.integers(2, size=n),
    "score, Gumbel": lambda rng, n: rng.gumbel(2, 0.2, n),
    "score, log-normal": lambda rng, n: rng.lognormal(1, 0.25, n),
}
CHANGES = {
    "none": lambda image: image,
    "10% darker": partial(cv2.convertScaleAbs, alpha=0.9),
    "20% darker": partial(cv2.convertScaleAbs, alpha=0.8),
    "blur, sigma 1 px": partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=1),
    "blur, sigma 2 px": partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=2),
}


def calibrated(kind, draw, photos, rng):
    """Limits from so many photos, of which a quarter give scores, as in `train`."""
    if kind != "score":
        span = quantity_span(kind, draw(rng, photos), photos, FRAME)
    else:
        scores = draw(rng, max(2, round(photos / 4 + 0.01))).tolist()
        calibration = calibrate(scores, outliers(scores), len(scores), 0.01)
        span = score_span(calibration, calibration.threshold(0.01))
    return span and Limits(kind, "", "", *span)


def parts_until_alarm(limits, values):
    drift = Drift(limits)
    for number, value in enumerate(values.tolist(), 1):
        drift.add(value)
        if drift.alarming:
            return number
    return np.inf


def fires_on_a_sound_line(limits, draw, rng):
    """Every defect lies outside the limits, which is the worst that it can do."""
    values = np.where(rng.random(PARTS) < DEFECTS, limits.high + 1, draw(rng, PARTS))
    unwrapped = limits.unwrap(values)
    if np.mean((unwrapped < limits.low) | (unwrapped > limits.high)) < 0.2:
        return False  # the chance of an alarm is below 1e-11, so spare the time
    return parts_until_alarm(limits, values) <= PARTS


def simulate(calibrations, seed):
    rng = np.random.default_rng(seed)
    print("quantity | photos | false alarms | found in 200 parts (median) at 3, 4 and 6 sigma")
    for name, draw in GOOD_PARTS.items():
        kind = name.split(",")[0]
        sigma = 10 if kind == "angle" else draw(rng, PARTS).std()
        for photos in (10, 30, 100, 300):
            every = [calibrated(kind, draw, photos, rng) for _ in range(calibrations)]
            false = sum(fires_on_a_sound_line(each, draw, rng) for each in every if each)
            row = [name, str(photos), f"{false / calibrations:.1%}"]
            for shift in (3, 4, 6):
                delays = [
                    parts_until_alarm(each, draw(rng, 200) + shift * sigma) if each else np.inf
                    for each in every[:200]
                ]
                row.append(f"{np.mean(np.isfinite(delays)):.0%} ({np.median(delays):.0f})")
            print(" | ".join(row), flush=True)


def on_photos(recipe, good, defective):
    """Each photo is inspected once for each change, and a line is drawn from those verdicts."""
    inspector, rng = Inspector(recipe), np.random.default_rng(0)
    good = [read_image(path) for path in sorted(good.iterdir())]
    bad = [read_image(path) for folder in defective for path in sorted(folder.iterdir())[:8]]
    shares = [(1 - DEFECTS) / len(good)] * len(good) + [DEFECTS / len(bad)] * len(bad)
    for name, change in CHANGES.items():
        verdicts = [inspector.inspect(change(image)) for image in good + bad]
        monitor, first = Monitor(lambda version: inspector.recipe), {}
        start = time.process_time()
        for number, index in enumerate(rng.choice(len(verdicts), PARTS, p=shares), 1):
            for each in monitor.observe(verdicts[index]):
                first.setdefault(each.alarm.kind, number)
        cost = 1e6 * (time.process_time() - start) / PARTS
        print(f"{name}: first alarms at parts {first}; {cost:.0f} us of CPU a verdict")
    start = time.process_time()
    for image in good * 20:
        measure_appearance(image, None)
    print(f"measuring: {1e6 * (time.process_time() - start) / len(good) / 20:.0f} us of CPU a view")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    simulation, real = commands.add_parser("simulate"), commands.add_parser("photos")
    simulation.add_argument("--calibrations", type=int, default=1000)
    simulation.add_argument("--seed", type=int, default=0)
    simulation.set_defaults(run=simulate)
    real.add_argument("recipe", type=Path)
    real.add_argument("good", type=Path)
    real.add_argument("defective", type=Path, nargs="+")
    real.set_defaults(run=on_photos)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
