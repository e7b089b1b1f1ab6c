"""Training samples from pictures in memory."""

from pathlib import Path

import numpy as np

from linewarden.training.job import Sample
from linewarden.training.photos import Photo


def sample(image, labels=(), boxes=(), **placed):
    photo = Photo(Path("photo.png"), image.shape, float(image.std()), lambda: image, **placed)
    return Sample(photo, np.array(labels, np.int64), np.array(boxes, np.float32).reshape(-1, 4))
