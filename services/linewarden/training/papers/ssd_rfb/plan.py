"""How `ssd-rfb` is trained."""

import math

from linewarden.training.job import Job
from linewarden.training.papers.backbones import (
    VGG_16,
    freeze_convolutions,
    load_backbone,
    vgg_convolutions,
)
from linewarden.training.papers.inputs import box_batches, ssd_input, tile_size
from linewarden.training.papers.schedule import adam, drops, shortened
from linewarden.training.papers.ssd_rfb.network import SsdRfb
from linewarden.training.plan import Plan
from linewarden.training.pretrained import Normalise

SIDE = 300


def plan(job: Job) -> Plan:
    spec, batch = ssd_input(job, SIDE)
    side, _ = tile_size(spec)
    pretrained = load_backbone(job, VGG_16)
    network = SsdRfb(Normalise(pretrained), vgg_convolutions(pretrained), side, job.classes)
    if side < SIDE:
        freeze_convolutions(network.to_conv4_3, 7)
    batches = box_batches(job, spec, batch)
    published = Plan(
        network=network,
        input=spec,
        draw=batches,
        optimiser=adam(5e-4),
        rate=drops(0.5, by=5),
        epoch_steps=batches.epoch_steps,
        steps=math.ceil(200 * batches.epoch_steps),
        fewest_steps=20_000 // batch,
        weights=pretrained.name,
        licence=pretrained.licence,
        int8=False,
        any_size=False,
    )
    return shortened(published, job, 7e-4, gently=network.to_conv4_3)
