"""How well a recipe judges, and whether it judges alike elsewhere."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from timing import linewarden

from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.datasets import open_for_evaluation
from linewarden.demo.line import Part, Truth
from linewarden.evaluation.truth import known_classes
from linewarden.parallel import in_order
from linewarden.recipe.load import load_recipe

_COUNTS = "escapes", "bad_parts", "false_rejects", "good_parts"
_FIRST_SEEDS = {"train": 0, "test": 100_000}
_TRUTHS = "good", "chip", "crack"


def evaluate(recipe: Path, data: Path) -> dict[str, Any]:
    """The main figures of `linewarden evaluate`, and the model in words."""
    summary = json.loads(linewarden("evaluate", recipe, data, "--json").output)
    figures = {key: summary[key] for key in ("image_auroc", "pixel_auroc", *_COUNTS)}
    if boxes := summary["detection"]:
        figures |= {key: boxes[key] for key in ("map50", "map50_95", "f1")}
    if classes := summary["classification"]:
        figures |= {key: classes[key] for key in ("accuracy", "balanced_accuracy")}
    (card,) = load_recipe(recipe).cards.values()
    backbone = card.weights.rpartition("/")[2].partition(".")[0]
    size = "{}x{}".format(*card.input.size) if card.input.size else f"scale {card.input.scale:.3g}"
    return figures | {"model": f"{backbone}, {card.precision}, {size}"}


def test_photos(recipe: Path, data: Path, most: int = 160) -> list[Path]:
    """Spread evenly over the test split."""
    photos = open_for_evaluation(data, None, known_classes(load_recipe(recipe))).photos
    return [photo.path for photo in photos[:: -(-len(photos) // most)]]


def disagreement(verdicts: Sequence[Verdict], references: Sequence[Verdict]) -> dict[str, float]:
    """Scores differ by a share of their threshold."""
    pairs = list(zip(verdicts, references, strict=True))
    scores = [
        abs(check.score - expected.score) / expected.threshold
        for verdict, reference in pairs
        for check, expected in zip(verdict.views[0].checks, reference.views[0].checks, strict=False)
    ]
    return {
        "parts": len(pairs),
        "other_outcomes": sum(verdict.outcome != reference.outcome for verdict, reference in pairs),
        "median_score_difference": median(scores),
        "largest_score_difference": max(scores),
    }


def render_bottles(folder: Path, split: str, counts: Mapping[Truth, int]) -> None:
    """One split of a data set of the demo's bottles, as 1280x1024 JPEGs."""
    for truth, count in counts.items():
        first = _FIRST_SEEDS[split] + 100_000 * _TRUTHS.index(truth)
        parts = [Part(f"{seed}.jpg", seed, truth) for seed in range(first, first + count)]
        (folder / split / truth).mkdir(parents=True, exist_ok=True)
        for part, photo in zip(parts, in_order(Part.photograph, parts), strict=True):
            (folder / split / truth / part.id).write_bytes(photo)
