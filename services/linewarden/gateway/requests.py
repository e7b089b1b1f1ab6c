"""Requests checked against the contract, before anything is done for them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from grpc import StatusCode

from linewarden.contract import limits
from linewarden.contract.address import DEFAULT_LINE
from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame, View
from linewarden.contract.v1.inspection_pb2 import InspectRequest, InspectViewsRequest
from linewarden.gateway.ledger import Name
from linewarden.recipe.load import Recipe

Catalog: TypeAlias = Callable[[str], Mapping[str, Recipe]]
"""A line's recipes by name, and under "" the one for requests that name none, if there is one."""

_MAX_REASON = 500  # characters: percent-encoded, a status must fit gRPC's 8 KiB of metadata


class Refused(Exception):
    """A request that gets a status code, and no verdict."""

    def __init__(self, code: StatusCode, reason: str) -> None:
        super().__init__(reason[:_MAX_REASON])
        self.code = code


@dataclass(frozen=True)
class Delivery:
    """Views of one part that came in one message."""

    name: Name
    recipe: Recipe
    names_recipe: bool  # or else it left the choice to the server
    frames: Mapping[str, Frame]  # by view
    tags: Mapping[str, str]
    whole: bool  # no more views will follow


def parse(
    request: InspectRequest | InspectViewsRequest,
    catalog: Catalog,
    begun_under: Callable[[Name], Recipe | None],
) -> Delivery:
    """A part stays with the version that it began under, whatever has been activated since."""
    name = parse_name(request.line, request.part_id, request.attempt)
    recipe = begun_under(name)
    if recipe is None or request.recipe not in ("", recipe.spec.name):
        recipe = _find_recipe(request.recipe, catalog(name.line))
    tags, named = _parse_tags(request.tags), bool(request.recipe)
    if isinstance(request, InspectRequest):
        return Delivery(name, recipe, named, _parse_views(request.views, recipe), tags, whole=True)
    if not request.HasField("view"):
        raise _invalid("view is required")
    return Delivery(name, recipe, named, _parse_views([request.view], recipe), tags, whole=False)


def parse_name(line: str, part_id: str, attempt: int) -> Name:
    if not part_id:
        raise _invalid("part_id is required")
    require_within("line", line, limits.MAX_LINE_BYTES)
    require_within("part_id", part_id, limits.MAX_PART_ID_BYTES)
    return Name(line or DEFAULT_LINE, part_id, attempt)


def _find_recipe(name: str, recipes: Mapping[str, Recipe]) -> Recipe:
    if name in recipes:
        return recipes[name]
    if not recipes:
        raise Refused(StatusCode.NOT_FOUND, "no recipe is active for this line")
    served = f"this server has {', '.join(filter(None, recipes))}"
    if name:
        raise Refused(StatusCode.NOT_FOUND, f"there is no recipe {name[:100]!r}: {served}")
    raise _invalid(f"recipe is required: {served}")


def _parse_views(views: Iterable[View], recipe: Recipe) -> dict[str, Frame]:
    frames = {}
    for view in views:
        try:
            name = recipe.spec.view_name(view.name[:100])
        except InputError as error:
            raise _invalid(str(error)) from error
        if name in frames:
            raise _invalid(f"the view {name!r} was given twice")
        frames[name] = view.frame
    return frames


def _parse_tags(tags: Mapping[str, str]) -> dict[str, str]:
    if len(tags) > limits.MAX_TAGS:
        raise _invalid(f"there are {len(tags)} tags, past the limit of {limits.MAX_TAGS}")
    for key, value in tags.items():
        require_within("a tag's key", key, limits.MAX_TAG_KEY_BYTES)
        require_within(f"the tag {key!r}", value, limits.MAX_TAG_VALUE_BYTES)
    return dict(tags)


def require_within(field: str, text: str, limit: int) -> None:
    if len(text) > limit or len(text.encode()) > limit:
        raise _invalid(f"{field} is past the limit of {limit} bytes")


def _invalid(reason: str) -> Refused:
    return Refused(StatusCode.INVALID_ARGUMENT, reason)
