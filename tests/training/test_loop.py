"""The training loop, on a network small enough to train in milliseconds."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors import safe_open
from torch import nn

from linewarden.contract.errors import InputError
from linewarden.recipe.card import InputSpec
from linewarden.training import fit, loop
from linewarden.training.backbone import adamw
from linewarden.training.checkpoint import Position
from linewarden.training.job import Job
from linewarden.training.plan import Batch, Network, Plan
from support.samples import sample


class Brightness(Network):
    """Tells light pictures from dark ones."""

    def __init__(self):
        super().__init__()
        self.frozen = nn.BatchNorm2d(3).requires_grad_(False)
        self.layers = nn.Sequential(
            nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(0.2), nn.Conv2d(4, 2, 1)
        )

    def forward(self, image):
        maps = self.layers(self.frozen(image.permute(0, 3, 1, 2) / 255))
        return maps.float().mean((2, 3)).softmax(1)

    def loss(self, batch):
        return nn.functional.nll_loss(self(batch.image).log(), batch.labels)


def draw(step):
    labels = np.arange(8) % 2
    noise = np.random.default_rng(step).integers(100, size=(8, 6, 6, 3))
    return Batch(
        torch.tensor(noise + 150 * labels[:, None, None, None]).byte(), torch.tensor(labels)
    )


def make_plan(family, job):
    torch.manual_seed(job.seed)
    return Plan(
        Brightness(),
        InputSpec(scale=job.shrink),
        draw,
        lambda network: adamw(network, 0.05, 0.01),
        loop.warm_cosine,
        epoch_steps=4,
        steps=30,
        fewest_steps=100,
        int8=False,
        averaged=0.1,
    )


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """It stands still, but for a second at each step."""
    clock, backward = SimpleNamespace(now=0.0), loop._backward

    def slow_backward(*arguments):
        clock.now += 1
        return backward(*arguments)

    for module in (loop, fit):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(loop, "_backward", slow_backward)
    monkeypatch.setattr(loop, "best_device", lambda: torch.device("cpu"))
    monkeypatch.setattr(fit, "make_plan", make_plan)
    return clock


@pytest.fixture
def job(tmp_path):
    samples = [sample(np.zeros((6, 6), np.uint8), [0])]
    return Job(samples, samples, classes=2, checkpoint=tmp_path / "state.safetensors")


def interrupt(job, at):
    def progress(doing, done):
        if done > at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit.fit("classifier", replace(job, progress=progress))


def test_it_learns_and_leaves_frozen_layers_alone(job):
    plan = make_plan("", job)
    assert loop.run(plan, job, Position("")) == Position("", step=30, done=1)
    batch = draw(99)
    assert plan.network(batch.image).argmax(1).tolist() == batch.labels.tolist()
    assert plan.network.frozen.running_mean.tolist() == [0, 0, 0]


def test_the_seed_decides_the_model(job):
    jobs = (replace(job, checkpoint=None, seed=seed) for seed in (1, 1, 2))
    first, again, other = (fit.fit("classifier", each).onnx for each in jobs)
    assert first == again != other


def test_an_interrupted_training_ends_as_if_it_had_run_through(job):
    whole = fit.fit("classifier", replace(job, checkpoint=None))
    interrupt(job, at=0.8)
    with safe_open(job.checkpoint, "pt") as stored:
        assert any(name.startswith("optimiser/") for name in stored.keys())  # noqa: SIM118
    resumed = fit.fit("classifier", job)
    assert (resumed.resumed_at, resumed.steps) == (21, 30)
    assert resumed.onnx == whole.onnx


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"epochs": 9}, {"train": [sample(np.zeros((6, 6), np.uint8), [1])]}],
    ids=["seed", "epochs", "labels"],
)
def test_another_job_starts_afresh(job, change):
    interrupt(job, at=0.8)
    assert fit.fit("classifier", replace(job, **change)).resumed_at == 0


def test_a_checkpoint_that_finds_no_room_is_named(job):
    job.checkpoint.symlink_to("/dev/full")
    with pytest.raises(InputError, match=f"{job.checkpoint.name} could not be written: No space"):
        loop.run(make_plan("", job), job, Position(""))


def test_a_damaged_checkpoint_is_passed_over(job):
    interrupt(job, at=0.8)
    job.checkpoint.write_bytes(job.checkpoint.read_bytes()[:-100])
    assert fit.fit("classifier", job).resumed_at == 0


def test_epochs_fix_the_steps_and_progress_only_rises(job):
    shares = []
    fitted = fit.fit("classifier", replace(job, epochs=2.5, progress=lambda _, x: shares.append(x)))
    assert (fitted.steps, fitted.epochs) == (10, 2.5)
    assert len(shares) > 10 and all(a <= b <= 1 for a, b in itertools.pairwise(shares))


def test_the_schedule_fills_the_time_given(job, clock):
    fitted = fit.fit("classifier", replace(job, finish_by=120))
    assert 110 < clock.now < 120 and fitted.steps > 100
    assert fitted.input.scale == 1


def test_too_little_time_shrinks_the_input_and_a_resumed_training_keeps_it(job, clock):
    interrupt(replace(job, finish_by=38), at=0.8)
    resumed = fit.fit("classifier", replace(job, finish_by=clock.now + 20))
    assert resumed.resumed_at > 0 and resumed.input.scale == 0.6


def test_a_loss_that_is_no_number_ends_the_training(job, monkeypatch):
    monkeypatch.setattr(Brightness, "loss", lambda self, batch: self(batch.image).sum() * np.nan)
    with pytest.raises(InputError, match="diverged"):
        fit.fit("classifier", job)
