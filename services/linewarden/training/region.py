"""Where a check looks: at the whole frame, a fixed region, or a region that follows the part."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.preprocess.decode import encode_png, read_image
from linewarden.preprocess.view import Locator
from linewarden.recipe.load import load_recipe
from linewarden.recipe.schema import Locate, Region
from linewarden.training.alignment import Alignment, alignment_from_template, learn_alignment
from linewarden.training.options import TrainOptions
from linewarden.training.photos import MIN_PHOTOS, Photo, locate_all

_SAMPLE_PHOTOS, _SAMPLE_PIXELS = 48, 150e6


@dataclass(frozen=True)
class Aim:
    region: Region | None = None
    locate: Locate | None = None
    files: dict[str, bytes] = field(default_factory=dict)  # those that `locate` names


def take_aim(photos: Sequence[Photo], options: TrainOptions) -> Aim:
    if options.template and options.template.is_dir():
        return _borrow(options)
    if not options.template and (options.region or not options.locate):
        _require_inside(options.region, photos)
        return Aim(options.region)
    count = max(MIN_PHOTOS, min(_SAMPLE_PHOTOS, int(_SAMPLE_PIXELS / photos[0].area)))
    sample = [photo.load() for photo in photos[:count]]
    if options.template:
        template = read_image(options.template, options.bits)
        return _follow(alignment_from_template(template, sample), options)
    alignment = learn_alignment(sample)
    return _follow(alignment, options) if alignment else Aim()


def aim_photos(photos: Sequence[Photo], aim: Aim, left_out: dict[Path, str]) -> list[Photo]:
    """The photos in which the part is found, each with the region to inspect."""
    if aim.locate:
        photos = locate_all(photos, Locator(aim.locate, aim.files.__getitem__), left_out)
    return [replace(photo, region=aim.region) for photo in photos]


def _follow(alignment: Alignment, options: TrainOptions) -> Aim:
    template, mask = f"templates/{options.view}.png", f"templates/{options.view}.mask.png"
    files = {template: encode_png(alignment.template)}
    if alignment.mask is not None:
        files[mask] = encode_png(alignment.mask)
    locate = Locate(
        template=template,
        mask=mask if mask in files else None,
        min_score=alignment.min_score,
        max_angle=alignment.max_angle,
        scale=alignment.scale,
    )
    x, y, width, height = alignment.region
    return Aim(options.region or Region(x=x, y=y, width=width, height=height), locate, files)


def _borrow(options: TrainOptions) -> Aim:
    """Locate as another recipe does, so that the two can be combined."""
    assert options.template
    recipe = load_recipe(options.template)
    view = recipe.spec.views[recipe.spec.view_name(options.view)]
    if not view.locate:
        raise InputError(f"{recipe.folder} has no template: it does not locate the part")
    files = {name: recipe.read(name) for name in (view.locate.template, view.locate.mask) if name}
    return Aim(options.region or next(iter(view.checks.values())).region, view.locate, files)


def _require_inside(region: Region | None, photos: Sequence[Photo]) -> None:
    height, width = (min(photo.shape[axis] for photo in photos) for axis in (0, 1))
    if region and not region.lies_within((height, width)):
        raise InputError(f"--region reaches outside the photos, which are {width}x{height}")
