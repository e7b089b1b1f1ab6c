"""The default detector's training."""

import numpy as np

from linewarden.preprocess.crop import GRID
from linewarden.recipe.card import InputSpec
from linewarden.training.backbone import DEFAULT_WEIGHTS, Backbone, adamw
from linewarden.training.canvases import Canvases
from linewarden.training.detect.network import Detector
from linewarden.training.detect.scale import choose_scale
from linewarden.training.detect.tiles import BoxBatches
from linewarden.training.job import Job
from linewarden.training.loop import warm_cosine
from linewarden.training.plan import Plan
from linewarden.training.pretrained import load_pretrained

_BATCH = 16
_TILE = 256
_MAX_SIDE = 1024


def plan(job: Job) -> Plan:
    pretrained = load_pretrained(job.weights or DEFAULT_WEIGHTS)
    spec = InputSpec(scale=job.scale or choose_scale(job.train) * job.shrink, max_side=_MAX_SIDE)
    canvases = Canvases(job.train, spec)
    usual = np.median([(crop.width, crop.height) for crop in canvases.crops], axis=0)
    width, height = (GRID * round(min(side, _TILE) / GRID) for side in usual)
    batches = BoxBatches(canvases, (width, height), _BATCH, job.seed)
    return Plan(
        network=Detector(Backbone(pretrained), job.classes),
        input=spec,
        draw=batches,
        optimiser=lambda network: adamw(network, 2e-3, 0.05),
        rate=warm_cosine,
        epoch_steps=batches.epoch_steps,
        steps=round(min(5000, 300 + 100 * batches.epoch_steps)),
        fewest_steps=300,
        weights=pretrained.name,
        licence=pretrained.licence,
        averaged=0.1,
    )
