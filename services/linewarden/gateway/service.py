"""The calls of proto/linewarden/v1/inspection.proto."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import grpc
from grpc import StatusCode

from linewarden.contract.v1 import inspection_pb2 as pb
from linewarden.contract.v1.inspection_pb2_grpc import InspectionServiceServicer
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.ledger import UnknownCursor
from linewarden.gateway.records import Records
from linewarden.gateway.requests import Refused, parse, parse_name
from linewarden.gateway.stream import answer_views
from linewarden.recipe.load import Recipe

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"

_LOOKUP_S = 5.0


class InspectionService(InspectionServiceServicer):
    """Streams use `context.write`, which grpc.aio offers and the generated types do not know."""

    def __init__(
        self, recipes: Mapping[str, Recipe], inspections: Inspections, records: Records
    ) -> None:
        self._recipes, self._inspections, self._records = recipes, inspections, records

    async def Inspect(self, request: pb.InspectRequest, context: Context) -> pb.InspectResponse:
        async with _status_codes(context):
            answer = self._inspections.deliver(parse(request, self._recipes))
            return pb.InspectResponse(verdict=await asyncio.shield(answer))

    async def InspectViews(  # type: ignore[override]
        self, requests: AsyncIterator[pb.InspectViewsRequest], context: Context
    ) -> None:
        async with _status_codes(context):
            await answer_views(
                requests,
                lambda request: self._inspections.deliver(parse(request, self._recipes)),
                context.write,
            )

    async def GetVerdict(
        self, request: pb.GetVerdictRequest, context: Context
    ) -> pb.GetVerdictResponse:
        async with _status_codes(context):
            line, part_id, _ = parse_name(request.line, request.part_id, request.attempt)
            attempt = request.attempt if request.HasField("attempt") else None
            await self._inspections.wait_for(line, part_id, attempt)
            verdict = await asyncio.wait_for(self._records.get(line, part_id, attempt), _LOOKUP_S)
            if verdict is None:
                raise Refused(StatusCode.NOT_FOUND, f"line {line!r} has no such verdict on record")
            return pb.GetVerdictResponse(verdict=verdict)

    async def WatchVerdicts(  # type: ignore[override]
        self, request: pb.WatchVerdictsRequest, context: Context
    ) -> None:
        async with _status_codes(context):
            start = request.cursor
            if request.only_new and not start:
                start = await self._records.ledger.end()
            await context.send_initial_metadata(())
            async for cursor, verdict in self._records.watch(start, request.line):
                await context.write(pb.WatchVerdictsResponse(verdict=verdict, cursor=cursor))

    async def ListRecipes(
        self, request: pb.ListRecipesRequest, context: Context
    ) -> pb.ListRecipesResponse:
        recipes = (_describe(self._recipes[name]) for name in sorted(self._recipes))
        return pb.ListRecipesResponse(recipes=recipes)


@asynccontextmanager
async def _status_codes(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except Refused as refusal:
        await context.abort(refusal.code, str(refusal))
    except UnknownCursor:
        await context.abort(StatusCode.OUT_OF_RANGE, "the cursor is not from this ledger")
    except OSError:
        await context.abort(StatusCode.UNAVAILABLE, "the ledger cannot be read")


def _describe(recipe: Recipe) -> pb.RecipeInfo:
    spec = recipe.spec
    info = pb.RecipeInfo(name=spec.name, version=recipe.version, deadline_ms=spec.deadline_ms)
    for name, view in spec.views.items():
        frame = pb.FrameSpec(color=view.frame.color, significant_bits=view.frame.bits or 0)
        frame.min_width, frame.max_width = view.frame.width
        frame.min_height, frame.max_height = view.frame.height
        checks = (
            pb.CheckInfo(
                name=check_name,
                kind=check.kind,
                threshold=recipe.threshold(check),
                disposition=check.disposition,
            )
            for check_name, check in view.checks.items()
        )
        info.views.add(name=name, frame=frame, checks=checks)
    return info
