"""The default detector's training, with its sizes taken from the labelled boxes."""

import numpy as np

from linewarden.preprocess.crop import GRID
from linewarden.recipe.card import InputSpec
from linewarden.training.backbone import adamw
from linewarden.training.canvases import Canvases
from linewarden.training.detect.network import Detector
from linewarden.training.detect.scale import box_sides, choose_scale
from linewarden.training.detect.tiles import BoxBatches
from linewarden.training.job import Job
from linewarden.training.loop import warm_cosine
from linewarden.training.plan import Plan
from linewarden.training.pretrained import load_pretrained

WEIGHTS = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

_STEP_PIXELS = 16 * 224**2  # so a step takes the same time, whatever the size of its tiles
_TRAINING_SIDES = (256, 448)
_SERVING_SIDE = 1280
_OVERLAPS = (64, 384)
_CANDIDATES = (200, 5000)
_CANDIDATES_PER_BOX = 30  # ten cells learn each box, and their neighbours answer too


def plan(job: Job) -> Plan:
    pretrained = load_pretrained(job.weights or WEIGHTS)
    scale = job.scale or round(choose_scale(job.train) * job.shrink, 4)
    long_box = scale * float(np.quantile(box_sides(job.train).max(axis=1), 0.98))
    overlap = round(np.clip(long_box, *_OVERLAPS))
    spec = InputSpec(scale=scale, max_side=_SERVING_SIDE, overlap=overlap)
    canvases = Canvases(job.train, spec)

    usual = np.median([(crop.width, crop.height) for crop in canvases.crops], axis=0)
    side = np.clip(1.25 * long_box, *_TRAINING_SIDES)
    width, height = (GRID * round(min(length, side) / GRID) for length in usual)
    batch = min(16, round(_STEP_PIXELS / width / height))
    batches = BoxBatches(canvases, (width, height), batch, job.seed)
    return Plan(
        network=Detector(pretrained, job.classes, _candidates(canvases)),
        input=spec,
        draw=batches,
        optimiser=lambda network: adamw(network, rate=1e-3, decay=0.05),
        rate=warm_cosine,
        epoch_steps=batches.epoch_steps,
        steps=round(min(6000, 600 + 80 * batches.epoch_steps)),
        fewest_steps=200,
        weights=pretrained.name,
        licence=pretrained.licence,
        averaged=0.2,
    )


def _candidates(canvases: Canvases) -> int:
    """Enough for the most crowded tile, taken to be twice as crowded as its photo."""
    most = max(
        len(sample.labels) * min(1, 2 * _SERVING_SIDE**2 / crop.width / crop.height)
        for sample, crop in zip(canvases.samples, canvases.crops, strict=True)
    )
    return int(np.clip(_CANDIDATES_PER_BOX * most, *_CANDIDATES))
