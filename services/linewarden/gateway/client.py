"""Clients for a linewarden server. They import no model code, so they start fast.

A call that fails or times out raises `grpc.RpcError`: treat its part as a reject.
"""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Iterable, Iterator, Mapping
from functools import partial
from typing import Self, TypeAlias, TypeVar

import grpc

from linewarden.access.credentials import Credentials
from linewarden.contract.address import DEFAULT_ADDRESS
from linewarden.contract.frames import FrameLike, as_frame
from linewarden.contract.v1 import inspection_pb2 as pb
from linewarden.contract.v1.inspection_pb2_grpc import InspectionServiceStub
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.channel import open_async_channel, open_channel
from linewarden.gateway.relay import Relay, relay_async

Frames: TypeAlias = FrameLike | Mapping[str, FrameLike]
Tags: TypeAlias = Mapping[str, str] | None
_Request = TypeVar("_Request")
_Response = TypeVar("_Response")

DEFAULT_TIMEOUT_S = 30.0
DEFAULT_RENEW_S = 60.0


class _Requests:
    """What the two clients share. An empty line or recipe means the server's default."""

    def __init__(self, line: str, recipe: str, timeout: float) -> None:
        self.line, self.recipe, self.timeout = line, recipe, timeout

    def view(
        self,
        name: str,
        frame: FrameLike,
        part_id: str,
        *,
        attempt: int = 0,
        tags: Tags = None,
        traceparent: str = "",
    ) -> pb.InspectViewsRequest:
        """One view of a part, for `inspect_views`."""
        request = pb.InspectViewsRequest(
            line=self.line, part_id=part_id, attempt=attempt, recipe=self.recipe, tags=tags
        )
        request.view.name, request.traceparent = name, traceparent
        request.view.frame.CopyFrom(as_frame(frame))
        return request

    def _part(self, frames: Frames, part_id: str, attempt: int, tags: Tags) -> pb.InspectRequest:
        request = pb.InspectRequest(
            line=self.line, part_id=part_id, attempt=attempt, recipe=self.recipe, tags=tags
        )
        for name, frame in (frames if isinstance(frames, Mapping) else {"": frames}).items():
            request.views.add(name=name).frame.CopyFrom(as_frame(frame))
        return request

    def _lookup(self, part_id: str, attempt: int | None) -> pb.GetVerdictRequest:
        return pb.GetVerdictRequest(line=self.line, part_id=part_id, attempt=attempt)

    def _watch(self, cursor: str, only_new: bool) -> pb.WatchVerdictsRequest:
        return pb.WatchVerdictsRequest(line=self.line, cursor=cursor, only_new=only_new)


class Client(_Requests):
    """One line's connection. Any number of threads may share it. `timeout` is seconds a call.

    Without `credentials`, they come from LINEWARDEN_TOKEN and its kin.

    >>> with Client("127.0.0.1:50051", line="filler-2") as client:
    ...     verdict = client.inspect("photo.jpg", "A7")
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        line: str = "",
        recipe: str = "",
        timeout: float = DEFAULT_TIMEOUT_S,
        credentials: Credentials | None = None,
    ) -> None:
        super().__init__(line, recipe, timeout)
        self._channel = open_channel(address, credentials)
        self._stub = InspectionServiceStub(self._channel)

    def inspect(
        self,
        frames: Frames,
        part_id: str,
        *,
        attempt: int = 0,
        tags: Tags = None,
        traceparent: str = "",
    ) -> Verdict:
        """Judge a part by its frames, keyed by view. A one-view recipe takes the frame alone."""
        request = self._part(frames, part_id, attempt, tags)
        return self._stub.Inspect(request, self.timeout, _tracing(traceparent)).verdict

    def inspect_views(
        self, views: Iterable[pb.InspectViewsRequest], *, renew_s: float = DEFAULT_RENEW_S
    ) -> Relay:
        """Send views, made by `view`, and get answers as they come. No timeout applies.

        Every `renew_s` seconds the stream moves on unnoticed, so that gateways share the work.
        """
        return Relay(self._stub.InspectViews, iter(views), renew_s)

    def get_verdict(self, part_id: str, attempt: int | None = None) -> Verdict:
        """The verdict on record: of the part's highest attempt, unless one is given."""
        return self._stub.GetVerdict(self._lookup(part_id, attempt), timeout=self.timeout).verdict

    def watch(
        self, cursor: str = "", *, only_new: bool = False
    ) -> Iterator[pb.WatchVerdictsResponse]:
        """This line's verdicts, or every line's if it has none, from the moment of return."""
        call = self._stub.WatchVerdicts(self._watch(cursor, only_new))
        call.initial_metadata()
        return call

    def recipes(self) -> list[pb.RecipeInfo]:
        request = pb.ListRecipesRequest(line=self.line)
        return list(self._stub.ListRecipes(request, timeout=self.timeout).recipes)

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Requests):
    """`Client` for asyncio. Make it on the loop that will use it."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        line: str = "",
        recipe: str = "",
        timeout: float = DEFAULT_TIMEOUT_S,
        credentials: Credentials | None = None,
    ) -> None:
        super().__init__(line, recipe, timeout)
        credentials = credentials or Credentials.from_environment()
        self._channel = open_async_channel(address, credentials)
        self._stub, self._metadata = InspectionServiceStub(self._channel), credentials.metadata

    async def inspect(
        self,
        frames: Frames,
        part_id: str,
        *,
        attempt: int = 0,
        tags: Tags = None,
        traceparent: str = "",
    ) -> Verdict:
        request = self._part(frames, part_id, attempt, tags)
        return (await self._call(self._stub.Inspect, request, traceparent)).verdict

    def inspect_views(
        self,
        views: Iterable[pb.InspectViewsRequest] | AsyncIterable[pb.InspectViewsRequest],
        *,
        renew_s: float = DEFAULT_RENEW_S,
    ) -> AsyncIterator[pb.InspectViewsResponse]:
        call = partial(self._stub.InspectViews, metadata=self._metadata)
        return relay_async(call, views, renew_s)

    async def get_verdict(self, part_id: str, attempt: int | None = None) -> Verdict:
        request = self._lookup(part_id, attempt)
        return (await self._call(self._stub.GetVerdict, request)).verdict

    async def watch(
        self, cursor: str = "", *, only_new: bool = False
    ) -> AsyncIterator[pb.WatchVerdictsResponse]:
        call = self._stub.WatchVerdicts(self._watch(cursor, only_new), metadata=self._metadata)
        await call.initial_metadata()
        return aiter(call)

    async def recipes(self) -> list[pb.RecipeInfo]:
        request = pb.ListRecipesRequest(line=self.line)
        return list((await self._call(self._stub.ListRecipes, request)).recipes)

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _call(
        self,
        method: "grpc.aio.UnaryUnaryMultiCallable[_Request, _Response]",
        request: _Request,
        traceparent: str = "",
    ) -> Awaitable[_Response]:
        metadata = self._metadata + _tracing(traceparent)
        return method(request, timeout=self.timeout, metadata=metadata)


def _tracing(traceparent: str) -> tuple[tuple[str, str], ...]:
    return (("traceparent", traceparent),) if traceparent else ()
