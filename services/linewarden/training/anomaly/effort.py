"""How much work each step of a training gets.

Work is counted and not timed, so that the same photos give the same model. An effort of 1 is the
default. Only a time limit makes it depend on the machine.
"""

import time
from dataclasses import dataclass

import numpy as np

from linewarden.inference.runtime import Model
from linewarden.parallel import in_order

_PIXELS_PER_EFFORT = 900e6  # an effort of 1 takes as long as the backbone does on so many


@dataclass(frozen=True)
class Work:
    good_pixels: float
    painted_pixels: float
    bank_size: int
    steps: int  # of a classifier's optimiser
    classifiers: int = 1
    structural: bool = True  # whether the classifier is shown defects in which material moves


def effort_until(finish_by: float, backbone: Model) -> float:
    """The effort that fits until this time on the monotonic clock, by this machine's speed."""
    tiles = [np.zeros((256, 256, 3), np.uint8)] * 40
    backbone(tiles[0])
    start = time.monotonic()
    list(in_order(backbone, tiles))
    seconds = (time.monotonic() - start) * _PIXELS_PER_EFFORT / (len(tiles) * 256 * 256)
    return float(np.clip((finish_by - time.monotonic()) / seconds, 0.03, 2.5))


def scales_to_try(area: float, held_out: int, effort: float) -> list[float]:
    """From 256x256 pixels' worth up to every pixel, or as many as there is time to calibrate on."""
    affordable = max(min(2e6, 300e6 / held_out) * effort, 16e3)
    most = min(max(area, 40e3), 16 * area, affordable)  # a small region is enlarged
    least = min(65e3, most)
    pixels = np.geomspace(most, least, min(4, 1 + int(np.log2(most / least) + 0.7)))
    return sorted(float(f"{scale:.2g}") for scale in np.sqrt(pixels / area))


def trial_work(share_of_finest: float, effort: float) -> Work:
    """Trials at all scales see about as many photos, or the finest would lose for want of them.

    Their classifiers are kept from one family of defects, so that the choice between them rests
    partly on kinds that they never saw, as real ones will be.
    """
    pixels = 16e6 * max(share_of_finest, 0.3) * effort
    return Work(pixels, pixels, 2048, _steps(400, effort), structural=False)


def full_work(effort: float) -> Work:
    steps = min(_steps(3500, effort), 2200)
    return Work(55e6 * effort, 80e6 * effort, 4096, steps, classifiers=3 if effort > 0.5 else 1)


def tuning_size(pixels: float, effort: float) -> tuple[int, int]:
    """At most how many good photos, and how many painted, judge a head on inputs this large."""
    affordable = 40e6 * effort / pixels
    return max(6, round(affordable / 3)), int(
        np.clip(affordable, 24 + 16 * effort, max(40, 240 * effort))
    )


def _steps(usual: int, effort: float) -> int:
    return max(60, round(usual * effort))
