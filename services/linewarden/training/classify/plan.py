"""The default classifier's training."""

import math

import numpy as np

from linewarden.recipe.card import InputSpec
from linewarden.training.backbone import DEFAULT_WEIGHTS, STRIDES, Backbone, adamw
from linewarden.training.canvases import Canvases
from linewarden.training.classify.batches import ClassBatches
from linewarden.training.classify.network import Classifier
from linewarden.training.job import Job
from linewarden.training.loop import warm_cosine
from linewarden.training.plan import Plan
from linewarden.training.pretrained import load_pretrained

_BATCH = 16
_SIDES = (128, 320)  # the least and the most, as the side of a square of the input's area


def plan(job: Job) -> Plan:
    pretrained = load_pretrained(job.weights or DEFAULT_WEIGHTS)
    size = _input_size(job)
    spec = InputSpec(size=size)
    batches = ClassBatches(Canvases(job.train, spec), _BATCH, job.seed)
    return Plan(
        network=Classifier(Backbone(pretrained), job.classes),
        input=spec,
        draw=batches,
        optimiser=lambda network: adamw(network, 1e-3, 0.05),
        rate=warm_cosine,
        epoch_steps=batches.epoch_steps,
        steps=round(min(3000, 200 + 40 * batches.epoch_steps)),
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
    width, height = (STRIDES[-1] * max(2, round(x * scale / STRIDES[-1])) for x in usual)
    return width, height
