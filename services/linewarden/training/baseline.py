"""The baseline for drift alarms: the good photos, measured as serving measures a frame."""

import numpy as np

from linewarden.contract.v1.verdict_pb2 import ViewResult
from linewarden.parallel import in_order
from linewarden.preprocess.appearance import measure_appearance
from linewarden.preprocess.view import Locator
from linewarden.recipe.baseline import Baseline, Quantity, quantities
from linewarden.training.learnt import Learnt
from linewarden.training.photos import MIN_PHOTOS, Photo

_MAX_PHOTOS, _MAX_PIXELS = 200, 250e6  # more would hardly narrow the limits


def measure_baseline(learnt: Learnt) -> Baseline:
    aim, photos = learnt.aim, _sample(learnt)
    locator = Locator(aim.locate, aim.files.__getitem__) if aim.locate else None

    def measure(photo: Photo) -> dict[Quantity, float]:
        image = photo.load()
        located = locator.locate(image) if locator else None
        view = ViewResult(pose=located.pose if located else None)
        view.brightness, view.sharpness = measure_appearance(image, located)
        return quantities(view)

    measured = list(in_order(measure, photos))
    return Baseline(
        format=1,
        independent_parts=len({learnt.split.group[photo] for photo in photos}),
        seen={name: tuple(round(each[name], 4) for each in measured) for name in measured[0]},
    )


def _sample(learnt: Learnt) -> list[Photo]:
    """Fitted photos serve as well as any, since no model has a say in what is measured.

    A labelled data set with next to no good parts gives its defective ones.
    """
    good = [photo for photo, is_good in learnt.is_good.items() if is_good]
    photos = good if len(good) >= MIN_PHOTOS else list(learnt.split.group)
    affordable = int(_MAX_PIXELS / np.prod(photos[0].shape[:2]))
    count = max(MIN_PHOTOS, min(_MAX_PHOTOS, affordable))
    return [photos[index] for index in np.random.default_rng(0).permutation(len(photos))[:count]]
