"""When int8 is good enough."""

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from linewarden.recipe.card import InputSpec
from linewarden.training.export import to_onnx
from linewarden.training.job import Job
from linewarden.training.quantise import accuracy, holds_accuracy
from linewarden.training.validation import Validation
from support.samples import sample


def test_accuracy_is_average_precision_less_what_was_never_found():
    rng = np.random.default_rng(0)
    confidences, correct = rng.random(200).round(1), rng.random(200) < 0.4
    found = Validation(
        {}, confidences, np.zeros(200, int), correct, np.array([2 * correct.sum(), 0])
    )
    assert accuracy(found) == pytest.approx(average_precision_score(correct, confidences) / 2)


class Brighter(torch.nn.Module):
    def __init__(self, than, gain):
        super().__init__()
        self.than, self.gain = than, gain

    def forward(self, image):
        odds = self.gain * (image.float().mean((1, 2, 3)) - self.than)
        return torch.stack([-odds, odds], dim=1).softmax(dim=1)


@pytest.mark.parametrize(
    ("than", "gain", "holds"),
    [(101, 1, True), (120, 1, False), (100, 0.02, False)],
    ids=["much the same", "less accurate", "as accurate, but far less sure"],
)
def test_int8_must_keep_both_the_accuracy_and_the_scores(than, gain, holds):
    levels = [*[20] * 20, 110, *[200] * 20]
    samples = [sample(np.full((8, 8), level, np.uint8), [level > 100]) for level in levels]
    example = {"image": torch.zeros(1, 8, 8, 3, dtype=torch.uint8)}
    exact, rounded = (
        to_onnx(network, example, ["probabilities"]).SerializeToString()
        for network in (Brighter(100, 1), Brighter(than, gain))
    )
    job = Job([], samples, classes=2, good=0)
    assert holds_accuracy(exact, rounded, "classify", InputSpec(size=(8, 8)), job) == holds
