"""`linewarden evaluate`: how a recipe does on labelled photos."""

from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Column, Table

from linewarden.cli.inspect import warn_of_strays
from linewarden.cli.output import errors, printable, progress_bar, results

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
        typer.Option(
            metavar="FILE.html", help="Write histograms and the worst cases.", dir_okay=False
        ),
    ] = None,
    good: Annotated[
        str | None, typer.Option(metavar="NAME", help="The folder that holds the good parts.")
    ] = None,
) -> None:
    """Measure a recipe's escapes, false rejects and AUROC on labelled photos."""
    from linewarden.datasets import open_for_evaluation
    from linewarden.evaluation.measure import group_samples, measure
    from linewarden.evaluation.report import render_report
    from linewarden.evaluation.summary import summarise
    from linewarden.inspector import Inspector

    truth = open_for_evaluation(data, good)
    inspector = Inspector(recipe)
    samples = group_samples(truth.photos, list(inspector.recipe.spec.views))
    warn_of_strays(sample.part for sample in samples)
    if report:
        report.parent.mkdir(parents=True, exist_ok=True)
    with progress_bar() as bar:
        task = bar.add_task(f"Judging {len(samples)} parts", total=len(samples))
        measurement = measure(inspector, samples, lambda: bar.advance(task))

    summary = summarise(inspector.recipe, Path(truth.source), measurement)
    if json:
        typer.echo(dumps(asdict(summary), allow_nan=False))
    else:
        _print_summary(summary)
    if report:
        report.write_text(render_report(inspector, measurement.cases, summary), "utf-8")
        errors.print(printable(f"The report is in {report}"))


def _print_summary(summary: "Summary") -> None:
    from linewarden.evaluation.summary import class_table, headlines

    figures = Table.grid(Column(), Column(style="bold"), Column(style="dim"), padding=(0, 2))
    for headline in headlines(summary):
        figures.add_row(headline.name, headline.value, headline.note)
    headings, *rows = class_table(summary.classes)
    numbers = (Column(heading, justify="right") for heading in headings[1:])
    classes = Table(headings[0], *numbers, box=None, pad_edge=False)
    for row in rows:
        classes.add_row(*map(printable, row))
    title = f"{summary.recipe} ({summary.recipe_version}) on {summary.data}"
    results.print(printable(f"{title}: {summary.good_parts} good, {summary.bad_parts} bad"))
    for table in (figures, classes):
        results.print()
        results.print(table, soft_wrap=False)
