"""How `cbam-cae` is trained."""

import numpy as np
import torch

from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.training.augment import relight
from linewarden.training.canvases import Canvases, Order
from linewarden.training.defects import add_defects
from linewarden.training.job import Job
from linewarden.training.papers.cbam_cae.network import CbamCae
from linewarden.training.papers.inputs import input_side
from linewarden.training.papers.schedule import adam, drops, shortened
from linewarden.training.plan import Batch, Plan

SIDE = 224
_BATCH = 8
_PAINTED = 0.5  # the share of pictures that the network sees with defects, and must give without
_SHIFT = 3  # pixels
_LIGHT = 1.08


def plan(job: Job) -> Plan:
    side = input_side(job, SIDE)
    spec = InputSpec(size=(side, side))
    published = Plan(
        network=CbamCae(),
        input=spec,
        draw=Pairs(Canvases(job.train, spec), job.seed),
        optimiser=adam(1e-3),  # the paper states no optimiser or schedule
        rate=drops(0.8),
        epoch_steps=len(job.train) / _BATCH,
        steps=10_000,
        fewest_steps=1500,
        int8=False,
        any_size=False,
    )
    return shortened(published, job, 2e-3)


class Pairs:
    """A `Plan.draw`: what the network sees, then the good pictures that it should give back.

    With a few hundred photos and nothing painted on them, it would learn to copy defects too.
    """

    def __init__(self, canvases: Canvases, seed: int) -> None:
        self._canvases, self._seed = canvases, seed
        self._order = Order(np.ones(len(canvases)), seed)

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, step])
        seen, good = [], []
        for index in self._order.batch(step, _BATCH):
            canvas = as_rgb(self._canvases.image(index))
            side, (top, left) = len(canvas), rng.integers(2 * _SHIFT + 1, size=2)
            padded = np.pad(canvas, ((_SHIFT,) * 2, (_SHIFT,) * 2, (0, 0)), "edge")
            moved = padded[top : top + side, left : left + side]
            mirrored = moved[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
            good.append(relight(np.ascontiguousarray(mirrored), rng, _LIGHT))
            count = int(rng.integers(1, 4)) if rng.random() < _PAINTED else 0
            seen.append(add_defects(good[-1], rng, count, np.ones((side, side), bool))[0])
        return Batch(torch.from_numpy(np.stack(seen + good)))
