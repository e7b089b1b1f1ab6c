"""Finding photos, and reading what their folders and label files say about them."""

from linewarden.datasets.describe import describe_data_set, list_problems
from linewarden.datasets.examples import (
    DataSet,
    EvaluationSet,
    Example,
    Kind,
    Labelled,
    Problem,
    TrainingPhotos,
)
from linewarden.datasets.files import find_images
from linewarden.datasets.holdout import hold_out
from linewarden.datasets.masks import read_mask
from linewarden.datasets.opening import open_data_set, open_for_evaluation

__all__ = [
    "DataSet",
    "EvaluationSet",
    "Example",
    "Kind",
    "Labelled",
    "Problem",
    "TrainingPhotos",
    "describe_data_set",
    "find_images",
    "hold_out",
    "list_problems",
    "open_data_set",
    "open_for_evaluation",
    "read_mask",
]
