"""From split photos to one ONNX graph: choose scale, scoring, backbone and precision, and fit."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from linewarden.inference.runtime import Model
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.training.anomaly import effort as efforts
from linewarden.training.anomaly import tuning
from linewarden.training.anomaly.backbone import STRONG_WEIGHTS, Backbone, load_backbone, quantise
from linewarden.training.anomaly.fit import fit_head
from linewarden.training.anomaly.head import Head
from linewarden.training.anomaly.tiles import TileSampler
from linewarden.training.export import chain, to_onnx
from linewarden.training.options import TrainOptions
from linewarden.training.photos import Photo
from linewarden.training.split import Split

log = logging.getLogger(__name__)

Progress = Callable[[str, float], None]

_MAX_SIDE = 640  # of a tile
_INT8_LOSS = 0.015  # the AUROC that int8 may cost; less is within the noise of the measure


@dataclass(frozen=True)
class Trained:
    onnx: bytes
    backbone: Backbone
    input: InputSpec
    suspects: list[Photo]


@dataclass(frozen=True)
class _Trial:
    input: InputSpec
    blend: tuning.Blend
    auroc: float  # of painted against good photos
    pixels: float  # of input, for a usual part

    @property
    def loss(self) -> float:
        """The error, weighed by its cost. Once pixels are dear, twice as many must cut a quarter."""
        return float((1.015 - self.auroc) * (1 + self.pixels / 150e3) ** 0.4)


@contextmanager
def _one_thread_each() -> Iterator[None]:
    """Work is spread by `in_order`. Torch's own threads would wait on each other at every step."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@_one_thread_each()
def train_anomaly(
    split: Split,
    exact: Backbone,
    options: TrainOptions,
    finish_by: float | None,
    progress: Progress,
) -> Trained:
    """`exact` is the backbone to start from. `finish_by` is on the monotonic clock."""
    held_out = len(split.tune) + len(split.calibrate)
    progress("Quantising the backbone", 0)
    scale = options.scale or efforts.scales_to_try(split.area, held_out, 1)[0]
    int8 = _quantise_for(exact, split, scale, options.seed)
    model = int8.compile()
    effort = 1 if finish_by is None else efforts.effort_until(finish_by, model)
    scales = (
        [options.scale] if options.scale else efforts.scales_to_try(split.area, held_out, effort)
    )
    best = min(
        _try_scales(model, split, scales, effort, options.seed, progress), key=lambda t: t.loss
    )

    if not options.weights and effort > 0.7 and _needs_strong_backbone(split, best):
        progress("Changing to a stronger backbone, since good parts differ widely", 0.35)
        exact, effort = load_backbone(STRONG_WEIGHTS), effort / 2
        int8 = _quantise_for(exact, split, best.input.scale, options.seed)
        model = int8.compile()

    progress("Fitting the model", 0.45)
    backbone, fitted = (
        int8,
        fit_head(model, split, best.input, efforts.full_work(effort), options.seed),
    )
    progress("Comparing int8 with floating point", 0.9)
    size = efforts.tuning_size(best.pixels, effort / 2)
    rounded, unrounded = (
        tuning.observe(run, fitted.evidence, split.tune, best.input, *size)
        for run in (model, exact.compile())
    )
    log.debug(
        "AUROC in int8 %.4f, and in floating point %.4f",
        rounded.auroc(best.blend),
        unrounded.auroc(best.blend),
    )
    if unrounded.auroc(best.blend) > rounded.auroc(best.blend) + _INT8_LOSS:
        backbone, rounded = exact, unrounded

    head = Head(fitted.evidence, rounded.scoring(best.blend))
    example = torch.from_numpy(model(np.zeros((64, 64, 3), np.uint8))["features"][None])
    graph = to_onnx(head, {"features": example}, ["heat", "score"])
    return Trained(chain(backbone.graph, graph, "features"), backbone, best.input, fitted.suspects)


def _try_scales(
    model: Model, split: Split, scales: list[float], effort: float, seed: int, progress: Progress
) -> Iterator[_Trial]:
    size = efforts.tuning_size(split.area * scales[-1] ** 2, effort)
    for index, scale in enumerate(scales):
        progress(f"Trying a scale of {scale:g}", 0.05 + 0.3 * index / len(scales))
        spec = InputSpec(scale=scale, max_side=_MAX_SIDE)
        work = efforts.trial_work((scale / scales[-1]) ** 2, effort)
        evidence = fit_head(model, split, spec, work, seed).evidence
        observed = tuning.observe(model, evidence, split.tune, spec, *size)
        blend = observed.best_blend()
        log.debug("AUROC at scale %g: %.4f, with %s", scale, observed.auroc(blend), blend)
        yield _Trial(spec, blend, observed.auroc(blend), split.area * scale**2)


def _needs_strong_backbone(split: Split, trial: _Trial) -> bool:
    """Whether four times the cost is likely to pay.

    Parts that look alike can be told from defective ones by simple features. Where each differs,
    as on a natural surface, richer ones find more real defects, though hardly more painted ones.
    """
    varied = split.likeness < 0.2 and split.fit[0].placement is None
    return varied and trial.auroc < 0.99 and trial.pixels < 400e3


def _quantise_for(backbone: Backbone, split: Split, scale: float, seed: int) -> Backbone:
    """With ranges that span defects too, so that int8 clips none of them."""
    sampler = TileSampler(split.fit, InputSpec(scale=scale, max_side=_MAX_SIDE // 2), seed)
    return quantise(backbone, [as_rgb(sampler.painted_tile(index)[0]) for index in range(12)])
