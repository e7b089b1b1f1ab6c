"""`linewarden train`: good photos in, a recipe out."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from linewarden.cli.output import errors, printable, progress_bar, results
from linewarden.contract.errors import InputError

if TYPE_CHECKING:
    from linewarden.training.options import TrainOptions
    from linewarden.training.train import Training


def _option(panel: str, text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def train(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder of good photos, a data set or a split.")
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
    good: Annotated[str | None, _option("Photos", "The folder of good parts.", "NAME")] = None,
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
    model: Annotated[str, _option("Model", "The model family.", "FAMILY")] = "anomaly",
    scale: Annotated[
        float | None, _option("Model", "Model pixels per frame pixel, instead of a search.")
    ] = None,
    weights: Annotated[
        str | None, _option("Model", "A timm backbone: its name on the model hub, or a folder.")
    ] = None,
    seed: Annotated[int, _option("Model", "For the split and the synthetic defects.")] = 0,
) -> None:
    """Learn what a good part looks like, and write a recipe that rejects anything else."""
    started = time.monotonic()
    from linewarden.datasets import training_photos
    from linewarden.recipe.parse import validate
    from linewarden.training.options import TrainOptions

    fields = {
        "model": model,
        "minutes": minutes,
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
    photos = training_photos(data, good)
    if photos.unused:
        classes = ", ".join(f"{label} ({count})" for label, count in photos.unused.items())
        errors.print(printable(f"Only good photos are learnt from. Not used: {classes}"))
    report_training(train_with_progress(photos.good, out, options, started))


def report_training(training: "Training") -> None:
    from linewarden.training.summary import describe

    for line in describe(training).split("\n"):
        results.print(printable(line), soft_wrap=not results.is_terminal)


def train_with_progress(
    photos: Sequence[Path], out: Path, options: "TrainOptions", started: float | None = None
) -> "Training":
    if not all(map(find_spec, ("torch", "timm", "nncf", "onnxruntime"))):
        raise InputError('training needs the extra "train": in the source, pip install ".[train]"')
    with _stages() as progress:
        progress("Starting", 0)
        from linewarden.training.train import train

        return train(photos, out, options, progress, started)


@contextmanager
def _stages() -> Iterator[Callable[[str, float], None]]:
    """A bar on a terminal, and a line for each stage in a log."""
    with progress_bar() as bar:
        task = bar.add_task("", total=1)

        def progress(doing: str, done: float) -> None:
            bar.update(task, description=doing, completed=done)
            if bar.disable:
                errors.print(doing)

        yield progress


def _parse_region(text: str) -> dict[str, str]:
    keys, values = ("x", "y", "width", "height"), text.split(",")
    if len(values) != len(keys):
        raise InputError(f"--region is X,Y,WIDTH,HEIGHT in pixels, not {text}")
    return dict(zip(keys, values, strict=True))
