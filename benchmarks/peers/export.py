"""Trains a peer with its default settings, and exports its model alone. It runs in their Python.

    python export.py PEER PHOTOS FOLDER STARTED [STOP_AFTER_S]

FOLDER gets `model.onnx`, `facts.json`, and `inputs.npy`: the photos that are named on standard
input, as the peer's own preprocessing hands them to its model. PHOTOS holds the good ones to train
on, and STARTED is when this process was started, on the monotonic clock.
"""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.io import decode_image
from torchvision.transforms.v2 import Resize

CLASSES = 6  # as `neu-det` and `magnetic-tile` have
FEWEST_STEPS = 20  # of PatchCore's selection, from which to tell its pace


@dataclass(frozen=True)
class Job:
    photos: Path
    folder: Path
    started: float
    stop_after_s: float

    def seconds(self) -> float:
        return time.monotonic() - self.started


@dataclass(frozen=True)
class Peer:
    network: nn.Module
    preprocess: Callable[[Tensor], Tensor]
    package: str
    training: dict[str, float] = field(default_factory=dict)  # none with random weights


class ScoreAndMap(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        result = self.model(image)
        return result.pred_score, result.anomaly_map


def from_anomalib(module: nn.Module, **training: float) -> Peer:
    return Peer(ScoreAndMap(module.model), module.pre_processor.transform, "anomalib", training)


def fit(module: nn.Module, job: Job) -> None:
    """Without the pass that sets a threshold, which is in the peer's favour."""
    from anomalib.data import Folder
    from anomalib.engine import Engine

    photos = Folder("parts", job.photos, test_split_mode="none", val_split_mode="none")
    engine = Engine(
        default_root_dir=job.folder, accelerator="cpu", barebones=True, limit_val_batches=0
    )
    engine.fit(module, datamodule=photos)


def padim(job: Job) -> Peer:
    from anomalib.models import Padim

    fit(module := Padim(), job)
    return from_anomalib(module, seconds=job.seconds(), done=1)


def patchcore(job: Job) -> Peer:
    """If its selection of a bank is stopped, random patches fill the bank to its true size."""
    from anomalib.models import Patchcore
    from anomalib.models.components.sampling import k_center_greedy

    select, stopped = k_center_greedy.KCenterGreedy.select_coreset_idxs, dict[str, float]()

    def until_stopped(steps: range, **_: object) -> Iterator[int]:
        began = job.seconds()
        for step in steps:
            now, done = job.seconds(), step / len(steps)
            if now > job.stop_after_s and step >= FEWEST_STEPS:
                stopped.update(seconds=now, done=done, projected_s=began + (now - began) / done)
                return
            if step % 500 == 0:
                print(f"    {done:.1%} of PatchCore's bank after {now:.0f} s", flush=True)
            yield step

    def select_and_fill(sampler: k_center_greedy.KCenterGreedy) -> list[int]:
        chosen = select(sampler)
        rest = np.setdiff1d(np.arange(sampler.n_observations), chosen)
        shuffled = np.random.default_rng(0).permutation(rest).tolist()
        return (chosen + shuffled)[: sampler.coreset_size]

    with (
        mock.patch.object(k_center_greedy, "tqdm", until_stopped),  # its loop's progress bar
        mock.patch.object(k_center_greedy.KCenterGreedy, "select_coreset_idxs", select_and_fill),
    ):
        fit(module := Patchcore(), job)
    training = stopped or {"seconds": job.seconds(), "done": 1}
    return from_anomalib(module, **training, bank=len(module.model.memory_bank))


def efficient_ad(_: Job) -> Peer:
    from anomalib.models import EfficientAd

    return from_anomalib(EfficientAd())


def yolo(side: int) -> Peer:
    from ultralytics import settings
    from ultralytics.nn.tasks import DetectionModel

    settings.update(sync=False)
    network = DetectionModel("yolo11n.yaml", nc=CLASSES, verbose=False)
    network = network.eval().fuse(verbose=False)
    network.model[-1].export, network.model[-1].format = True, "onnx"
    return Peer(network, Resize((side, side)), "ultralytics")


def resnet(_: Job) -> Peer:
    import timm

    network = timm.create_model("resnet18", num_classes=CLASSES, zero_init_last=False)
    return Peer(network, Resize((224, 224)), "timm")


PEERS: dict[str, Callable[[Job], Peer]] = {
    "PaDiM": padim,
    "PatchCore": patchcore,
    "EfficientAD-S": efficient_ad,
    "YOLO11n at 640 px": lambda _: yolo(640),
    "YOLO11n at 320 px": lambda _: yolo(320),
    "ResNet-18": resnet,
}


def main(name: str, photos: str, folder: str, started: str, stop_after_s: str = "") -> None:
    shown = sys.stdin.read().splitlines()
    job = Job(Path(photos), Path(folder), float(started), float(stop_after_s or math.inf))
    torch.manual_seed(0)
    peer = PEERS[name](job)
    inputs = torch.stack([peer.preprocess(decode_image(path, "RGB") / 255) for path in shown])
    np.save(job.folder / "inputs.npy", inputs.contiguous().numpy())
    with torch.no_grad():
        torch.onnx.export(peer.network.eval(), inputs[:1], job.folder / "model.onnx", dynamo=False)
    facts = {"package": f"{peer.package} {version(peer.package)}", "training": peer.training}
    (job.folder / "facts.json").write_text(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
