"""What a training found, in plain words."""

import math
from collections.abc import Iterator

from linewarden.training.calibration import parts_to_prove, proven_rate
from linewarden.training.split import parts_needed
from linewarden.training.train import Training

_MAX_LISTED = 20


def describe(training: Training) -> str:
    recipe = training.recipe
    wrote = f"Wrote {recipe.folder}, version {recipe.version}, in {training.seconds:.0f} s."
    return "\n\n".join([wrote, *_photos(training), _check(training), _false_rejects(training)])


def _photos(training: Training) -> Iterator[str]:
    split = training.split
    photos, parts = len(split.group), len(set(split.group.values()))
    text = (
        f"Of {training.given} photos, {len(split.fit)} fit the model, {len(split.tune)} chose its "
        f"settings and {len(split.calibrate)} set its threshold."
    )
    if parts < photos:
        text += f" Some are near-identical, so the different parts among them number {parts}."
    yield text
    if training.left_out:
        reasons = [f"{path}: {reason}" for path, reason in sorted(training.left_out.items())]
        yield _listed("These were left out, and the recipe would reject them:", reasons)
    if training.suspects:
        heading = (
            "These may be defective, so the model and its threshold make no allowance for them:"
        )
        yield _listed(heading, [str(path) for path in training.suspects])


def _check(training: Training) -> str:
    recipe = training.recipe
    (view,) = recipe.spec.views.values()
    (check,) = view.checks.values()
    card = recipe.cards[check.model]
    where = "The whole frame is inspected."
    if check.region:
        which = "that follows the part" if view.locate else "of the frame"
        where = (
            f"A {check.region.width}x{check.region.height} region {which} is inspected. "
            f"See what it leaves out in {training.picture}"
        )
    return (
        f"{where}\n"
        f"The model is {card.weights} in {card.precision}, at a scale of {card.input.scale:g}. "
        f"A usual good part scores 1, and the threshold is {recipe.threshold(check):.2f}."
    )


def _false_rejects(training: Training) -> str:
    recipe, split = training.recipe, training.split
    ((_, check),) = recipe.spec.checks()
    calibration, asked = recipe.cards[check.model].calibration, recipe.spec.false_reject
    parts = calibration.independent_parts
    over = sum(score > recipe.threshold(check) for score in calibration.good_scores)
    # Photos that were left out would be rejected too, so they count in proportion.
    lost = math.ceil(len(training.left_out) * parts / len(split.group))
    proven = proven_rate(parts + lost, over + lost)
    text = (
        f"Your photos support a false-reject rate of {_percent(proven)} at 95% confidence: of "
        f"{parts + lost} held-out good parts, {over + lost or 'none'} would be rejected. "
    )
    if proven <= asked:
        return text + f"That meets the {_percent(asked)} that you asked for."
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


def _percent(rate: float) -> str:
    return f"{float(f'{100 * rate:.2g}'):g}%"


def _listed(heading: str, lines: list[str]) -> str:
    rest = [f"and {len(lines) - _MAX_LISTED} more"] if len(lines) > _MAX_LISTED else []
    return "\n  ".join([heading, *lines[:_MAX_LISTED], *rest])
