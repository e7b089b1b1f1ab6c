"""The screw recipe beside anomalib's PaDiM, EfficientAD-S and PatchCore."""

import numpy as np
from peers.models import export, race

from linewarden.datasets import find_images
from linewarden.evaluation.statistics import auroc
from sections import Bench, Figures

PATIENCE = 21  # PatchCore's training is stopped when it has taken so many times as long as ours


def measure(bench: Bench) -> Figures:
    data, peers = bench.data / "mvtec-screw", {}
    train, test = data / "train/good", find_images(data / "test")
    good = np.array([photo.parent.name == "good" for photo in test])
    limit = bench.count(PATIENCE) * bench.known["training"]["mvtec-screw"]["seconds"]
    for name in ("PaDiM", "EfficientAD-S", "PatchCore"):
        peer = peers[name] = export(name, test, train, None if bench.finish_patchcore else limit)
        aurocs = {}
        for precision in peer.models if peer.facts["training"] else ():
            scores = peer.scores(precision)
            aurocs[precision] = auroc(scores[good].tolist(), scores[~good].tolist())
        yield name, peer.facts | {"auroc": aurocs}
    yield "cpu_ms", race(bench.recipe("mvtec-screw"), test, peers, bench.count(7))
