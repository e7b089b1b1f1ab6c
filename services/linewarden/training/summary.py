"""What a training found, in plain words."""

import math
import shlex
import statistics
from collections.abc import Iterator

from linewarden.training.calibration import parts_to_prove, proven_rate
from linewarden.training.learnt import Learnt
from linewarden.training.split import parts_needed
from linewarden.training.train import Training

_MAX_LISTED = 20


def describe(training: Training) -> str:
    recipe = training.recipe
    wrote = f"Wrote {recipe.folder}, version {recipe.version}, in {training.seconds:.0f} s."
    if step := training.learnt.fitted.resumed_at:
        wrote += f" It resumed an interrupted training at step {step}."
    if training.learnt.classes:
        findings = [
            _classes(training),
            *_parts(training),
            *_parts_taken_for_defects(training.learnt),
        ]
    else:
        findings = [_anomaly_false_rejects(training)]
    return "\n\n".join([wrote, *_photos(training), _check(training), *findings])


def _photos(training: Training) -> Iterator[str]:
    split = training.learnt.split
    photos, parts = len(split.group), len(set(split.group.values()))
    text = f"Of {training.given} photos, {len(split.fit)} fit the model"
    if split.calibrate:
        text += (
            f", {len(split.tune)} chose its settings and {len(split.calibrate)} set its threshold."
        )
    else:
        text += f" and {len(split.tune)} chose its settings and thresholds."
    if parts < photos:
        text += f" Some are near-identical, so the different parts among them number {parts}."
    yield text
    frame = training.learnt.frame
    if frame.width[0] < frame.width[1] or frame.height[0] < frame.height[1]:
        least, most = (
            "{}x{}".format(*size) for size in zip(frame.width, frame.height, strict=True)
        )
        yield (
            f"The photos differ in size, so the recipe takes frames from {least} to {most}. If the "
            "camera has one size, give it as frame.width and frame.height in recipe.yaml."
        )
    if training.left_out:
        reasons = [f"{path}: {reason}" for path, reason in sorted(training.left_out.items())]
        yield _listed("These were left out, and the recipe would reject them:", reasons)
    if training.learnt.suspects:
        heading = (
            "These may be defective, so the model and its threshold make no allowance for them:"
        )
        yield _listed(heading, sorted(str(photo.path) for photo in training.learnt.suspects))


def _check(training: Training) -> str:
    recipe, check, fitted = training.recipe, training.learnt.check, training.learnt.fitted
    card = recipe.cards[check.model]
    where = "The whole frame is inspected."
    if check.region:
        which = "that follows the part" if training.learnt.aim.locate else "of the frame"
        where = (
            f"A {check.region.width}x{check.region.height} region {which} is inspected. "
            f"See what it leaves out in {training.picture}"
        )
    size = card.input.size
    sees = "{}x{} pixels".format(*size) if size else f"a scale of {card.input.scale:g}"
    model = card.family if card.weights == "none" else f"{card.family} on {card.weights}"
    text = f"{where}\nThe model is {model}, in {card.precision}, at {sees}."
    if fitted.steps:
        text += f" It was trained for {fitted.epochs:.3g} epochs."
    has_defects = check.kind == "anomaly" or any(rule.is_defect for rule in check.classes.values())
    if card.calibration.good_scores and has_defects:
        usual = statistics.median(card.calibration.good_scores)
        text += (
            f" A usual good part scores {usual:.2f}, and the threshold is "
            f"{recipe.threshold(check):.2f}."
        )
    return text


def _classes(training: Training) -> str:
    check, reports = training.learnt.check, training.learnt.classes
    confidences, width = training.recipe.confidences(check), max(5, *map(len, reports))
    boxed = check.kind == "detect"
    lines = [
        f"On the held-out photos, by {'box' if boxed else 'top class'}:",
        f"  {'class':{width}}  {'rule':12}  labelled  found  false" + "  confidence" * boxed,
    ]
    for label, report in reports.items():
        rule = check.rule(label)
        meaning = "good" if rule.good else "defect"
        if rule.count:
            meaning = f"count {_span(rule.count)}"
        lines.append(
            f"  {label:{width}}  {meaning:12}  {report.labelled:8}  {report.found:5}  "
            f"{report.false:5}" + f"  {confidences[label]:10.2g}" * boxed
        )
    return "\n".join(lines)


def _parts(training: Training) -> Iterator[str]:
    learnt, check = training.learnt, training.learnt.check
    good, bad = (
        [training.passed[photo] for photo, is_good in learnt.is_good.items() if is_good == wanted]
        for wanted in (True, False)
    )
    tallies = [f"passes {sum(bad)} of {len(bad)} bad parts"] * bool(bad)
    tallies += [f"rejects {good.count(False)} of {len(good)} good ones"] * bool(good)
    text = f"Of the held-out photos, the recipe {' and '.join(tallies)}."
    if any(bad):
        text += " To pass fewer bad parts, train for longer or lower a confidence in recipe.yaml."
    yield text

    if learnt.split.calibrate:
        group = learnt.split.group
        parts = len({group[photo] for photo in learnt.split.calibrate})
        rejected = len({group[p] for p in learnt.split.calibrate if not training.passed[p]})
        asked, text = training.recipe.spec.false_reject, _support(training, parts, rejected)
        if proven_rate(parts, rejected) > asked:
            text += (
                f"Proving the {_percent(asked)} that you asked for takes {parts_to_prove(asked)} "
                "held-out good parts, none of them rejected."
            )
        yield text
    elif check.kind == "classify" and not any(rule.good for rule in check.classes.values()):
        yield "No class is good, so every part will be a reject. If one is, name it with --good."
    else:
        yield (
            "No new good part was left to set a threshold, so nothing is known of false rejects, "
            "and a miss weighs as much as a false alarm. Add photos of good parts to keep a budget."
        )


def _parts_taken_for_defects(learnt: Learnt) -> Iterator[str]:
    always = {
        label: report.per_photo
        for label, report in learnt.classes.items()
        if report.per_photo and learnt.check.rule(label).is_defect
    }
    if always:
        held = ", ".join(f"{_span(span)} {label}" for label, span in always.items())
        options = [f"--expect {shlex.quote(f'{k}={_span(span)}')}" for k, span in always.items()]
        yield (
            f"Each photo holds {held}, and any one rejects the part as a defect. If they "
            "belong there, give each class the count that a good part has in recipe.yaml, or train "
            f"with, for example: {' '.join(options)}"
        )


def _anomaly_false_rejects(training: Training) -> str:
    recipe, split, check = training.recipe, training.learnt.split, training.learnt.check
    calibration, asked = recipe.cards[check.model].calibration, recipe.spec.false_reject
    parts = calibration.independent_parts
    over = sum(score > recipe.threshold(check) for score in calibration.good_scores)
    # Photos that were left out would be rejected too, so they count in proportion.
    lost = math.ceil(len(training.left_out) * parts / len(split.group))
    text = _support(training, parts + lost, over + lost)
    if proven_rate(parts + lost, over + lost) <= asked:
        return text
    more = parts_needed(parts_to_prove(asked)) - len(set(split.group.values()))
    if more <= 0:
        return text + (
            f"To support the {_percent(asked)} that you asked for, look at the photos named above, "
            "remove those that are not good parts, and train again."
        )
    return text + (
        f"The threshold is extrapolated to the {_percent(asked)} that you asked for. Proving that "
        f"takes {parts_to_prove(asked)} held-out parts, which is {more} more photos of different "
        "good parts."
    )


def _support(training: Training, parts: int, rejected: int) -> str:
    proven, asked = proven_rate(parts, rejected), training.recipe.spec.false_reject
    return (
        f"Your photos support a false-reject rate of {_percent(proven)} at 95% confidence: of "
        f"{parts} held-out good parts, {rejected or 'none'} would be rejected. "
    ) + f"That meets the {_percent(asked)} that you asked for." * (proven <= asked)


def _span(span: tuple[int, int]) -> str:
    return "-".join(map(str, dict.fromkeys(span)))


def _percent(rate: float) -> str:
    return f"{float(f'{100 * rate:.2g}'):g}%"


def _listed(heading: str, lines: list[str]) -> str:
    rest = [f"and {len(lines) - _MAX_LISTED} more"] if len(lines) > _MAX_LISTED else []
    own = (line.replace("\n", r"\n") for line in lines[:_MAX_LISTED])  # a name begins no line
    return "\n  ".join([heading, *own, *rest])
