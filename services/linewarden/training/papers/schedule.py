"""How a family's weights are updated: as in its paper, unless the run is to be shorter."""

from collections.abc import Callable
from dataclasses import replace

import torch

from linewarden.training.backbone import adamw
from linewarden.training.job import Job
from linewarden.training.loop import warm_cosine
from linewarden.training.plan import Network, Plan

_WARM_UP = 0.005  # the share of training in which the rate climbs


def sgd(rate: float, decay: float) -> Callable[[Network], torch.optim.Optimizer]:
    return lambda network: torch.optim.SGD(network.parameters(), rate, 0.9, weight_decay=decay)


def adam(rate: float) -> Callable[[Network], torch.optim.Optimizer]:
    return lambda network: torch.optim.Adam(network.parameters(), rate)


def drops(*shares: float, by: float = 10) -> Callable[[float], float]:
    """A rate that is divided `by` at each of these shares of training."""
    return lambda done: min(1, 0.1 + done / _WARM_UP) / by ** sum(done >= at for at in shares)


def shortened(plan: Plan, job: Job, rate: float, gently: torch.nn.Module | None = None) -> Plan:
    """The papers' optimisers need their many hours. A shorter run takes the default families'."""
    if not (job.finish_by or job.epochs):
        return plan
    return replace(
        plan,
        optimiser=lambda network: adamw(network, rate, 0.05, gently),
        rate=warm_cosine,
        averaged=0.1,
    )
