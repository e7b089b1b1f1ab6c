"""Every family keeps one contract: train, export, parity and serve, in process and in Triton.

The models get a few steps on tiny photos, so this says nothing of how well they learn.
"""

from contextlib import closing

import numpy as np
import onnx
import onnxruntime
import pytest

from linewarden.contract.v1 import verdict_pb2 as pb
from linewarden.datasets import open_data_set
from linewarden.inference.parity import parity_fault
from linewarden.inference.triton import Triton
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import onnx_path
from linewarden.training.options import FAMILY_KINDS, TrainOptions
from linewarden.training.train import train
from support.labelled import save_class_folders, save_yolo, surface, usual_labels
from support.plates import HURRY

pytestmark = pytest.mark.slow

MODEL = "top-surface"


def data_for(kind, folder):
    if kind == "detect":
        return open_data_set(save_yolo(folder, 18))
    if kind == "classify":
        return open_data_set(save_class_folders(folder, 18))
    return open_data_set(save_class_folders(folder, 36), "good").good


@pytest.mark.parametrize("family", FAMILY_KINDS)
def test_a_family_trains_exports_proves_parity_and_serves(family, tmp_path, real_triton):
    kind = FAMILY_KINDS[family]
    effort = {"minutes": HURRY} if family == "anomaly" else {"epochs": 1}
    options = TrainOptions(model=family, scale=1, **effort)
    recipe = train(data_for(kind, tmp_path / "data"), tmp_path / "recipe", options).recipe
    assert (recipe.cards[MODEL].family, recipe.cards[MODEL].kind) == (family, kind)

    graph = recipe.read(onnx_path(MODEL))
    onnx.checker.check_model(graph)
    session = onnxruntime.InferenceSession(graph)
    names = [output.name for output in session.get_outputs()]

    def last_of_a_batch(tile):
        tensors = session.run(names, {"image": np.stack([255 - as_rgb(tile), as_rgb(tile)])})
        assert {tensor.dtype for tensor in tensors} == {np.dtype(np.float32)}
        return {name: tensor[1] for name, tensor in zip(names, tensors, strict=True)}

    assert parity_fault(recipe, MODEL, last_of_a_batch) is None

    photos = [surface(seed, usual_labels(seed))[0] for seed in range(100, 106)]
    with closing(Triton(real_triton.url)) as triton:
        here, there = (
            [inspector.inspect(photo) for photo in photos]
            for inspector in (Inspector(recipe), Inspector(recipe, triton.load))
        )
        triton.keep_only([])
    for ours, theirs in zip(here, there, strict=True):
        assert ours.outcome in (pb.OUTCOME_OK, pb.OUTCOME_NOT_OK), ours.reason
        assert (theirs.outcome, theirs.disposition) == (ours.outcome, ours.disposition)
        scores = [verdict.views[0].checks[0].score for verdict in (ours, theirs)]
        assert scores[1] == pytest.approx(scores[0], rel=0.01)
    assert pb.OUTCOME_NOT_OK in {verdict.outcome for verdict in here}
