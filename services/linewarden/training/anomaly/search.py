"""Choosing scale and scoring by small trial fits, and whether a stronger backbone is called for."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass

from linewarden.inference.runtime import Model
from linewarden.recipe.card import InputSpec
from linewarden.training.anomaly.effort import trial_work, tuning_size
from linewarden.training.anomaly.fit import fit_head
from linewarden.training.anomaly.tuning import Blend, observe
from linewarden.training.options import OnProgress
from linewarden.training.split import Split

log = logging.getLogger(__name__)

MAX_SIDE = 640  # of a tile


@dataclass(frozen=True)
class Trial:
    input: InputSpec
    blend: Blend
    auroc: float  # of painted against good photos
    pixels: float  # of input, for a usual part

    @property
    def loss(self) -> float:
        """The error, weighed by its cost. Once pixels are dear, doubling must cut it by 30%."""
        return (1.015 - self.auroc) * math.sqrt(1 + self.pixels / 150e3)


def run_trials(
    model: Model, split: Split, scales: list[float], effort: float, seed: int, progress: OnProgress
) -> Iterator[Trial]:
    size = tuning_size(split.area * scales[-1] ** 2, effort)
    for index, scale in enumerate(scales):
        progress(f"Trying a scale of {scale:g}", 0.05 + 0.3 * index / len(scales))
        spec = InputSpec(scale=scale, max_side=MAX_SIDE)
        work = trial_work((scale / scales[-1]) ** 2, effort)
        evidence = fit_head(model, split, spec, work, seed).evidence
        observed = observe(model, evidence, split.tune, spec, *size)
        blend = observed.best_blend()
        trial = Trial(spec, blend, observed.auroc(blend), split.area * scale**2)
        log.debug("%s", trial)
        yield trial


def needs_strong_backbone(split: Split, trial: Trial) -> bool:
    """Whether several times the cost is likely to pay.

    Parts that look alike can be told from defective ones by simple features. Where each differs,
    as on a natural surface, richer ones find more real defects, though hardly more painted ones.
    """
    varied = split.likeness < 0.2 and split.fit[0].placement is None
    return varied and trial.auroc < 0.99 and trial.pixels < 400e3


# Its features already take in their surroundings, and its classifier carries over better.
STRONG_BLEND = Blend(classifier_share=0.65, worst_cells=2)


def strong_input(trial: Trial) -> InputSpec:
    """A transformer sees no finer than its patches, so a small region is enlarged for it."""
    enlargement = min(max(1, math.sqrt(120e3 / trial.pixels)), 1.5)
    return InputSpec(scale=float(f"{trial.input.scale * enlargement:.2g}"), max_side=MAX_SIDE)
