"""How `parallel-dw` is trained."""

from linewarden.recipe.card import InputSpec
from linewarden.training.canvases import Canvases
from linewarden.training.classify.batches import ClassBatches
from linewarden.training.job import Job
from linewarden.training.papers.inputs import input_side
from linewarden.training.papers.parallel_dw.network import ParallelDw
from linewarden.training.papers.schedule import drops, sgd, shortened
from linewarden.training.plan import Plan

SIDE = 200


def plan(job: Job) -> Plan:
    side = input_side(job, SIDE)
    spec = InputSpec(size=(side, side))
    batches = ClassBatches(Canvases(job.train, spec), 20, job.seed)
    published = Plan(
        network=ParallelDw(job.classes),
        input=spec,
        draw=batches,
        optimiser=sgd(1e-3, decay=2e-4),
        rate=drops(),
        epoch_steps=batches.epoch_steps,
        steps=140_000,
        fewest_steps=2000,
        int8=False,
        any_size=False,
    )
    return shortened(published, job, 3e-3)
