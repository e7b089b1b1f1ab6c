"""`linewarden train`: photos in, a recipe out."""

import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from linewarden.cli.extras import require_train
from linewarden.cli.output import errors, printable, progress_bar, results
from linewarden.contract.errors import InputError
from linewarden.contract.writing import require_writable
from linewarden.training.families import FAMILIES

if TYPE_CHECKING:
    from linewarden.datasets import DataSet, Kind
    from linewarden.training.options import TrainOptions
    from linewarden.training.train import Training

_LOGGED_STEPS = 25  # a long stage gets a line at each such share of the whole


def _option(panel: str, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def train(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Good photos, class folders, or box labels.")
    ],
    out: Annotated[Path, typer.Option(metavar="RECIPE", help="The folder to write.")],
    false_reject: Annotated[
        str,
        typer.Option(
            metavar="RATE", help="The share of good parts that may be rejected: 0.01 or 1%."
        ),
    ] = "1%",
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Fit the work to this time.")
    ] = None,
    epochs: Annotated[
        float | None, typer.Option(metavar="N", help="Show each photo so many times.")
    ] = None,
    expect: Annotated[
        list[str] | None,
        _option(
            "Recipe",
            "A class is no defect, and a good part has so many: bolt=4 or bolt=3-5.",
            "CLASS=N",
        ),
    ] = None,
    good: Annotated[
        str | None, _option("Photos", "The class of good parts, or none.", "NAME")
    ] = None,
    bits: Annotated[
        int | None, _option("Photos", "How many bits of 16 the camera fills.", "N")
    ] = None,
    locate: Annotated[bool, _option("Region", "Follow the part, if it moves.")] = True,
    template: Annotated[
        Path | None, _option("Region", "Locate by this picture, or as this recipe does.", "PATH")
    ] = None,
    region: Annotated[
        str | None,
        _option("Region", "Inspect this box of the frame, or of --template.", "X,Y,WIDTH,HEIGHT"),
    ] = None,
    name: Annotated[str | None, _option("Recipe", "Its name, if not its folder's.")] = None,
    view: Annotated[str, _option("Recipe", "The camera's name.")] = "top",
    check: Annotated[str, _option("Recipe", "The check's name.")] = "surface",
    disposition: Annotated[str, _option("Recipe", "What becomes of its rejects.")] = "scrap",
    deadline_ms: Annotated[
        int | None, _option("Recipe", "The time that a verdict may take.")
    ] = None,
    model: Annotated[
        str | None,
        _option("Model", f"If not the data's default: anomaly, {', '.join(FAMILIES)}.", "FAMILY"),
    ] = None,
    scale: Annotated[
        float | None, _option("Model", "Model pixels per frame pixel, instead of a search.")
    ] = None,
    weights: Annotated[
        str | None, _option("Model", "A timm backbone: its name on the model hub, or a folder.")
    ] = None,
    seed: Annotated[int, _option("Model", "For the split and all that is drawn by chance.")] = 0,
) -> None:
    """Learn a check from photos, and write its recipe.

    Good photos alone give an anomaly check, class folders a classifier, and box labels a detector.
    """
    started = time.monotonic()
    from linewarden.recipe.parse import validate
    from linewarden.training.options import TrainOptions

    fields = {
        "model": model,
        "minutes": minutes,
        "epochs": epochs,
        "expect": _parse_counts(expect or []),
        "false_reject": false_reject,
        "name": name,
        "view": view,
        "check": check,
        "disposition": disposition,
        "deadline_ms": deadline_ms,
        "locate": locate,
        "template": template,
        "region": region and _parse_region(region),
        "scale": scale,
        "bits": bits,
        "weights": weights,
        "seed": seed,
    }
    options = validate(TrainOptions, {k: v for k, v in fields.items() if v is not None}, "option")
    require_train()
    require_writable(out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up, as on Ctrl-C
    report_training(train_with_progress(_open(data, good, options), out, options, started))


def _open(data: Path, good: str | None, options: "TrainOptions") -> "Sequence[Path] | DataSet":
    """What the family learns from, once its problems have been told."""
    from linewarden.datasets import DataSet, describe_data_set, list_problems, open_data_set
    from linewarden.training.options import FAMILY_KINDS

    needs: dict[str, Kind] = {"anomaly": "good", "classify": "classes", "detect": "boxes"}
    kind = needs[FAMILY_KINDS[options.model]] if options.model else None
    opened = open_data_set(data, kind, good=good, bits=options.bits, seed=options.seed)
    if isinstance(opened, DataSet):
        for line in describe_data_set(opened).split("\n"):
            errors.print(printable(line))
        return opened
    if opened.unused:
        classes = ", ".join(f"{label} ({count})" for label, count in opened.unused.items())
        errors.print(printable(f"Only good photos are learnt from. Not used: {classes}"))
    for line in list_problems(opened.problems):
        errors.print(printable(line))
    return opened.good


def report_training(training: "Training") -> None:
    from linewarden.training.summary import describe

    for line in describe(training).split("\n"):
        results.print(printable(line), soft_wrap=not results.is_terminal)


def train_with_progress(
    data: "Sequence[Path] | DataSet",
    out: Path,
    options: "TrainOptions",
    started: float | None = None,
) -> "Training":
    require_train()
    with _stages() as progress:
        progress("Starting", 0)
        from linewarden.training.train import checkpoint_beside, train

        try:
            return train(data, out, options, progress, started)
        except KeyboardInterrupt:
            if checkpoint_beside(out).exists():
                errors.print("Interrupted. Run the same command again to resume.")
            raise


@contextmanager
def _stages() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and a line for each stage in a log."""
    with progress_bar() as bar:
        task, logged = bar.add_task("", total=1), set()

        def progress(doing: str, done: float) -> None:
            bar.update(task, description=doing, completed=done)
            step = doing.partition(":")[0], int(done * _LOGGED_STEPS)
            if bar.disable and step not in logged:
                logged.add(step)
                errors.print(doing)

        yield progress


def _parse_region(text: str) -> dict[str, str]:
    keys, values = ("x", "y", "width", "height"), text.split(",")
    if len(values) != len(keys):
        raise InputError(f"--region is X,Y,WIDTH,HEIGHT in pixels, not {text}")
    return dict(zip(keys, values, strict=True))


def _parse_counts(texts: Sequence[str]) -> dict[str, tuple[str, str]]:
    counts = {}
    for text in texts:
        match = re.fullmatch(r"(.+)=([0-9]+)(?:-([0-9]+))?", text)
        if not match or match[1] in counts:
            raise InputError(f"--expect is CLASS=N or CLASS=LEAST-MOST, once a class, not {text}")
        counts[match[1]] = match[2], match[3] or match[2]
    return counts
