"""From split photos to one ONNX graph: choose the settings, fit in full, and export."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.training.anomaly import search
from linewarden.training.anomaly.backbone import STRONG_WEIGHTS, Backbone, load_backbone, quantise
from linewarden.training.anomaly.effort import effort_until, full_work, scales_to_try, tuning_size
from linewarden.training.anomaly.fit import fit_head
from linewarden.training.anomaly.head import Head
from linewarden.training.anomaly.tiles import TileSampler
from linewarden.training.anomaly.tuning import observe
from linewarden.training.export import chain, to_onnx
from linewarden.training.options import OnProgress, TrainOptions
from linewarden.training.photos import Photo
from linewarden.training.split import Split

_INT8_LOSS = 0.015  # the AUROC that int8 may cost; less is within the noise of the measure


@dataclass(frozen=True)
class Trained:
    onnx: bytes
    backbone: Backbone
    input: InputSpec
    suspects: list[Photo]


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
    progress: OnProgress,
) -> Trained:
    """`exact` is the backbone to start from. `finish_by` is on the monotonic clock."""
    held_out = len(split.tune) + len(split.calibrate)

    def scales(effort: float) -> list[float]:
        return [options.scale] if options.scale else scales_to_try(split.area, held_out, effort)

    progress("Quantising the backbone", 0)
    split = split.working_copy(scales(1)[-1])
    backbone = _quantise_for(exact, split, scales(1)[0], options.seed)
    model = backbone.compile()
    effort = 1 if finish_by is None else effort_until(finish_by, model)
    trials = search.run_trials(model, split, scales(effort), effort, options.seed, progress)
    best = min(trials, key=lambda trial: trial.loss)
    spec, blend = best.input, best.blend

    if not options.weights and effort > 0.7 and search.needs_strong_backbone(split, best):
        progress("Changing to a stronger backbone, since good parts differ widely", 0.35)
        spec = spec if options.scale else search.strong_input(best)
        exact, blend = load_backbone(STRONG_WEIGHTS), search.STRONG_BLEND
        backbone = _quantise_for(exact, split, spec.scale, options.seed)
        model = backbone.compile()
        effort = 0.6 if finish_by is None else 2 * effort_until(finish_by, model)

    progress("Fitting the model", 0.45)
    fitted = fit_head(model, split, spec, full_work(effort), options.seed)

    progress("Comparing int8 with floating point", 0.9)
    size = tuning_size(split.area * spec.scale**2, effort / 2)
    observed = observe(model, fitted.evidence, split.tune, spec, *size)
    unrounded = observe(exact.compile(), fitted.evidence, split.tune, spec, *size)
    if unrounded.auroc(blend) > observed.auroc(blend) + _INT8_LOSS:
        backbone, observed = exact, unrounded

    head = Head(fitted.evidence, observed.scoring(blend), fitted.max_shift)
    example = torch.from_numpy(model(np.zeros((64, 64, 3), np.uint8))["features"][None])
    graph = to_onnx(head, {"features": example}, ["heat", "score"])
    return Trained(chain(backbone.graph, graph, "features"), backbone, spec, fitted.suspects)


def _quantise_for(backbone: Backbone, split: Split, scale: float, seed: int) -> Backbone:
    """With ranges that span defects too, so that int8 clips none of them."""
    sampler = TileSampler(split.fit, InputSpec(scale=scale, max_side=search.MAX_SIDE // 2), seed)
    return quantise(backbone, [as_rgb(sampler.painted_tile(index)[0]) for index in range(12)])
