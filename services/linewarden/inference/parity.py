"""Proof that a runtime judges as the calibrated one did."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from linewarden.contract.errors import InputError, Undecidable
from linewarden.inference.boxes import Detections, suppress
from linewarden.inference.class_rules import ClassRules
from linewarden.inference.classify import read_probabilities, weigh_classes
from linewarden.inference.detect import read_candidates
from linewarden.inference.runtime import Model, OpenVinoModel, Outputs, float_types
from linewarden.inference.tiles import reference_tiles, require_numbers, usual_tile
from linewarden.recipe.card import Reference, ReferenceBox, Suppression, onnx_path
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import Check, Kind

_FAINTEST = 0.05  # a reference holds the boxes that score more
_BOXES_COMPARED = 20
_UNCHANGED = 1e-4  # a tolerance
_EDGE_SLACK = 0.08  # of a box's side: how far its edges may move, beyond one pixel


class Way(NamedTuple):
    engine: str  # on a CPU, a float type
    usual_tile: tuple[int, int] | None = None  # for which it is compiled
    tolerance: float | None = None  # in place of the card's


def ways_to_run(recipe: Recipe, name: str) -> Iterator[Way]:
    """On this CPU, the fastest first.

    A graph that is compiled for one size rounds differently, and int8 can make much of that. As
    it saves little, an int8 model may run so only if its scores stay as they were.
    """
    precision, size = recipe.cards[name].precision, usual_tile(recipe, name)
    for float_type in float_types(precision):
        if size:
            yield Way(float_type, size, _UNCHANGED if precision == "int8" else None)
        yield Way(float_type)


def load_proven(recipe: Recipe, name: str) -> Model:
    """The model in the fastest float type that keeps its verdicts on this machine."""
    onnx = recipe.read(onnx_path(name))
    faults = {}
    for way in ways_to_run(recipe, name):
        model = OpenVinoModel(onnx, way.engine, way.usual_tile)
        if (fault := parity_fault(recipe, name, model, way.tolerance)) is None:
            return model
        faults[way.engine] = f"in {way.engine}, {fault}"
    raise InputError(
        f"{recipe.folder}: model {name} does not score on this machine as it did when calibrated "
        f"({'; '.join(faults.values())}). Train the recipe on this kind of machine."
    )


def parity_fault(
    recipe: Recipe, name: str, model: Model, tolerance: float | None = None
) -> str | None:
    """The first reference input on which the model departs from its card, in words."""
    card = recipe.cards[name]
    checks = [check for _, check in recipe.spec.checks() if check.model == name]
    for expected, tile in zip(card.references, reference_tiles(recipe, name), strict=True):
        try:
            fault = _departure(recipe, checks, expected, model(tile), tolerance or card.tolerance)
        except Undecidable as error:
            fault = f"fails: {error}"
        if fault:
            return f"{expected.file} {fault}"
    return None


def observe(file: str, outputs: Outputs, classes: int, suppression: Suppression) -> Reference:
    """What a classifier or a detector made of an input, as its card would hold it."""
    require_numbers(outputs)
    boxes = []
    if "probabilities" in outputs:
        scores = read_probabilities(outputs, classes)
    else:
        candidates, scores = read_candidates(outputs, classes), np.zeros(classes)
        np.maximum.at(scores, candidates.labels, candidates.scores)
        found = suppress(candidates, suppression, _FAINTEST)
        boxes = [
            ReferenceBox(label=label, score=score, corners=corners)
            for label, score, corners in zip(
                found.labels.tolist(), found.scores.tolist(), found.boxes.tolist(), strict=True
            )
        ]
    return Reference(
        file=file, score=scores.max(), class_scores=tuple(scores.tolist()), boxes=tuple(boxes)
    )


def outcome(kind: Kind, rules: ClassRules, seen: Reference) -> tuple[bool, list[int]]:
    """Whether the input shows a defect, and the parts that are counted in it."""
    scores = np.array(seen.class_scores)
    if kind == "classify":
        return weigh_classes(scores, rules)[0] > rules.threshold, []
    sure = (box.label for box in seen.boxes if box.score > rules.confidence[box.label])
    counted = sorted(label for label in sure if rules.counted[label])
    return bool((scores > rules.confidence)[rules.defect].any()), counted


def scores_agree(
    expected: float, actual: float, thresholds: Collection[float], tolerance: float
) -> bool:
    """Whether two scores are close and give the same outcomes. A NaN agrees with nothing."""
    return all(
        abs(actual - expected) <= tolerance * max(expected, threshold)
        and (actual <= threshold) == (expected <= threshold)
        for threshold in thresholds
    )


def _departure(
    recipe: Recipe, checks: Sequence[Check], expected: Reference, outputs: Outputs, tolerance: float
) -> str | None:
    card = recipe.cards[checks[0].model]
    if card.kind == "anomaly":
        score, thresholds = float(outputs["score"]), set(map(recipe.threshold, checks))
        agree = scores_agree(expected.score, score, thresholds, tolerance)
        return None if agree else f"scores {score:.4f} and not {expected.score:.4f}"

    actual = observe(expected.file, outputs, len(card.classes), card.suppression)
    for label, was, now in zip(
        card.classes, expected.class_scores, actual.class_scores, strict=True
    ):
        if abs(now - was) > tolerance:
            return f"scores {now:.4f} for {label} and not {was:.4f}"
    for box in expected.boxes[:_BOXES_COMPARED]:
        if not _proposed(box, read_candidates(outputs, len(card.classes)), tolerance):
            return f"has no {card.classes[box.label]} at {[round(edge) for edge in box.corners]}"
    for check in checks:
        rules = ClassRules.of(check, card.classes, recipe.threshold(check))
        if outcome(card.kind, rules, expected) != outcome(card.kind, rules, actual):
            return "gets another outcome"
    return None


def _proposed(box: ReferenceBox, candidates: Detections, tolerance: float) -> bool:
    """Whether a candidate is this box. Rounding decides which of its twins survives suppression."""
    if box.score - tolerance < candidates.scores.min():  # it may have dropped off the list
        return True
    x0, y0, x1, y1 = box.corners
    slack = 1 + _EDGE_SLACK * np.array([x1 - x0, y1 - y0] * 2)
    in_place = (np.abs(candidates.boxes - box.corners) <= slack).all(axis=1)
    # Only a floor, since soft suppression may have lowered the box's own score.
    as_sure = candidates.scores >= box.score - tolerance
    return bool((in_place & as_sure & (candidates.labels == box.label)).any())
