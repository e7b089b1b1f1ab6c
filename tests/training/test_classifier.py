"""The default classifier: its batches, its grafts, and that it learns what is rare or mirrored."""

import numpy as np
import pytest
import torch

from linewarden.inference.runtime import OpenVinoModel
from linewarden.preprocess.decode import as_rgb
from linewarden.recipe.card import InputSpec
from linewarden.training.canvases import Canvases
from linewarden.training.classify.batches import SOME_DEFECT, ClassBatches
from linewarden.training.classify.graft import graft
from linewarden.training.export import to_onnx
from linewarden.training.fit import fit, make_plan
from linewarden.training.job import Job
from linewarden.training.plan import Batch
from support.labelled import surface
from support.samples import sample


def test_a_rare_class_comes_more_often_and_only_good_parts_are_painted():
    samples = [sample(np.full((48, 48), 128, np.uint8), [int(n < 2)]) for n in range(100)]
    canvases = Canvases(samples, InputSpec(size=(48, 48)))
    plain, painted = (
        torch.cat([ClassBatches(canvases, 20, 0, good)(step).labels for step in range(5)])
        for good in (None, 0)
    )
    assert set(plain.tolist()) == {0, 1} and 15 <= plain.sum() <= 19  # of 100, where 2 are
    assert set(painted.tolist()) == {SOME_DEFECT, 0, 1}
    drawn = (painted == 0).float().mean().item()
    odds = ClassBatches(canvases, 20, 0, good=0).good_odds()
    assert odds == pytest.approx(49 * (1 - drawn) / drawn, rel=0.3)


def test_a_graft_brings_the_suspect_place_and_its_label_to_good_hosts_only(monkeypatch):
    monkeypatch.setattr(torch, "rand_like", torch.zeros_like)
    image = torch.full((4, 128, 128, 3), 100, dtype=torch.uint8)
    marked, suspicion = image.clone(), torch.zeros(4, 8, 8)
    marked[:, 20:28, 20:28], marked[:, 100:, 100:], suspicion[:, 1, 1] = 0, 255, 9
    donors = Batch(marked, torch.tensor([2, 2, 2, SOME_DEFECT]))
    hosts = Batch(image, torch.tensor([0, 1, 0, 0]))

    result = graft(donors, torch.tensor([0.9, 0.9, 0.1, 0.9]), suspicion, hosts, good=0)
    assert result.labels.tolist() == [2, 1, 0, 0]
    assert (result.image[0, 20:28, 20:28] == 0).all() and (result.image[0, 64:] == 100).all()
    assert torch.equal(result.image[1:], image[1:])


@pytest.mark.parametrize("good", [None, 0, 1, 2])
def test_probabilities_sum_to_one_whichever_class_is_good(good):
    samples = [sample(surface(n)[0], [n]) for n in range(3)]
    plan = make_plan("classifier", Job(samples, [], classes=3, good=good, scale=0.5))
    assert plan.network.loss(plan.draw(0)).isfinite()
    image = plan.draw(0).image
    graph = to_onnx(plan.network, {"image": image}, ["probabilities"]).SerializeToString()
    served = OpenVinoModel(graph)(image[0].numpy())["probabilities"]
    assert served.tolist() == pytest.approx(plan.network(image)[0].tolist(), abs=1e-4)
    assert served.shape == (3,) and served.sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.slow
def test_it_learns_a_rare_defect_and_a_part_that_is_only_upside_down():
    def part(seed, label):
        image = surface(seed)[0][:64, :64].copy()
        image[16:32, 12:52], image[32:48, 26:38] = 230, 230  # a T
        if label == 1:
            image[50:60, 4 + seed % 40 :][:, :10] = 10
        return sample(image[::-1].copy() if label == 2 else image, [label])

    train = [part(n, label) for n, label in enumerate([0] * 40 + [1] * 4 + [2] * 8)]
    unseen = [part(100 + n, n % 3) for n in range(12)]
    model = OpenVinoModel(fit("classifier", Job(train, [], 3, good=0, scale=1, epochs=40)).onnx)
    answers = [model(as_rgb(each.photo.load()))["probabilities"].argmax() for each in unseen]
    assert answers == [0, 1, 2] * 4
