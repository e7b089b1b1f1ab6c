"""The calls of proto/linewarden/v1/inspection.proto."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import grpc
from grpc import StatusCode

from linewarden.access.callers import Forbidden
from linewarden.contract.address import DEFAULT_LINE
from linewarden.contract.v1 import inspection_pb2 as pb
from linewarden.contract.v1.inspection_pb2_grpc import InspectionServiceServicer
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.guard import current_caller
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.ledger import UnknownCursor
from linewarden.gateway.records import Records
from linewarden.gateway.requests import Catalog, Refused, parse, parse_name
from linewarden.gateway.stream import answer_views
from linewarden.recipe.load import Recipe

Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Lookup: TypeAlias = Callable[[str, str, int | None], Awaitable[Verdict | None]]

_LOOKUP_S = 5.0


class InspectionService(InspectionServiceServicer):
    """Streams use `context.write`, which grpc.aio offers and the generated types do not know."""

    def __init__(
        self, catalog: Catalog, inspections: Inspections, records: Records, look_up: Lookup
    ) -> None:
        self._catalog, self._inspections = catalog, inspections
        self._records, self._look_up = records, look_up

    async def Inspect(self, request: pb.InspectRequest, context: Context) -> pb.InspectResponse:
        async with status_codes(context):
            answer = self._deliver(request, _traceparent(context))
            return pb.InspectResponse(verdict=await asyncio.shield(answer))

    async def InspectViews(  # type: ignore[override]
        self, requests: AsyncIterator[pb.InspectViewsRequest], context: Context
    ) -> None:
        caller, traceparent = current_caller(), _traceparent(context)

        def deliver(request: pb.InspectViewsRequest) -> asyncio.Task[Verdict]:
            try:
                caller.require_line(request.line or DEFAULT_LINE)
            except Forbidden as forbidden:
                self._inspections.meter.refused(StatusCode.PERMISSION_DENIED)
                raise Refused(StatusCode.PERMISSION_DENIED, str(forbidden)) from forbidden
            return self._deliver(request, request.traceparent or traceparent)

        async with status_codes(context):
            await context.send_initial_metadata(())
            await answer_views(requests, deliver, context.write)

    async def GetVerdict(
        self, request: pb.GetVerdictRequest, context: Context
    ) -> pb.GetVerdictResponse:
        async with status_codes(context):
            line, part_id, _ = parse_name(request.line, request.part_id, request.attempt)
            attempt = request.attempt if request.HasField("attempt") else None
            await self._inspections.wait_for(line, part_id, attempt)
            verdict = await asyncio.wait_for(self._look_up(line, part_id, attempt), _LOOKUP_S)
            if verdict is None:
                raise Refused(StatusCode.NOT_FOUND, f"line {line!r} has no such verdict on record")
            return pb.GetVerdictResponse(verdict=verdict)

    async def WatchVerdicts(  # type: ignore[override]
        self, request: pb.WatchVerdictsRequest, context: Context
    ) -> None:
        async with status_codes(context):
            start = request.cursor
            if request.only_new and not start:
                start = await self._records.ledger.end()
            await context.send_initial_metadata(())
            async for cursor, verdict in self._records.watch(start, request.line):
                await context.write(pb.WatchVerdictsResponse(verdict=verdict, cursor=cursor))

    async def ListRecipes(
        self, request: pb.ListRecipesRequest, context: Context
    ) -> pb.ListRecipesResponse:
        served = self._catalog(request.line or DEFAULT_LINE)
        recipes = (_describe(served[name]) for name in sorted(served) if name)
        return pb.ListRecipesResponse(recipes=recipes)

    def _deliver(
        self, request: pb.InspectRequest | pb.InspectViewsRequest, traceparent: str
    ) -> asyncio.Task[Verdict]:
        try:
            delivery = parse(request, self._catalog, self._inspections.recipe_of)
            return self._inspections.deliver(delivery, traceparent)
        except Refused as refusal:
            self._inspections.meter.refused(refusal.code)
            raise


@asynccontextmanager
async def status_codes(context: Context) -> AsyncIterator[None]:
    try:
        yield
    except Refused as refusal:
        await context.abort(refusal.code, str(refusal))
    except UnknownCursor:
        reason = "the cursor is not from this ledger, or is past its retention"
        await context.abort(StatusCode.OUT_OF_RANGE, reason)
    except OSError:
        await context.abort(StatusCode.UNAVAILABLE, "the ledger or the archive cannot be read")


def _traceparent(context: Context) -> str:
    metadata = context.invocation_metadata() or ()
    return next((str(value) for key, value in metadata if key == "traceparent"), "")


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
