"""Proof that a runtime judges as the calibrated one did."""

from collections.abc import Collection

from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.inference.runtime import Model, OpenVinoModel, float_types
from linewarden.preprocess.decode import as_rgb, decode
from linewarden.recipe.card import onnx_path
from linewarden.recipe.load import Recipe


def load_proven(recipe: Recipe, name: str) -> Model:
    """The model in the fastest float type that keeps its verdicts on this machine."""
    onnx = recipe.read(onnx_path(name))
    faults = []
    for float_type in float_types(recipe.cards[name].precision):
        model = OpenVinoModel(onnx, float_type)
        if (fault := parity_fault(recipe, name, model)) is None:
            return model
        faults.append(f"in {float_type}, {fault}")
    raise InputError(
        f"{recipe.folder}: model {name} does not score on this machine as it did when calibrated "
        f"({'; '.join(faults)}). Train the recipe on this kind of machine."
    )


def parity_fault(recipe: Recipe, name: str, model: Model) -> str | None:
    """The first reference input on which the model departs from its card, in words."""
    card = recipe.cards[name]
    thresholds = {
        recipe.threshold(check) for _, check in recipe.spec.checks() if check.model == name
    }
    for reference in card.references:
        tile = as_rgb(decode(Frame(encoded=recipe.read(reference.file))))
        score = float(model(tile)["score"])
        if not scores_agree(reference.score, score, thresholds, card.tolerance):
            return f"{reference.file} scores {score:.4f} and not {reference.score:.4f}"
    return None


def scores_agree(
    expected: float, actual: float, thresholds: Collection[float], tolerance: float
) -> bool:
    """Whether two scores are close and give the same outcomes. A NaN agrees with nothing."""
    return all(
        abs(actual - expected) <= tolerance * max(expected, threshold)
        and (actual <= threshold) == (expected <= threshold)
        for threshold in thresholds
    )
