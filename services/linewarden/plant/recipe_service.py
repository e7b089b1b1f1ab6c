"""The calls of proto/linewarden/v1/recipe.proto."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from grpc import StatusCode

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_LINE_BYTES
from linewarden.contract.v1 import recipe_pb2 as pb
from linewarden.contract.v1.recipe_pb2_grpc import RecipeServiceServicer
from linewarden.gateway.requests import Refused, require_within
from linewarden.gateway.service import Context, status_codes
from linewarden.plant.member import Member, Report
from linewarden.plant.rollout import PLANT, Rollout
from linewarden.recipe.load import Recipe

_PATIENCE_S = 600.0  # building a TensorRT engine takes minutes
_POLL_S = 0.05


class RecipeService(RecipeServiceServicer):
    def __init__(self, member: Member[Recipe]) -> None:
        self._member, self._rollouts = member, member.rollouts

    async def PushRecipe(
        self, request: pb.PushRecipeRequest, context: Context
    ) -> pb.PushRecipeResponse:
        async with _status_codes(context):
            recipe = await asyncio.to_thread(self._member.depot.push, request.files)
            name, version = recipe.spec.name, recipe.version
            await self._rollouts.change(lambda rollout: rollout.with_pushed(version, name))
            return pb.PushRecipeResponse(name=name, version=version)

    async def PrepareRecipe(
        self, request: pb.PrepareRecipeRequest, context: Context
    ) -> pb.PrepareRecipeResponse:
        async with _status_codes(context):
            await self._prepare(request.version)
            return pb.PrepareRecipeResponse()

    async def ActivateRecipe(
        self, request: pb.ActivateRecipeRequest, context: Context
    ) -> pb.ActivateRecipeResponse:
        async with _status_codes(context):
            require_within("line", request.line, MAX_LINE_BYTES)
            await self._prepare(request.version)
            await self._change(lambda rollout: rollout.activating(request.version, request.line))
            return pb.ActivateRecipeResponse()

    async def RollBackRecipe(
        self, request: pb.RollBackRecipeRequest, context: Context
    ) -> pb.RollBackRecipeResponse:
        def roll_back(rollout: Rollout) -> Rollout:
            if earlier := rollout.rolling_back(request.line, request.name):
                return earlier
            reason = f"{_place(request.line)} has no earlier activation of its own to go back to"
            raise Refused(StatusCode.FAILED_PRECONDITION, reason)

        async with _status_codes(context):
            await self._change(roll_back)
            return pb.RollBackRecipeResponse()

    async def RetireRecipe(
        self, request: pb.RetireRecipeRequest, context: Context
    ) -> pb.RetireRecipeResponse:
        def retire(rollout: Rollout) -> Rollout:
            if request.name in rollout.own(request.line):
                return rollout.retiring(request.line, request.name)
            reason = f"{_place(request.line)} has no recipe {request.name[:100]!r} of its own"
            raise Refused(StatusCode.NOT_FOUND, reason)

        async with _status_codes(context):
            await self._change(retire)
            return pb.RetireRecipeResponse()

    async def ListVersions(
        self, request: pb.ListVersionsRequest, context: Context
    ) -> pb.ListVersionsResponse:
        async with _status_codes(context):
            rollout, reports = await self._rollouts.read(), await self._member.reports()
            own = {line: set(rollout.own(line).values()) for line in sorted(rollout.activations)}
            response = pb.ListVersionsResponse()
            for version, pushed in rollout.pushed.items():
                lines = [line for line, versions in own.items() if version in versions]
                response.versions.add(
                    name=pushed.name,
                    version=version,
                    push_time=pushed.time,
                    prepared=_not_ready(version, reports) is None,
                    active_for_plant=PLANT in lines,
                    active_for_lines=filter(None, lines),
                )
            return response

    async def _change(self, change: Callable[[Rollout], Rollout]) -> None:
        """Prepare whatever this makes active, make it, and see that every gateway follows."""
        rollout = await self._rollouts.read()
        for version in change(rollout).active() - rollout.active():
            await self._prepare(version)
        revision = (await self._rollouts.change(change)).revision

        def lagging(reports: list[Report]) -> str | None:
            behind = (r for r in reports if r.role == "gateway" and r.revision < revision)
            if self._member.shelf.rollout.revision < revision:
                return "this gateway has not followed"
            return next((f"the gateway on {r.where} has not followed" for r in behind), None)

        await self._await_replicas(lagging)

    async def _prepare(self, version: str) -> None:
        if version not in (await self._rollouts.read()).pushed:
            raise Refused(StatusCode.NOT_FOUND, f"no version {version[:100]!r} has been pushed")
        revision = (await self._rollouts.change(lambda r: r.with_standby([version]))).revision

        def awaited(reports: list[Report]) -> str | None:
            for report in reports:
                if report.revision >= revision and (fault := report.faults.get(version)):
                    reason = f"{report.role} on {report.where} cannot run it: {fault}"
                    raise Refused(StatusCode.FAILED_PRECONDITION, reason)
            return _not_ready(version, reports)

        try:
            await self._await_replicas(awaited)
        except Refused:
            await self._rollouts.change(lambda rollout: rollout.without_standby(version))
            raise

    async def _await_replicas(self, awaited: Callable[[list[Report]], str | None]) -> None:
        """Until `awaited` names nothing that is still to come."""
        end = time.monotonic() + _PATIENCE_S
        while reason := awaited(await self._member.reports()):
            if time.monotonic() > end:
                raise Refused(StatusCode.UNAVAILABLE, f"after {_PATIENCE_S:g} s, {reason}")
            await asyncio.sleep(_POLL_S)


def _not_ready(version: str, reports: list[Report]) -> str | None:
    if absent := {"preprocess", "aggregator"} - {report.role for report in reports}:
        return f"no {min(absent)} replica is running"
    lacking = (report for report in reports if version not in report.held)
    return next((f"{r.role} on {r.where} has not loaded it" for r in lacking), None)


def _place(line: str) -> str:
    return "the plant" if line == PLANT else f"line {line[:MAX_LINE_BYTES]!r}"


@asynccontextmanager
async def _status_codes(context: Context) -> AsyncIterator[None]:
    async with status_codes(context):
        try:
            yield
        except InputError as error:
            raise Refused(StatusCode.INVALID_ARGUMENT, str(error)) from error
        except OSError as error:
            raise Refused(StatusCode.UNAVAILABLE, str(error)) from error
