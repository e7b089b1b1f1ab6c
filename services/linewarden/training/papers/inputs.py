"""The fixed input that a paper prescribes, fitted to the photos and to the time allowed."""

import numpy as np

from linewarden.recipe.card import InputSpec
from linewarden.training.canvases import Canvases
from linewarden.training.detect.scale import box_sides
from linewarden.training.detect.tiles import BoxBatches
from linewarden.training.job import Job
from linewarden.training.loop import best_device
from linewarden.training.papers.ssd import smallest_box

_STEP = 32  # a reduced side is a multiple of this
_LEAST_SIDE = 96
_SQUEEZE = 1.25  # a region is shrunk by up to this much more, if it then needs no tiles
_OVERLAP = 0.4  # of a tile's side, at most
_ROOM = 2  # a tile's side over a long box's, for most such boxes to be whole in one
_TINY_BOX = 9  # input pixels: about one cell of an SSD's finest map


def usual_size(job: Job) -> tuple[int, int]:
    """The width and height of the usual region, in the frame."""
    crops = [sample.photo.crop() for sample in job.train]
    width, height = np.median([(crop.width, crop.height) for crop in crops], axis=0)
    return int(width), int(height)


def input_side(job: Job, published: int) -> int:
    """The paper's side, or less if time is short or `--scale` asks for less."""
    side = published * job.shrink
    if job.scale:
        side = min(side, job.scale * max(usual_size(job)))
    if side > published - _STEP:
        return published
    return max(_LEAST_SIDE, _STEP * round(side / _STEP))


def detector_input(job: Job, size: tuple[int, int], smallest_box: float) -> InputSpec:
    """The whole region at this size, or tiles if its boxes would then be below `smallest_box`."""
    sides, side = box_sides(job.train), min(size)
    small = float(np.quantile(np.sqrt(sides.prod(axis=1)), 0.1))
    long = _long_box(job)
    # Long boxes should fit where tiles overlap, but not at the price of losing the small ones.
    wanted = max(min(smallest_box / small, _OVERLAP * side / long), _TINY_BOX / small)
    scale = job.scale or round(min(2, wanted), 3)
    if (scale * np.array(usual_size(job)) <= _SQUEEZE * np.array(size)).all():
        return InputSpec(size=size)
    overlap = int(np.clip(scale * long, side / 8, _OVERLAP * side))
    return InputSpec(scale=scale, max_side=side, overlap=overlap, fixed_tile=True)


def tile_size(spec: InputSpec) -> tuple[int, int]:
    return spec.size or (spec.max_side, spec.max_side)


def ssd_input(job: Job, published: int) -> tuple[InputSpec, int]:
    """The input, and the tiles in a step.

    Tiles too small to hold the long boxes would cut them apart, and save nothing on a frame. So
    those stay larger than the time asks for, and a step takes fewer.
    """
    side = input_side(job, published)
    spec, batch = detector_input(job, (side, side), smallest_box(side)), _ssd_batch(side, published)
    if spec.size:
        return spec, batch
    roomy = _STEP * round(_ROOM * spec.scale * _long_box(job) / _STEP)
    larger = published if roomy > published - _STEP else roomy
    if larger <= side:
        return spec, batch
    fewer = max(2, round(batch * (side / larger) ** 2))
    return detector_input(job, (larger, larger), smallest_box(larger)), fewer


def _long_box(job: Job) -> float:
    return float(np.quantile(box_sides(job.train).max(axis=1), 0.95))


def _ssd_batch(side: int, published: int) -> int:
    """A CPU gains nothing from the papers' 16, which would take 8 GB."""
    if side == published and best_device().type == "cuda":
        return 16
    return min(8, 2**20 // side**2)


def box_batches(job: Job, spec: InputSpec, batch: int) -> BoxBatches:
    return BoxBatches(Canvases(job.train, spec), tile_size(spec), batch, job.seed)
