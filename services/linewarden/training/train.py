"""Good photos in, a recipe out."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from linewarden.contract.errors import InputError
from linewarden.inspector import Inspector
from linewarden.preprocess.decode import encode_png
from linewarden.preprocess.view import Locator
from linewarden.recipe.load import Recipe
from linewarden.recipe.save import default_name, require_free, save_recipe
from linewarden.recipe.schema import Check, RecipeSpec, Rules, View
from linewarden.training.alignment import draw_left_out
from linewarden.training.anomaly.backbone import LIGHT_WEIGHTS, load_backbone
from linewarden.training.anomaly.train import train_anomaly
from linewarden.training.calibration import parts_to_prove
from linewarden.training.card import calibrate_model
from linewarden.training.options import OnProgress, TrainOptions
from linewarden.training.photos import describe_frames, keep_learnt, locate_all, read_photos
from linewarden.training.region import take_aim
from linewarden.training.split import Split, parts_needed, split_photos

_DEADLINE_MS = 1000  # for each started 4 megapixels of frame


@dataclass(frozen=True)
class Training:
    """A recipe, and what its trainer should know."""

    recipe: Recipe
    split: Split
    given: int  # photos, of which a sample is used if they are far more than needed
    left_out: dict[Path, str]  # photos that the recipe would not judge, each with the reason
    suspects: list[Path]  # photos that look defective
    picture: Path | None  # of what the region leaves out
    seconds: float


def train(
    paths: Sequence[Path],
    out: Path,
    options: TrainOptions | None = None,
    progress: OnProgress = lambda doing, done: None,
    started: float | None = None,
) -> Training:
    """Train an anomaly check on these good photos, and save it as a recipe in `out`.

    `options.minutes` count from `started`, on the monotonic clock.
    """
    options, started = options or TrainOptions(), started or time.monotonic()
    if options.template and not options.locate:
        raise InputError("--template locates the part, so it cannot go with --no-locate")
    require_free(out)
    progress("Loading the backbone", 0)
    backbone = load_backbone(options.weights or LIGHT_WEIGHTS)

    progress("Reading the photos", 0.03)
    rng = np.random.default_rng(options.seed)
    enough = parts_needed(3 * parts_to_prove(options.false_reject))
    left_out: dict[Path, str] = {}
    sample = [paths[index] for index in rng.permutation(len(paths))[:enough]]
    photos = read_photos(sample, options.bits, left_out)
    frame = describe_frames(photos, options.bits)
    photos = keep_learnt(photos, frame, left_out)

    progress("Looking for a part that moves", 0.06)
    aim = take_aim(photos, options)
    if aim.locate:
        photos = locate_all(photos, Locator(aim.locate, aim.files.__getitem__), left_out)
    if options.region:  # all of it matters to whoever drew it, on the part's silhouette or off
        photos = [replace(photo, silhouette=None) for photo in photos]
    split = split_photos([replace(photo, region=aim.region) for photo in photos], rng)

    trained = train_anomaly(
        split,
        backbone,
        options,
        finish_by=options.minutes and started + 60 * options.minutes,
        progress=lambda doing, done: progress(doing, 0.15 + 0.77 * done),
    )
    progress("Setting the threshold", 0.92)
    model = f"{options.view}-{options.check}"[:64]
    calibrated = calibrate_model(model, trained, split, options.false_reject)

    files = aim.files | calibrated.files
    picture = f"pictures/{model}.png" if aim.region else None
    if picture:
        shown = split.fit[0]
        files[picture] = encode_png(draw_left_out(shown.load(), shown.crop().corners()))
    check = Check(kind="anomaly", model=model, region=aim.region, disposition=options.disposition)
    megapixels = frame.width[1] * frame.height[1] / 1e6
    spec = RecipeSpec(
        format=1,
        name=options.name or default_name(out),
        deadline_ms=options.deadline_ms or _DEADLINE_MS * math.ceil(megapixels / 4),
        false_reject=options.false_reject,
        rules=Rules().knowing(options.disposition),
        views={options.view: View(frame=frame, locate=aim.locate, checks={options.check: check})},
    )
    recipe = save_recipe(out, spec, files)
    Inspector(recipe)  # proves that it loads and keeps its reference scores
    suspects = sorted(photo.path for photo in trained.suspects + calibrated.suspects)
    return Training(
        recipe,
        split,
        len(paths),
        left_out,
        suspects,
        out / picture if picture else None,
        time.monotonic() - started,
    )
