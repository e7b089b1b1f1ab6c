"""The stages in order, in one process: the Python API, and the heart of `inspect` and `serve`."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import cv2

from linewarden.aggregator.rules import decide, undecided_view
from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.frames import FrameLike, as_frame
from linewarden.contract.geometry import Image
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import CAUSE_CHECK_FAILED, Verdict, ViewResult
from linewarden.inference.anomaly import HeatMap
from linewarden.inference.checks import ReadyCheck
from linewarden.inference.parity import load_proven
from linewarden.inference.runtime import Model
from linewarden.preprocess.appearance import measure_appearance
from linewarden.preprocess.decode import decode
from linewarden.preprocess.frame import measure_contrast, require_learnt
from linewarden.preprocess.view import Locator
from linewarden.recipe.load import Recipe, load_recipe

log = logging.getLogger(__name__)


@dataclass
class Examination:
    """A view's result for `decide`, with the pictures behind it as far as the stages got."""

    result: ViewResult
    image: Image | None = None
    heat: dict[str, HeatMap] = field(default_factory=dict)  # by check


class Inspector:
    """A recipe, loaded and proven on this machine. One serves any number of threads.

    Making one holds OpenCV to a thread a call, in the whole process: parts run side by side, and
    OpenCV's own threads would spin between its calls.

    >>> verdict = Inspector("recipes/bottle").inspect("photo.jpg", part_id="A7")
    """

    def __init__(
        self,
        recipe: Recipe | str | os.PathLike[str],
        load_model: Callable[[Recipe, str], Model] = load_proven,
        min_confidence: float | None = None,
    ) -> None:
        """`load_model` gives a proven model by its name. By default it runs in this process.

        Findings down to `min_confidence` are listed too. They change no score and no outcome.
        """
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise InputError(f"a minimum confidence is from 0 to 1, not {min_confidence}")
        self.recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
        cv2.setNumThreads(1)
        with ThreadPoolExecutor(1) as aside:  # a model compiles without the GIL
            locators = aside.submit(_make_locators, self.recipe)
            models = {name: load_model(self.recipe, name) for name in self.recipe.cards}
        self._locators = locators.result()
        self._checks = {
            name: [
                ReadyCheck(self.recipe, view, key, models[check.model], min_confidence)
                for key, check in view.checks.items()
            ]
            for name, view in self.recipe.spec.views.items()
        }

    def inspect(self, frames: FrameLike | Mapping[str, FrameLike], part_id: str = "") -> Verdict:
        """Judge a part by its frames, keyed by view. A one-view recipe takes the frame alone.

        Nothing is recorded or archived, and no deadline applies.
        """
        start = time.perf_counter()
        named = frames if isinstance(frames, Mapping) else {"": frames}
        views = {self.recipe.spec.view_name(name): frame for name, frame in named.items()}
        if len(views) < len(named):
            raise InputError("a view was given twice")
        results = [self.examine(name, as_frame(frame)).result for name, frame in views.items()]
        return self.conclude(results, part_id, start)

    def conclude(self, results: Iterable[ViewResult], part_id: str, start: float) -> Verdict:
        """The verdict on a part whose inspection began at `start`, by `time.perf_counter`."""
        verdict = decide(self.recipe, results)
        verdict.part_id, verdict.elapsed_ms = part_id, _ms_since(start)
        return verdict

    def examine(self, view: str, frame: Frame) -> Examination:
        """Run one view's checks. Whatever goes wrong is in the result, and is never raised."""
        examination = Examination(ViewResult(name=view))
        try:
            self._run_stages(examination, frame)
        except Undecidable as error:
            examination.result.MergeFrom(undecided_view(view, error.cause, str(error)))
        except Exception as error:
            log.exception("view %r could not be examined", view)
            reason = f"the inspection failed with {type(error).__name__}"
            examination.result.MergeFrom(undecided_view(view, CAUSE_CHECK_FAILED, reason))
        return examination

    def _run_stages(self, examination: Examination, frame: Frame) -> None:
        result = examination.result
        view = self.recipe.spec.views[result.name]
        with _timed(result, "decode_ms"):
            image = examination.image = decode(frame, view.frame.bits)
            require_learnt(image.shape, measure_contrast(image), view.frame)
        located = None
        if view.locate:
            with _timed(result, "locate_ms"):
                located = self._locators[result.name].locate(image)
            result.pose.CopyFrom(located.pose)
        result.brightness, result.sharpness = measure_appearance(image, located)
        with _timed(result, "checks_ms"):
            for check in self._checks[result.name]:
                checked, heat = check.run(image, located.placement if located else None)
                result.checks.append(checked)
                if heat:
                    examination.heat[checked.name] = heat


def _make_locators(recipe: Recipe) -> dict[str, Locator]:
    views = recipe.spec.views.items()
    return {name: Locator(view.locate, recipe.read) for name, view in views if view.locate}


@contextmanager
def _timed(result: ViewResult, stage: str) -> Iterator[None]:
    start = time.perf_counter()
    try:
        yield
    finally:
        setattr(result.timings, stage, _ms_since(start))


def _ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 3)
