"""`linewarden combine`: one recipe from the checks of several."""

from pathlib import Path
from typing import Annotated

import typer

from linewarden.cli.output import printable, results


def combine(
    recipes: Annotated[list[Path], typer.Argument(metavar="RECIPE...", help="Trained recipes.")],
    out: Annotated[Path, typer.Option(metavar="RECIPE", help="The folder to write.")],
    name: Annotated[str | None, typer.Option(help="Its name, if not its folder's.")] = None,
) -> None:
    """Join trained checks into one recipe with several views, or several checks in a view."""
    from linewarden.recipe.combine import combine
    from linewarden.recipe.load import load_recipe
    from linewarden.recipe.save import default_name

    recipe = combine([load_recipe(path) for path in recipes], out, name or default_name(out))
    results.print(printable(f"Wrote {out}, version {recipe.version}."))
    results.print(f"Its checks share a false-reject budget of {100 * recipe.spec.false_reject:g}%:")
    for view_name, view in recipe.spec.views.items():
        for check_name, check in view.checks.items():
            threshold = f"threshold {recipe.threshold(check):.2f}"
            results.print(f"  {view_name} / {check_name}: {threshold}, {check.disposition}")
