"""Finding images, and reading what their folders say about them."""

from linewarden.datasets.examples import DataSet, Example, Kind, Problem
from linewarden.datasets.files import find_images
from linewarden.datasets.layout import (
    Labelled,
    TrainingPhotos,
    evaluation_split,
    labelled_photos,
    training_photos,
)

__all__ = [
    "DataSet",
    "Example",
    "Kind",
    "Labelled",
    "Problem",
    "TrainingPhotos",
    "evaluation_split",
    "find_images",
    "labelled_photos",
    "training_photos",
]
