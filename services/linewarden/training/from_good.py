"""An anomaly check, from good photos alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from linewarden.inference.anomaly import score_crop
from linewarden.inference.runtime import OpenVinoModel
from linewarden.parallel import in_order
from linewarden.recipe.schema import Check
from linewarden.training.anomaly.backbone import LIGHT_WEIGHTS, Backbone, load_backbone
from linewarden.training.anomaly.tiles import TileSampler
from linewarden.training.anomaly.train import train_anomaly
from linewarden.training.calibration import calibrate, outliers, parts_to_prove
from linewarden.training.card import anomaly_references, model_files
from linewarden.training.fit import fit
from linewarden.training.job import Fitted, Sample
from linewarden.training.learnt import Learnt, Run
from linewarden.training.options import DEFAULT_FAMILIES
from linewarden.training.photos import Photo, describe_frames, keep_learnt, read_photos
from linewarden.training.region import aim_photos, take_aim
from linewarden.training.split import Split, parts_needed, split_photos


def learn_from_good(paths: Sequence[Path], run: Run) -> Learnt:
    options, backbone = run.options, None
    if run.family == DEFAULT_FAMILIES["anomaly"]:
        run.progress("Loading the backbone", 0)
        backbone = load_backbone(options.weights or LIGHT_WEIGHTS)

    run.progress("Reading the photos", 0.02)
    rng = np.random.default_rng(options.seed)
    enough = parts_needed(3 * parts_to_prove(options.false_reject))
    sample = [paths[index] for index in rng.permutation(len(paths))[:enough]]
    photos = read_photos(sample, options.bits, run.left_out)
    frame = describe_frames(photos, options.bits)
    photos = keep_learnt(photos, frame, run.left_out)

    run.progress("Looking for a part that moves", 0.04)
    aim = take_aim(photos, options)
    photos = aim_photos(photos, aim, run.left_out)
    if options.region:  # all of it matters to whoever drew it, on the part's silhouette or off
        photos = [replace(photo, silhouette=None) for photo in photos]
    split = split_photos(photos, rng)
    fitted, suspects = _fit(split, backbone, run)

    run.progress("Setting the threshold", 0.92)
    model = OpenVinoModel(fitted.onnx)

    def score(photo: Photo) -> float:
        return score_crop(model, photo.load(), photo.crop(fitted.input))[0]

    held_out, count = split.calibrate + split.tune, len(split.calibrate)
    scores = list(in_order(score, held_out))
    suspect = outliers(scores)
    independent = len({split.group[photo] for photo in split.calibrate})
    calibration = calibrate(scores[:count], suspect[:count], independent, options.false_reject)

    check = Check(
        kind="anomaly", model=run.model, region=aim.region, disposition=options.disposition
    )
    references = anomaly_references(model, TileSampler(split.tune, fitted.input, seed=0))
    files = model_files(check, run.family, fitted, calibration, references)
    suspects += compress(held_out, suspect)
    return Learnt(check, frame, aim, files, fitted, split, suspects)


def _fit(split: Split, backbone: Backbone | None, run: Run) -> tuple[Fitted, list[Photo]]:
    """The model, and the photos that it doubted. The default family needs no training loop."""
    if backbone is None:
        samples = {photo: Sample(photo) for photo in split.group}
        return fit(run.family, run.job(split, samples)), []
    trained = train_anomaly(split, backbone, run.options, run.finish_by, run.fitting)
    fitted = Fitted(
        onnx=trained.onnx,
        precision=trained.backbone.precision,
        input=trained.input,
        weights=trained.backbone.name,
        licence=trained.backbone.licence,
        steps=0,
        epochs=0,
        resumed_at=0,
    )
    return fitted, list(trained.suspects)
