"""Models in int8, and whether a detector or classifier is as good in it."""

import logging
from collections.abc import Sequence
from contextlib import redirect_stdout
from io import StringIO

import nncf
import numpy as np
import onnx

from linewarden.contract.geometry import Image
from linewarden.inference.runtime import OpenVinoModel
from linewarden.recipe.card import InputSpec, Suppression
from linewarden.recipe.schema import Kind
from linewarden.training.job import Job
from linewarden.training.validation import Validation, validate_classifier, validate_detector

_ACCURACY_LOSS = 0.005  # that int8 may cost
_DRIFT = 0.03  # of the photos' scores, on average: it shows harm that few photos' accuracy hides
_MOST_PHOTOS, _MOST_PIXELS = 400, 60e6  # of the validation split, for the comparison

# NNCF's import of this warns that a CUDA toolkit has no GPU, which nothing here needs.
logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)


def to_int8(
    graph: onnx.ModelProto, tiles: Sequence[Image], *, is_transformer: bool = False
) -> onnx.ModelProto:
    """With ranges that span these RGB tiles. A module named `decode` stays in floating point."""
    nncf.set_log_level(logging.ERROR)
    advanced = nncf.AdvancedQuantizationParameters(
        disable_bias_correction=True,
        overflow_fix=nncf.OverflowFix.ENABLE,  # 7-bit weights: CPUs without VNNI then agree
    )
    with redirect_stdout(StringIO()):  # NNCF draws bars of its own
        quantised: onnx.ModelProto = nncf.quantize(
            graph,
            nncf.Dataset([{"image": tile[None]} for tile in tiles]),
            subset_size=len(tiles),
            model_type=nncf.ModelType.TRANSFORMER if is_transformer else None,
            ignored_scope=nncf.IgnoredScope(patterns=["/decode/.*"], validate=False),
            advanced_parameters=advanced,
        )
    return quantised


def holds_accuracy(exact: bytes, rounded: bytes, kind: Kind, spec: InputSpec, job: Job) -> bool:
    """Whether the int8 model does as well as the exact one on the validation split."""
    pixels = sum(sample.photo.area for sample in job.validation)
    samples = job.validation[
        :: 1 + int(max(len(job.validation) / _MOST_PHOTOS, pixels / _MOST_PIXELS))
    ]
    defect = np.arange(job.classes) != job.good

    def validate(graph: bytes) -> Validation:
        if kind == "detect":
            return validate_detector(OpenVinoModel(graph), spec, Suppression(), samples, defect)
        return validate_classifier(OpenVinoModel(graph), spec, samples, defect)

    before, after = validate(exact), validate(rounded)
    drift = np.mean([abs(after.scores[photo] - score) for photo, score in before.scores.items()])
    return bool(drift <= _DRIFT and accuracy(after) >= accuracy(before) - _ACCURACY_LOSS)


def accuracy(validation: Validation) -> float:
    """Average precision, as a mean over the classes. Findings of one confidence count together."""
    precisions = []
    for label in np.flatnonzero(validation.labelled):
        own = validation.labels == label
        every = np.sort(-validation.confidences[own])
        hits = np.sort(-validation.confidences[own & validation.correct])
        at_hits = np.searchsorted(hits, hits, "right") / np.searchsorted(every, hits, "right")
        precisions.append(at_hits.sum() / validation.labelled[label])
    return float(np.mean(precisions or [0]))
