"""Labelled photos in, an exported model out, for any family that the training loop fits."""

import hashlib
import importlib
import math
import time
from dataclasses import replace

import onnx
import torch

from linewarden.recipe.schema import Kind
from linewarden.recipe.triton import OUTPUTS
from linewarden.training import loop
from linewarden.training.checkpoint import CHECKPOINT_FORMAT, Position, find_position
from linewarden.training.export import to_onnx
from linewarden.training.families import FAMILIES
from linewarden.training.job import Fitted, Job
from linewarden.training.plan import Plan

_TRAINING_SHARE = 0.95  # of the work; the rest is the export
_EXPORT_SECONDS = 30  # at most, with the trial of int8
_RANGE_STEPS = 4  # the batches that set int8's ranges
_LEAST_SHRINK = 0.4


def fit(family: str, job: Job) -> Fitted:
    """The caller deletes `job.checkpoint`, once the model is safe in its recipe."""
    job.progress("Preparing the model", 0)
    minutes = FAMILIES[family].cpu_minutes
    if minutes and not (job.epochs or job.finish_by) and loop.best_device().type == "cpu":
        job = replace(job, finish_by=time.monotonic() + 60 * minutes)
    digest = _digest(family, job)
    start = find_position(job.checkpoint, digest) or Position(digest, _shrink(family, job))
    plan = make_plan(family, replace(job, shrink=start.shrink))
    training = replace(
        job,
        finish_by=job.finish_by and job.finish_by - _export_seconds(job.finish_by),
        progress=lambda doing, done: job.progress(doing, _TRAINING_SHARE * done),
    )
    end = loop.run(plan, training, start)

    job.progress("Exporting the model", _TRAINING_SHARE)
    kind = FAMILIES[family].kind
    exact = _export(plan, kind)
    rounded = _quantise(exact, plan, kind, job)
    return Fitted(
        onnx=rounded or exact.SerializeToString(),
        precision="int8" if rounded else "float",
        input=plan.input,
        weights=plan.weights,
        licence=plan.licence,
        steps=end.step,
        epochs=end.step / plan.epoch_steps,
        resumed_at=start.step,
    )


def make_plan(family: str, job: Job) -> Plan:
    torch.manual_seed(job.seed)
    plan: Plan = importlib.import_module(f"linewarden.training.{FAMILIES[family].module}").plan(job)
    return plan


def _export(plan: Plan, kind: Kind) -> onnx.ModelProto:
    image = plan.draw(0).image[:2]
    graph = to_onnx(plan.network, {"image": image}, list(OUTPUTS[kind]))
    if not plan.any_size:
        for axis in (1, 2):
            graph.graph.input[0].type.tensor_type.shape.dim[axis].dim_value = image.shape[axis]
    return graph


def _quantise(exact: onnx.ModelProto, plan: Plan, kind: Kind, job: Job) -> bytes | None:
    """The int8 model, if there is time to try it and it proves as accurate."""
    hurried = job.finish_by and job.finish_by - time.monotonic() < _EXPORT_SECONDS / 2
    if not plan.int8 or kind == "anomaly" or not job.validation or hurried:
        return None
    from linewarden.training.quantise import holds_accuracy, to_int8  # NNCF is slow to import

    tiles = [tile for step in range(_RANGE_STEPS) for tile in plan.draw(step).image.numpy()]
    rounded: bytes = to_int8(exact, tiles).SerializeToString()
    holds = holds_accuracy(exact.SerializeToString(), rounded, kind, plan.input, job)
    return rounded if holds else None


def _shrink(family: str, job: Job) -> float:
    """The share of its input side with which the family takes enough steps in the time given."""
    if job.finish_by is None or job.scale:
        return job.shrink
    plan = make_plan(family, job)
    steps = max(0, job.finish_by - time.monotonic()) / loop.step_seconds(plan)
    if steps >= plan.fewest_steps:
        return job.shrink
    return max(_LEAST_SHRINK, round(math.sqrt(steps / plan.fewest_steps), 1))


def _export_seconds(finish_by: float) -> float:
    return min(_EXPORT_SECONDS, (1 - _TRAINING_SHARE) * (finish_by - time.monotonic()))


def _digest(family: str, job: Job) -> str:
    """Of all that shapes the model, but for the time allowed, which a user may change."""
    settings = (family, job.classes, job.good, job.weights, job.scale, job.seed, job.epochs)
    digest = hashlib.sha256(repr((CHECKPOINT_FORMAT, *settings)).encode())
    for sample in job.train:
        photo = sample.photo
        digest.update(repr((photo.path.name, photo.shape, photo.contrast, photo.region)).encode())
        digest.update(sample.labels.tobytes() + sample.boxes.tobytes())
    return digest.hexdigest()
