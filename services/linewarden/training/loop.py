"""The one training loop: any family's plan, on a CUDA GPU when there is one."""

import copy
import ctypes
import itertools
import math
import platform
import time
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from linewarden.contract.errors import InputError
from linewarden.parallel import in_order
from linewarden.training import checkpoint
from linewarden.training.checkpoint import Position
from linewarden.training.job import Job
from linewarden.training.plan import Batch, Network, Plan

_SAVE_SECONDS = 20
_BAD_STEPS = 20  # in a row, each with a gradient that is no number


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def run(plan: Plan, job: Job, position: Position) -> Position:
    """Train `plan.network` from this position to the end, and leave it on the CPU for export."""
    _keep_freed_memory()
    device = best_device()
    network = _ready(plan.network, device)
    averaged = copy.deepcopy(network) if plan.averaged else network
    networks = nn.ModuleList([network, averaged] if plan.averaged else [network])
    optimiser = plan.optimiser(network)
    rates = [group["lr"] for group in optimiser.param_groups]
    if job.checkpoint and position.step:
        checkpoint.restore(job.checkpoint, networks, optimiser)

    share_done = _schedule(plan, job, position)
    # A GPU needs every core to feed it. On a CPU, those cores are busy with the step itself.
    batches = (in_order if device.type == "cuda" else map)(
        plan.draw, itertools.count(position.step)
    )
    saved, bad_steps = time.monotonic(), 0
    while position.done < 1:
        torch.manual_seed(job.seed << 32 | position.step)
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * plan.rate(position.done)
        loss = _backward(network, next(batches), device)
        if nn.utils.clip_grad_norm_(network.parameters(), plan.clip, foreach=True).isfinite():
            optimiser.step()
            bad_steps = 0
        elif (bad_steps := bad_steps + 1) == _BAD_STEPS:
            raise InputError(f"training diverged at step {position.step}: try another --seed")

        before, step = position.done, position.step + 1
        position = replace(position, step=step, done=share_done(step))
        if plan.averaged:
            # Early on, the average reaches back no further than a fifth of the way.
            reach = min(plan.averaged, position.done / 5)
            _blend(averaged, network, min(1, (position.done - before) / reach))
        if job.checkpoint and time.monotonic() > saved + _SAVE_SECONDS:
            checkpoint.save(job.checkpoint, position, networks, optimiser)
            saved = time.monotonic()
        epoch = math.ceil(step / plan.epoch_steps)
        job.progress(f"Training on {device.type}: epoch {epoch}, loss {loss:.3f}", position.done)

    if job.checkpoint:
        checkpoint.save(job.checkpoint, position, networks, optimiser)
    network.load_state_dict(averaged.state_dict())
    network.zero_grad()
    network.cpu().eval()
    return position


def step_seconds(plan: Plan) -> float:
    """What a step takes here. It disturbs the network, so plan afresh before training."""
    device = best_device()
    network, batch = _ready(plan.network, device), plan.draw(0)
    _backward(network, batch, device)  # the first one chooses its kernels
    started = time.monotonic()
    _backward(network, batch, device)
    return time.monotonic() - started


def warm_cosine(done: float) -> float:
    """A rate that climbs through the first twentieth of training, then falls to nearly nothing."""
    return min(1, 0.02 + 20 * done) * (0.01 + 0.495 * (1 + math.cos(math.pi * done)))


def _schedule(plan: Plan, job: Job, start: Position) -> Callable[[int], float]:
    """From the steps taken to the share of training behind: by count, or by clock if sooner."""
    steps = math.inf if job.finish_by else plan.steps
    if job.epochs:
        steps = math.ceil(job.epochs * plan.epoch_steps)
    started = time.monotonic()
    seconds = max(job.finish_by - started, 1e-3) if job.finish_by else math.inf

    def share_done(step: int) -> float:
        by_clock = start.done + (1 - start.done) * (time.monotonic() - started) / seconds
        return min(1, max(step / steps, by_clock))

    return share_done


def _keep_freed_memory() -> None:
    """Otherwise glibc gives a step's tensors back to the system, and the next faults them in."""
    if platform.libc_ver()[0] == "glibc":
        mallopt, trim_threshold, mmap_threshold = ctypes.CDLL(None).mallopt, -1, -3
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**25)  # the most that it takes


def _ready(network: Network, device: torch.device) -> Network:
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d) and module.affine and not module.weight.requires_grad:
            module.eval()
    return network


def _backward(network: Network, batch: Batch, device: torch.device) -> float:
    network.zero_grad()
    with torch.autocast(device.type, torch.bfloat16, enabled=_has_bf16(device)):
        loss = network.loss(batch.to(device))
    torch.autograd.backward(loss)
    return loss.item()


def _has_bf16(device: torch.device) -> bool:
    """In hardware, since its emulation is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


@torch.no_grad()
def _blend(averaged: Network, network: Network, weight: float) -> None:
    def floats(module: Network) -> list[Tensor]:
        tensors = itertools.chain(module.parameters(), module.buffers())
        return [tensor for tensor in tensors if tensor.is_floating_point()]

    torch._foreach_lerp_(floats(averaged), floats(network), weight)
