"""Good photos or a labelled data set in, a recipe out."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK
from linewarden.datasets import DataSet
from linewarden.inspector import Inspector
from linewarden.parallel import in_order
from linewarden.preprocess.decode import encode_png
from linewarden.recipe.baseline import baseline_path
from linewarden.recipe.load import Recipe
from linewarden.recipe.save import default_name, require_free, save_recipe
from linewarden.recipe.schema import Kind, RecipeSpec, Rules, View
from linewarden.training.alignment import draw_left_out
from linewarden.training.baseline import measure_baseline
from linewarden.training.from_good import learn_from_good
from linewarden.training.from_labels import learn_from_labels
from linewarden.training.learnt import Learnt, Run
from linewarden.training.options import DEFAULT_FAMILIES, FAMILY_KINDS, OnProgress, TrainOptions
from linewarden.training.photos import Photo

_DEADLINE_MS = 1000  # for each started 4 megapixels of frame
_DEADLINE_ROOM = 3  # times what a slow model takes on one core


@dataclass(frozen=True)
class Training:
    """A recipe, and what its trainer should know."""

    recipe: Recipe
    learnt: Learnt
    given: int  # photos, of which a sample is used if they are far more than needed
    left_out: dict[Path, str]  # photos that the recipe would not judge, each with the reason
    passed: dict[Photo, bool]  # whether the recipe passes each held-out photo that has labels
    picture: Path | None  # of what the region leaves out
    seconds: float


def train(
    data: Sequence[Path] | DataSet,
    out: Path,
    options: TrainOptions | None = None,
    progress: OnProgress = lambda doing, done: None,
    started: float | None = None,
) -> Training:
    """Train a check on good photos or on a labelled data set, and save it as a recipe in `out`.

    `options.minutes` count from `started`, on the monotonic clock.
    """
    options, started = options or TrainOptions(), started or time.monotonic()
    family = _choose_family(data, options)
    require_free(out)
    finish_by = options.minutes and started + 60 * options.minutes
    run = Run(options, family, finish_by, checkpoint_beside(out), progress)
    if isinstance(data, DataSet):
        learnt, given = learn_from_labels(data, run), len(data.train) + len(data.validation)
    else:
        learnt, given = learn_from_good(data, run), len(data)

    files = learnt.aim.files | learnt.files
    files[baseline_path(run.model)] = measure_baseline(learnt).model_dump_json().encode()
    picture = f"pictures/{run.model}.png" if learnt.aim.region else None
    if picture:
        shown = learnt.split.fit[0]
        files[picture] = encode_png(draw_left_out(shown.load(), shown.crop().corners()))
    recipe = save_recipe(out, _describe(learnt, options, options.name or default_name(out)), files)

    progress("Proving the recipe", 0.96)
    inspector = Inspector(recipe)  # which holds the model to its reference scores
    run.checkpoint.unlink(missing_ok=True)
    verdicts = in_order(lambda photo: inspector.inspect(photo.path), learnt.is_good)
    passed = {p: v.outcome == OUTCOME_OK for p, v in zip(learnt.is_good, verdicts, strict=True)}
    seconds = time.monotonic() - started
    return Training(
        recipe, learnt, given, run.left_out, passed, out / picture if picture else None, seconds
    )


def checkpoint_beside(out: Path) -> Path:
    """Where an interrupted training of this recipe waits."""
    return out.resolve().with_name(f".{out.resolve().name}.training.safetensors")


def _choose_family(data: Sequence[Path] | DataSet, options: TrainOptions) -> str:
    kind: Kind = "anomaly"
    if isinstance(data, DataSet):
        kind = "detect" if data.kind == "boxes" else "classify"
    family = options.model or DEFAULT_FAMILIES[kind]
    if FAMILY_KINDS[family] != kind:
        raise InputError(f"{family} is of kind {FAMILY_KINDS[family]}, and the data suits {kind}")
    if options.template and not options.locate:
        raise InputError("--template locates the part, so it cannot go with --no-locate")
    if options.expect and kind != "detect":
        raise InputError("--expect counts boxes, so it takes box labels and a detector")
    if options.epochs and family == DEFAULT_FAMILIES["anomaly"]:
        raise InputError("the anomaly model is not trained in epochs: give --minutes instead")
    return family


def _describe(learnt: Learnt, options: TrainOptions, name: str) -> RecipeSpec:
    frame = learnt.frame
    megapixels = frame.width[1] * frame.height[1] / 1e6
    seconds = min(max(megapixels / 4, _DEADLINE_ROOM * learnt.seconds_per_photo), 600)
    view = View(frame=frame, locate=learnt.aim.locate, checks={options.check: learnt.check})
    return RecipeSpec(
        format=1,
        name=name,
        deadline_ms=options.deadline_ms or _DEADLINE_MS * math.ceil(seconds),
        false_reject=options.false_reject,
        rules=Rules().knowing(options.disposition),
        views={options.view: view},
    )
