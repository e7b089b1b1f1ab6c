"""One recipe from the checks of several."""

from collections.abc import Sequence
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.recipe.load import Recipe
from linewarden.recipe.parse import validate
from linewarden.recipe.save import save_recipe
from linewarden.recipe.schema import RecipeSpec, View


def combine(recipes: Sequence[Recipe], out: Path, name: str) -> Recipe:
    """Every view and check of these recipes, under the tightest budget and the longest deadline.

    Checks of views that have one name come together in one view.
    """
    views: dict[str, View] = {}
    files: dict[str, bytes] = {}
    rules = recipes[0].spec.rules
    for recipe in recipes:
        rules = rules.knowing(*recipe.spec.rules.dispositions)
        for view_name, view in recipe.spec.views.items():
            known = views.get(view_name)
            views[view_name] = _merge(known, view, view_name, recipe) if known else view
        for file in recipe.checksums:
            data = recipe.read(file)
            if files.setdefault(file, data) != data:
                raise InputError(
                    f"{recipe.folder / file} differs from that file of an earlier recipe. Train "
                    "it with another --view or --check, or with that recipe as its --template."
                )
    fields = {
        "format": 1,
        "name": name,
        "deadline_ms": max(recipe.spec.deadline_ms for recipe in recipes),
        "false_reject": min(recipe.spec.false_reject for recipe in recipes),
        "rules": rules,
        "views": views,
    }
    return save_recipe(out, validate(RecipeSpec, fields, str(out)), files)


def _merge(known: View, view: View, name: str, recipe: Recipe) -> View:
    if doubled := known.checks.keys() & view.checks.keys():
        raise InputError(
            f"{recipe.folder}: view {name} already has a check {min(doubled)}. "
            "Train it with another --check, or another --view if it is another camera."
        )
    if known.locate != view.locate and known.locate and view.locate:
        raise InputError(
            f"{recipe.folder} locates the part in view {name} otherwise than an earlier recipe. "
            "Train it with that recipe as its --template."
        )
    if known.locate != view.locate:
        raise InputError(
            f"{recipe.folder}: of the recipes with a view {name}, only some locate the part. "
            "Train them all with --no-locate, or with one that does as their --template."
        )
    frame = known.frame.model_copy(update={"min_contrast": view.frame.min_contrast})
    scales = {known.mm_per_pixel, view.mm_per_pixel} - {None}
    if frame != view.frame or len(scales) > 1:
        raise InputError(
            f"{recipe.folder} learnt other frames for view {name} than an earlier recipe. "
            "If it is another camera, train it with another --view."
        )
    return View(
        frame=known.frame,
        mm_per_pixel=known.mm_per_pixel or view.mm_per_pixel,
        locate=known.locate,
        checks=known.checks | view.checks,
    )
