"""How `faster-rcnn` is trained."""

from linewarden.training.job import Job
from linewarden.training.papers.backbones import (
    VGG_16,
    freeze_convolutions,
    load_backbone,
    vgg_convolutions,
)
from linewarden.training.papers.faster_rcnn.network import FasterRcnn, smallest_box
from linewarden.training.papers.inputs import (
    box_batches,
    detector_input,
    input_side,
    tile_size,
    usual_size,
)
from linewarden.training.papers.schedule import drops, sgd, shortened
from linewarden.training.plan import Batch, Plan
from linewarden.training.pretrained import Normalise

SIDE, LONGEST = 600, 1000


def plan(job: Job) -> Plan:
    side, usual = input_side(job, SIDE), usual_size(job)
    width, height = (round(side * min(each / min(usual), LONGEST / SIDE)) for each in usual)
    spec = detector_input(job, (width, height), smallest_box(side))
    pretrained = load_backbone(job, VGG_16)
    vgg = vgg_convolutions(pretrained)
    freeze_convolutions(vgg, 4 if side == SIDE else 7)
    batches = box_batches(job, spec, 4 if side == SIDE else 2)
    published = Plan(
        network=FasterRcnn(Normalise(pretrained), vgg, tile_size(spec), job.classes),
        input=spec,
        draw=lambda step: transposed(batches(step)) if step % 4 == 3 else batches(step),
        # The paper states no optimiser or schedule, so these are from Ren et al., 2015.
        optimiser=sgd(1e-3, decay=5e-4),
        rate=drops(0.75),
        epoch_steps=batches.epoch_steps,
        steps=80_000,
        fewest_steps=2500,
        weights=pretrained.name,
        licence=pretrained.licence,
        int8=False,
        any_size=False,
    )
    return shortened(published, job, 1e-4)


def transposed(batch: Batch) -> Batch:
    """Tiles come mirrored at random, so this gives them the paper's quarter turns."""
    assert batch.boxes is not None
    image = batch.image.transpose(1, 2).contiguous()
    return Batch(image, batch.labels, batch.boxes[..., [1, 0, 3, 2]])
