"""How `ssd-gc` is trained."""

from linewarden.training.job import Job
from linewarden.training.papers.backbones import RESNET_50, load_backbone
from linewarden.training.papers.inputs import box_batches, ssd_input, tile_size
from linewarden.training.papers.schedule import drops, sgd, shortened
from linewarden.training.papers.ssd_gc.network import SsdGc
from linewarden.training.plan import Plan
from linewarden.training.pretrained import Normalise

SIDE = 512
_STEPS = 105_000


def plan(job: Job) -> Plan:
    spec, batch = ssd_input(job, SIDE)
    side, _ = tile_size(spec)
    pretrained = load_backbone(job, RESNET_50)
    resnet = pretrained.create(features_only=True, out_indices=(2, 3, 4))
    network = SsdGc(Normalise(pretrained), resnet, side, job.classes)
    if side < SIDE:
        for early in (resnet.conv1, resnet.bn1, resnet.layer1):
            early.requires_grad_(False)
    batches = box_batches(job, spec, batch)
    published = Plan(
        network=network,
        input=spec,
        draw=batches,
        optimiser=sgd(1e-3, decay=5e-4),
        rate=drops(75_000 / _STEPS, 90_000 / _STEPS),
        epoch_steps=batches.epoch_steps,
        steps=_STEPS,
        fewest_steps=32_000 // batch,
        weights=pretrained.name,
        licence=pretrained.licence,
        int8=False,
        any_size=False,
    )
    return shortened(published, job, 1e-3, gently=resnet)
