"""The calls of proto/linewarden/v1/recipe.proto."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from grpc import StatusCode

from linewarden.access.callers import ANYONE, PLANT
from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_LINE_BYTES
from linewarden.contract.v1 import recipe_pb2 as pb
from linewarden.contract.v1.recipe_pb2_grpc import RecipeServiceServicer
from linewarden.gateway.admin import USER_KEY
from linewarden.gateway.guard import current_caller
from linewarden.gateway.recipes.changeovers import Changeovers
from linewarden.gateway.recipes.history import Author, Change
from linewarden.gateway.requests import Refused, require_within
from linewarden.gateway.service import Context, status_codes

_USUAL_CHANGES, _MAX_CHANGES = 100, 10_000
_MAX_USER_BYTES = 128


class RecipeService(RecipeServiceServicer):
    def __init__(self, changeovers: Changeovers) -> None:
        self._changeovers = changeovers

    async def PushRecipe(
        self, request: pb.PushRecipeRequest, context: Context
    ) -> pb.PushRecipeResponse:
        async with _answering(context):
            recipe = await self._changeovers.push(request.files)
            return pb.PushRecipeResponse(name=recipe.spec.name, version=recipe.version)

    async def PrepareRecipe(
        self, request: pb.PrepareRecipeRequest, context: Context
    ) -> pb.PrepareRecipeResponse:
        async with _answering(context):
            await self._changeovers.prepare(request.version)
            return pb.PrepareRecipeResponse()

    async def ActivateRecipe(
        self, request: pb.ActivateRecipeRequest, context: Context
    ) -> pb.ActivateRecipeResponse:
        async with _answering(context, request.line):
            await self._changeovers.activate(request.version, request.line, _author(context))
            return pb.ActivateRecipeResponse()

    async def RollBackRecipe(
        self, request: pb.RollBackRecipeRequest, context: Context
    ) -> pb.RollBackRecipeResponse:
        async with _answering(context, request.line):
            await self._changeovers.roll_back(request.line, request.name, _author(context))
            return pb.RollBackRecipeResponse()

    async def RetireRecipe(
        self, request: pb.RetireRecipeRequest, context: Context
    ) -> pb.RetireRecipeResponse:
        async with _answering(context, request.line):
            await self._changeovers.retire(request.line, request.name, _author(context))
            return pb.RetireRecipeResponse()

    async def StartShadow(
        self, request: pb.StartShadowRequest, context: Context
    ) -> pb.StartShadowResponse:
        async with _answering(context, request.line):
            await self._changeovers.start_shadow(request.version, request.line, _author(context))
            return pb.StartShadowResponse()

    async def StopShadow(
        self, request: pb.StopShadowRequest, context: Context
    ) -> pb.StopShadowResponse:
        async with _answering(context, request.line):
            await self._changeovers.stop_shadow(request.line, request.name, _author(context))
            return pb.StopShadowResponse()

    async def ListVersions(
        self, request: pb.ListVersionsRequest, context: Context
    ) -> pb.ListVersionsResponse:
        async with _answering(context):
            changeovers, response = self._changeovers, pb.ListVersionsResponse()
            rollout, holdings = await changeovers.rollouts.read(), await changeovers.holdings()
            active = {line: rollout.own(line) for line in filter(_may_see, rollout.activations)}
            shadows = {line: rollout.shadows[line] for line in filter(_may_see, rollout.shadows)}
            for version, pushed in rollout.pushed.items():
                active_for, candidate_for = (
                    sorted(line for line, own in places.items() if own.get(pushed.name) == version)
                    for places in (active, shadows)
                )
                response.versions.add(
                    name=pushed.name,
                    version=version,
                    push_time=pushed.time,
                    prepared=changeovers.not_ready(version, holdings) is None,
                    active_for_plant=PLANT in active_for,
                    active_for_lines=filter(None, active_for),
                    candidate_for_plant=PLANT in candidate_for,
                    candidate_for_lines=filter(None, candidate_for),
                )
            return response

    async def ListChanges(
        self, request: pb.ListChangesRequest, context: Context
    ) -> pb.ListChangesResponse:
        def is_wanted(line: str) -> bool:
            return line in (PLANT, request.line) if request.line else _may_see(line)

        async with _answering(context, request.line):
            limit = min(request.limit or _USUAL_CHANGES, _MAX_CHANGES)
            changes = await self._changeovers.history(is_wanted, limit)
            return pb.ListChangesResponse(changes=map(_describe, changes))


def _may_see(line: str) -> bool:
    """What is set for the whole plant bears on every line."""
    return line == PLANT or current_caller().covers(line)


def _author(context: Context) -> Author:
    """With tokens, nothing that the client states counts."""
    if (caller := current_caller()) is not ANYONE:
        return Author(name=caller.name, authenticated=True)
    metadata = context.invocation_metadata() or ()
    stated = next((v for key, v in metadata if key == USER_KEY and isinstance(v, bytes)), b"")
    return Author(name=stated[:_MAX_USER_BYTES].decode(errors="replace") or ANYONE.name)


def _describe(change: Change) -> pb.RecipeChange:
    described = pb.RecipeChange(
        who=change.author.name,
        authenticated=change.author.authenticated,
        action=change.action,
        line=change.line,
        name=change.name,
        version=change.version,
        previous_version=change.previous_version,
    )
    described.time.FromDatetime(change.time)
    return described


@asynccontextmanager
async def _answering(context: Context, line: str = PLANT) -> AsyncIterator[None]:
    async with status_codes(context):
        require_within("line", line, MAX_LINE_BYTES)
        try:
            yield
        except InputError as error:
            raise Refused(StatusCode.INVALID_ARGUMENT, str(error)) from error
        except OSError as error:
            raise Refused(StatusCode.UNAVAILABLE, str(error)) from error
