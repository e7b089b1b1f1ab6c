"""The default classifier's training."""

import math

import numpy as np

from linewarden.recipe.card import InputSpec
from linewarden.training.backbone import adamw
from linewarden.training.canvases import Canvases
from linewarden.training.classify.batches import ClassBatches
from linewarden.training.classify.network import STRIDE, Classifier
from linewarden.training.job import Job
from linewarden.training.loop import warm_cosine
from linewarden.training.plan import Plan
from linewarden.training.pretrained import load_pretrained

WEIGHTS = "timm/mobilenetv3_large_100.ra_in1k"

_STEP_PIXELS = 16 * 288**2  # at most, which bounds a step's time and memory
_MOST_GOOD_ODDS = 2  # undoing more of the batches' balance would lose the rare classes again
_SIDES = (128, 384)  # the least and the most, as the side of a square of the input's area


def plan(job: Job) -> Plan:
    pretrained = load_pretrained(job.weights or WEIGHTS)
    width, height = _input_size(job)
    spec = InputSpec(size=(width, height))
    batch = 2 * min(8, max(1, round(_STEP_PIXELS / width / height / 2)))  # the loss takes halves
    batches = ClassBatches(Canvases(job.train, spec), batch, job.seed, job.good)
    good_odds = min(batches.good_odds(), _MOST_GOOD_ODDS)
    return Plan(
        network=Classifier(pretrained, job.classes, job.good, good_odds),
        input=spec,
        draw=batches,
        optimiser=lambda network: adamw(network, rate=5e-4, decay=0.05),
        rate=warm_cosine,
        epoch_steps=batches.epoch_steps,
        steps=round(min(3000, 400 + 50 * batches.epoch_steps)),
        fewest_steps=200,
        weights=pretrained.name,
        licence=pretrained.licence,
        any_size=False,
        averaged=0.1,
    )


def _input_size(job: Job) -> tuple[int, int]:
    """Width and height, in the shape of the usual region."""
    crops = [sample.photo.crop() for sample in job.train]
    usual = np.median([(crop.width, crop.height) for crop in crops], axis=0)
    side = math.sqrt(usual.prod())
    scale = job.scale or float(np.clip(side, *_SIDES)) / side * job.shrink
    width, height = (STRIDE * max(3, round(x * scale / STRIDE)) for x in usual)
    return width, height
