"""A detect or classify check, from a labelled data set."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from linewarden.contract.errors import InputError
from linewarden.datasets import DataSet, Example
from linewarden.inference.class_rules import ClassRules
from linewarden.inference.runtime import OpenVinoModel
from linewarden.parallel import cpu_count
from linewarden.recipe.schema import Check, ClassRule, FrameSpec
from linewarden.training.calibration import calibrate_confidence, parts_to_prove
from linewarden.training.card import class_references, model_files, suppression_of
from linewarden.training.fit import fit
from linewarden.training.job import Sample
from linewarden.training.learnt import ClassReport, Learnt, Run
from linewarden.training.options import FAMILY_KINDS
from linewarden.training.photos import Photo, describe_frames, keep_learnt, read_photos
from linewarden.training.region import Aim, aim_photos, take_aim
from linewarden.training.split import split_labelled
from linewarden.training.validation import (
    Validation,
    crop_boxes,
    validate_classifier,
    validate_detector,
)

_NEARLY_ALL = 0.9


def learn_from_labels(data: DataSet, run: Run) -> Learnt:
    options, classes = run.options, data.classes
    check = _rules(data, run)
    run.progress("Reading the photos", 0.02)
    frame, aim, examples = _read(data, run)
    check = check.model_copy(update={"region": aim.region})
    samples = {photo: _sample(photo, example) for photo, example in examples.items()}
    is_good = {photo: _passes(check, classes, sample) for photo, sample in samples.items()}
    wanted = 3 * parts_to_prove(options.false_reject)
    split = split_labelled(examples, set(data.validation), is_good, wanted, options.seed)
    good = classes.index(data.good) if data.good and check.kind == "classify" else None
    fitted = fit(run.family, replace(run.job(split, samples), classes=len(classes), good=good))

    run.progress("Setting the thresholds", 0.92)
    model, suppression = OpenVinoModel(fitted.onnx), suppression_of(run.family)
    held_out = [samples[photo] for photo in split.tune + split.calibrate]
    defect = np.array([check.rule(label).is_defect for label in classes])
    start = time.monotonic()
    if check.kind == "detect":
        validation = validate_detector(model, fitted.input, suppression, held_out, defect)
    else:
        validation = validate_classifier(model, fitted.input, held_out, defect)
    seconds_per_photo = (time.monotonic() - start) * cpu_count() / len(held_out)

    scores = validation.scores
    worst = {split.group[p]: scores[p] for p in sorted(split.calibrate, key=scores.__getitem__)}
    bad = [scores[each.photo] for each in held_out if defect[each.labels].any()]
    calibration, ceiling = calibrate_confidence(
        list(worst.values()), bad, validation.balanced, options.false_reject
    )
    check = _with_confidences(check, classes, validation, None if worst else ceiling)
    rules = ClassRules.of(check, classes, calibration.threshold(options.false_reject))
    references = class_references(model, check.kind, rules, fitted.input, suppression, held_out)
    return Learnt(
        check,
        frame,
        aim,
        model_files(check, run.family, fitted, calibration, references, classes),
        fitted,
        split,
        suspects=[photo for photo in split.calibrate if scores[photo] > ceiling],
        classes={
            label: ClassReport(
                *validation.tally(index, rules.confidence[index]),
                _per_photo(list(samples.values()), index) if check.kind == "detect" else None,
            )
            for index, label in enumerate(classes)
        },
        is_good={each.photo: is_good[each.photo] for each in held_out},
        seconds_per_photo=seconds_per_photo,
    )


def _rules(data: DataSet, run: Run) -> Check:
    """Every class is a defect, unless it is the good one or the user expects a count of it."""
    options, kind = run.options, FAMILY_KINDS[run.family]
    if unknown := options.expect.keys() - data.classes:
        raise InputError(f"--expect {min(unknown)}: the classes are {', '.join(data.classes)}")
    rules = {label: ClassRule(good=label == data.good or None) for label in data.classes}
    rules |= {label: ClassRule(count=count) for label, count in options.expect.items()}
    if all(rule.good for rule in rules.values()):
        raise InputError(f"the only class, {data.good}, is good: the check would pass any part")
    return Check(kind=kind, model=run.model, disposition=options.disposition, classes=rules)


def _read(data: DataSet, run: Run) -> tuple[FrameSpec, Aim, dict[Photo, Example]]:
    options = run.options
    by_path = {example.path: example for example in (*data.train, *data.validation)}
    photos = read_photos(list(by_path), options.bits, run.left_out, kept_bytes=0)
    frame = describe_frames(photos, options.bits, usual_share=1)
    photos = keep_learnt(photos, frame, run.left_out)
    # These models learn a defect wherever it lies, so the part is located only on request.
    aim = take_aim(photos, options.model_copy(update={"locate": bool(options.template)}))
    return frame, aim, {each: by_path[each.path] for each in aim_photos(photos, aim, run.left_out)}


def _sample(photo: Photo, example: Example) -> Sample:
    """Without the boxes that its region leaves out."""
    sample = Sample(photo, example.labels, example.boxes)
    if not (photo.region and len(example.boxes)):
        return sample
    crop = photo.crop()
    boxes = crop_boxes(sample, crop)
    inside = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return replace(sample, labels=sample.labels[inside], boxes=sample.boxes[inside])


def _passes(check: Check, classes: Sequence[str], sample: Sample) -> bool:
    """Whether a photo's labels make it a good part under these rules."""
    counts = np.bincount(sample.labels, minlength=len(classes)).tolist()
    return not any(
        count if rule.is_defect else rule.miscount(count)
        for rule, count in zip(map(check.rule, classes), counts, strict=True)
    )


def _with_confidences(
    check: Check, classes: Sequence[str], validation: Validation, ceiling: float | None
) -> Check:
    """Each class at its best F1, but for defects if `ceiling` is None: the budget sets theirs."""
    rules = dict(check.classes)
    for label, best in zip(classes, validation.best_f1, strict=False):
        if not rules[label].is_defect:
            rules[label] = rules[label].model_copy(update={"confidence": best})
        elif ceiling:
            rules[label] = rules[label].model_copy(update={"confidence": min(best, ceiling)})
    return check.model_copy(update={"classes": rules})


def _per_photo(samples: Sequence[Sample], label: int) -> tuple[int, int] | None:
    counts = np.array([np.count_nonzero(sample.labels == label) for sample in samples])
    return (int(counts.min()), int(counts.max())) if np.mean(counts > 0) >= _NEARLY_ALL else None
