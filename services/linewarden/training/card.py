"""A model's files in a recipe: its graph, its card, and the reference inputs that prove parity."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linewarden.contract.geometry import Image, translation
from linewarden.inference.class_rules import ClassRules
from linewarden.inference.parity import observe, outcome
from linewarden.inference.runtime import Model
from linewarden.parallel import in_order
from linewarden.preprocess.crop import warp
from linewarden.preprocess.decode import as_rgb, encode_png
from linewarden.recipe.card import (
    Calibration,
    InputSpec,
    ModelCard,
    Reference,
    Suppression,
    card_path,
    onnx_path,
)
from linewarden.recipe.schema import Check, Kind
from linewarden.recipe.triton import config_files, read_signature
from linewarden.training.anomaly.tiles import TileSampler
from linewarden.training.families import FAMILIES
from linewarden.training.job import Fitted, Sample
from linewarden.training.options import DEFAULT_FAMILIES
from linewarden.training.validation import crop_boxes

TOLERANCES: dict[Kind, float] = {"anomaly": 0.03, "detect": 0.05, "classify": 0.05}

_TRIED = 16  # photos, among which the references are chosen
_DRIFTS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)


def model_files(
    check: Check,
    family: str,
    fitted: Fitted,
    calibration: Calibration,
    references: Sequence[tuple[Reference, Image]],
    classes: tuple[str, ...] = (),
) -> dict[str, bytes]:
    name, region = check.model, check.region
    named = {f"calibration/{name}/reference-{i}.png": pair for i, pair in enumerate(references)}
    card = ModelCard(
        format=1,
        kind=check.kind,
        family=family,
        weights=fitted.weights,
        licence=fitted.licence,
        precision=fitted.precision,
        input=fitted.input,
        classes=classes,
        suppression=suppression_of(family) if check.kind == "detect" else Suppression(),
        region_size=(region.width, region.height) if region else None,
        calibration=calibration,
        references=tuple(
            reference.model_copy(update={"file": file}) for file, (reference, _) in named.items()
        ),
        tolerance=TOLERANCES[check.kind],
    )
    return {
        **{file: encode_png(tile) for file, (_, tile) in named.items()},
        **config_files(name, read_signature(card, fitted.onnx, references[0][1].shape)),
        card_path(name): card.model_dump_json(indent=2).encode(),
        onnx_path(name): fitted.onnx,
    }


def suppression_of(family: str) -> Suppression:
    """The published families keep their papers' methods, which have no voting."""
    is_soft = FAMILIES[family].suppression == "soft"
    return Suppression(
        method="soft" if is_soft else "nms", vote=family == DEFAULT_FAMILIES["detect"]
    )


def anomaly_references(model: Model, sampler: TileSampler) -> list[tuple[Reference, Image]]:
    """Two good tiles and two painted ones.

    They are those farthest from any threshold, so a drift within the tolerance flips no outcome.
    """
    tiles = [tile for i in range(6) for tile in (sampler.tile(i), sampler.painted_tile(i)[0])]
    scored = [(Reference(file="", score=float(model(as_rgb(t))["score"])), t) for t in tiles]
    scored.sort(key=lambda pair: pair[0].score)
    return scored[:2] + scored[-2:]


def class_references(
    model: Model,
    kind: Kind,
    rules: ClassRules,
    spec: InputSpec,
    suppression: Suppression,
    samples: Sequence[Sample],
) -> list[tuple[Reference, Image]]:
    """Four tiles, of both outcomes if there are any, that the most drift leaves unchanged."""

    def look(sample: Sample) -> tuple[Reference, Image]:
        tile = _telling_tile(sample, spec)
        return observe("", model(as_rgb(tile)), len(rules.defect), suppression), tile

    def steadiness(pair: tuple[Reference, Image]) -> int:
        usual = outcome(kind, rules, pair[0])
        return sum(
            all(outcome(kind, _drifted(rules, by), pair[0]) == usual for by in (-drift, drift))
            for drift in _DRIFTS
        )

    plain = [each for each in samples if not (rules.defect | rules.counted)[each.labels].any()]
    telling = [each for each in samples if (rules.defect | rules.counted)[each.labels].any()]
    tried = [each for some in (telling, plain) for each in some[:: len(some) // _TRIED + 1]]
    seen = sorted(in_order(look, tried), key=steadiness, reverse=True)
    shows = np.array([any(outcome(kind, rules, reference)) for reference, _ in seen])
    rank_among_like = np.where(shows, shows.cumsum(), (~shows).cumsum())
    return [seen[index] for index in np.argsort(rank_among_like, kind="stable")[:4]]


def _drifted(rules: ClassRules, by: float) -> ClassRules:
    threshold, confidence = (
        np.clip(x + by, 1e-6, 0.999) for x in (rules.threshold, rules.confidence)
    )
    return replace(rules, threshold=float(threshold), confidence=confidence)


def _telling_tile(sample: Sample, spec: InputSpec) -> Image:
    """The tile that holds the centres of the most boxes."""
    crop = sample.photo.crop(spec)
    boxes = crop_boxes(sample, crop)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2

    def holds(tile: tuple[int, int, int, int]) -> int:
        inside = (centres >= tile[:2]) & (centres - tile[:2] < tile[2:])
        return int(inside.all(axis=1).sum())

    x, y, width, height = max(crop.tiles(), key=holds)
    return warp(sample.photo.load(), crop.to_frame @ translation(x, y), width, height)
