"""`linewarden paste`: many test photos from a few real defects."""

from pathlib import Path
from typing import Annotated

import typer

from linewarden.cli.output import errors, printable, progress_bar, results


def paste(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Good photos, and defective ones with masks.")
    ],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="The new test set.")],
    count: Annotated[int, typer.Option(min=1, help="How many photos to make.")] = 200,
    good: Annotated[
        str | None, typer.Option(metavar="NAME", help="The folder that holds the good parts.")
    ] = None,
    bits: Annotated[
        int | None, typer.Option(min=8, max=16, help="How many bits of 16 the camera fills.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same photos.")] = 0,
) -> None:
    """Cut out real defects and paste them on good parts, for a larger test set."""
    from linewarden.datasets import open_for_evaluation
    from linewarden.training.pasting import write_test_set

    photos = open_for_evaluation(data, good, bits=bits).photos
    with progress_bar() as bar:
        task = bar.add_task("Pasting defects", total=count)
        pasted = write_test_set(photos, out, count, bits, seed, lambda: bar.advance(task))

    for path, reason in pasted.unused.items():
        errors.print(printable(f"not pasted: {path}: {reason}"))
    classes = ", ".join(f"{made} {label}" for label, made in pasted.classes.items())
    results.print(printable(f"Wrote {out}: {len(photos)} real photos, and pasted: {classes}."))
    results.print(printable(f"Next: linewarden evaluate RECIPE {out}"))
