"""Who may make each call. A call that is not listed here is refused to everyone."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from linewarden.access.callers import PLANT, Caller, Role
from linewarden.contract.address import DEFAULT_LINE


class Scope(Enum):
    """The lines that a token must be for."""

    ANY = auto()  # the answer tells nothing of other lines
    LINE = auto()  # the request's `line`, or the default line
    LINE_OR_PLANT = auto()  # the request's `line`, or every line
    LINE_OR_OWN = auto()  # the request's `line`; without one, the handler leaves out the others'
    PLANT = auto()
    EACH_MESSAGE = auto()  # the handler refuses single messages, and the stream goes on


@dataclass(frozen=True)
class Rule:
    roles: frozenset[Role]  # any one of them will do
    scope: Scope

    def require_scope(self, caller: Caller, request: Any) -> None:
        match self.scope:
            case Scope.LINE:
                caller.require_line(request.line or DEFAULT_LINE)
            case Scope.LINE_OR_PLANT:
                caller.require_line(request.line)
            case Scope.LINE_OR_OWN if request.line:
                caller.require_line(request.line)
            case Scope.PLANT:
                caller.require_line(PLANT)


_INSPECT, _READ = frozenset([Role.INSPECT]), frozenset([Role.READ])
_ADMINISTER, _ANY_ROLE = frozenset([Role.ADMINISTER]), frozenset(Role)

RULES = {
    "/linewarden.v1.InspectionService/Inspect": Rule(_INSPECT, Scope.LINE),
    "/linewarden.v1.InspectionService/InspectViews": Rule(_INSPECT, Scope.EACH_MESSAGE),
    "/linewarden.v1.InspectionService/GetVerdict": Rule(_INSPECT | _READ, Scope.LINE),
    "/linewarden.v1.InspectionService/WatchVerdicts": Rule(_READ, Scope.LINE_OR_PLANT),
    "/linewarden.v1.InspectionService/ListRecipes": Rule(_ANY_ROLE, Scope.LINE),
    # Every replica loads what is pushed and prepared, whichever line it is meant for.
    "/linewarden.v1.RecipeService/PushRecipe": Rule(_ADMINISTER, Scope.PLANT),
    "/linewarden.v1.RecipeService/PrepareRecipe": Rule(_ADMINISTER, Scope.PLANT),
    "/linewarden.v1.RecipeService/ActivateRecipe": Rule(_ADMINISTER, Scope.LINE_OR_PLANT),
    "/linewarden.v1.RecipeService/RollBackRecipe": Rule(_ADMINISTER, Scope.LINE_OR_PLANT),
    "/linewarden.v1.RecipeService/RetireRecipe": Rule(_ADMINISTER, Scope.LINE_OR_PLANT),
    "/linewarden.v1.RecipeService/StartShadow": Rule(_ADMINISTER, Scope.LINE_OR_PLANT),
    "/linewarden.v1.RecipeService/StopShadow": Rule(_ADMINISTER, Scope.LINE_OR_PLANT),
    "/linewarden.v1.RecipeService/ListVersions": Rule(_READ | _ADMINISTER, Scope.ANY),
    "/linewarden.v1.RecipeService/ListChanges": Rule(_READ | _ADMINISTER, Scope.LINE_OR_OWN),
    "/linewarden.v1.StatusService/GetStatus": Rule(_READ, Scope.PLANT),
    "/grpc.health.v1.Health/Check": Rule(_ANY_ROLE, Scope.ANY),
    "/grpc.health.v1.Health/List": Rule(_ANY_ROLE, Scope.ANY),
    "/grpc.health.v1.Health/Watch": Rule(_ANY_ROLE, Scope.ANY),
    "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": Rule(_ANY_ROLE, Scope.ANY),
}
