"""`linewarden evaluate`: how a recipe does on labelled photos."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from linewarden.cli.inspect import warn_of_strays
from linewarden.cli.output import errors, printable, progress_bar, results
from linewarden.contract.writing import require_writable, write_whole

if TYPE_CHECKING:
    from linewarden.evaluation.summary import Summary


def evaluate(
    recipe: Annotated[Path, typer.Argument(metavar="RECIPE", help="The recipe's folder.")],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A data set, a split, or a class folder.")
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", help="Write curves and the worst cases.", dir_okay=False),
    ] = None,
    good: Annotated[
        str | None, typer.Option(metavar="NAME", help="The folder that holds the good parts.")
    ] = None,
) -> None:
    """Measure a recipe's escapes, false rejects, AUROC, mAP or accuracy on labelled photos."""
    from linewarden.datasets import list_problems, open_for_evaluation
    from linewarden.evaluation.measure import measure
    from linewarden.evaluation.report import render_report
    from linewarden.evaluation.summary import summarise
    from linewarden.evaluation.truth import group_samples, known_classes
    from linewarden.recipe.load import load_recipe

    loaded = load_recipe(recipe)
    bits = max(view.frame.bits or 0 for view in loaded.spec.views.values()) or None
    labelled = open_for_evaluation(data, good, known_classes(loaded), bits)
    for line in list_problems(labelled.problems):
        errors.print(printable(line))
    samples = group_samples(labelled.photos, loaded)
    warn_of_strays(sample.part for sample in samples)
    if report:
        require_writable(report)
    with progress_bar() as bar:
        task = bar.add_task(f"Judging {len(samples)} parts", total=len(samples))
        measurement = measure(loaded, samples, lambda: bar.advance(task))

    summary = summarise(loaded, labelled, measurement)
    if json:
        typer.echo(dumps(asdict(summary), allow_nan=False))
    else:
        _print_summary(summary)
    if report:
        write_whole(report, render_report(measurement, summary).encode())
        errors.print(printable(f"The report is in {report}"))


def _print_summary(summary: "Summary") -> None:
    from linewarden.evaluation.words import headlines, tables

    title = f"{summary.recipe} ({summary.recipe_version}) on {summary.data}"
    results.print(printable(f"{title}: {summary.good_parts} good, {summary.bad_parts} bad") + "\n")
    figures = Table.grid(Column(), Column(style="bold"), Column(style="dim"), padding=(0, 2))
    for headline in headlines(summary):
        figures.add_row(headline.name, headline.value, headline.note)
    results.print(figures, soft_wrap=False)
    for table in tables(summary):
        headings = [printable(heading) for heading in table.headings[1:]]
        rows = [[printable(cell) for cell in row] for row in table.rows]
        if table.matrix:  # its columns go by the numbers of the rows, to fit any terminal
            for number, row in enumerate(rows[: len(headings) - 1], 1):
                headings[number - 1], row[0] = str(number), f"{number} {row[0]}"
        numbers = (Column(heading, justify="right") for heading in headings)
        shown = Table(table.title, *numbers, box=None, pad_edge=False)
        for row in rows:
            shown.add_row(*row)
        results.print()
        results.print(shown, soft_wrap=False)
