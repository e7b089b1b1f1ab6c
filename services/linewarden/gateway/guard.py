"""Every call passes here first, and is held to its rule in `permissions`."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import grpc
from grpc import StatusCode

from linewarden.access.callers import Caller, Denied, Forbidden, Unauthenticated
from linewarden.access.door import REFRESH_S, Door
from linewarden.gateway.permissions import RULES, Rule

_Context: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
_Handler: TypeAlias = "grpc.RpcMethodHandler[Any, Any]"

_HANDLER_MAKERS: dict[tuple[bool, bool], Callable[..., _Handler]] = {  # by which side streams
    (False, False): grpc.unary_unary_rpc_method_handler,
    (False, True): grpc.unary_stream_rpc_method_handler,
    (True, False): grpc.stream_unary_rpc_method_handler,
    (True, True): grpc.stream_stream_rpc_method_handler,
}

_caller: ContextVar[Caller] = ContextVar("caller")


def current_caller() -> Caller:
    """Whose call this task is answering."""
    return _caller.get()


class Guard(grpc.aio.ServerInterceptor):
    def __init__(self, door: Door) -> None:
        self._door = door
        self._streams: dict[asyncio.Timeout, tuple[str | None, Caller]] = {}

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable["_Handler | None"]],
        details: grpc.HandlerCallDetails,
    ) -> "_Handler | None":
        """Token and role are checked on the headers alone, before any message is read."""
        metadata = details.invocation_metadata
        authorization = next((str(v) for key, v in metadata if key == "authorization"), None)
        try:
            caller = self._door.admit(authorization)
            if (handler := await continuation(details)) is None:
                return None
            if (rule := RULES.get(details.method)) is None:
                raise Forbidden("no token may make this call")
            caller.require_any(rule.roles)
        except Denied as denied:
            return self._refusing(denied)
        return self._guarding(handler, rule, authorization)

    async def end_revoked_streams(self) -> None:
        """Runs until it is cancelled."""
        while True:
            await asyncio.sleep(REFRESH_S / 2)
            for timer, (authorization, caller) in self._streams.items():
                if timer.when() is None and not self._still_holds(authorization, caller):
                    timer.reschedule(0)

    def _refusing(self, denied: Denied) -> _Handler:
        """As a stream, whatever the call is: gRPC reads a single request before its handler."""

        async def refuse(_: object, context: _Context) -> None:
            await self._deny(denied, context)

        return grpc.stream_stream_rpc_method_handler(refuse)

    def _guarding(self, handler: _Handler, rule: Rule, authorization: str | None) -> _Handler:
        streams = handler.request_streaming, handler.response_streaming
        behaviour: Any = (
            handler.unary_unary
            or handler.unary_stream
            or handler.stream_unary
            or handler.stream_stream
        )

        async def guarded(request: Any, context: _Context) -> Any:
            try:
                # Again, since a request may be held back until after its token is revoked.
                _caller.set(caller := self._door.admit(authorization))
                caller.require_any(rule.roles)
                rule.require_scope(caller, request)
                if not any(streams):
                    return await behaviour(request, context)
                return await self._stream(behaviour(request, context), context, authorization)
            except Denied as denied:
                await self._deny(denied, context)

        make = _HANDLER_MAKERS[streams]
        return make(guarded, handler.request_deserializer, handler.response_serializer)

    async def _stream(self, answering: Any, context: _Context, authorization: str | None) -> Any:
        """Answer for as long as the token allows all that it did at the start."""
        try:
            async with asyncio.timeout(None) as timer:
                self._streams[timer] = authorization, current_caller()
                if not isinstance(answering, AsyncIterator):
                    return await answering
                async for response in answering:
                    await context.write(response)
        except TimeoutError:
            if not timer.expired():
                raise
            self._door.admit(authorization)
            await context.abort(StatusCode.UNAVAILABLE, "the token now allows less: call again")
        finally:
            del self._streams[timer]

    def _still_holds(self, authorization: str | None, caller: Caller) -> bool:
        try:
            return self._door.admit(authorization).includes(caller)
        except Unauthenticated:
            return False

    async def _deny(self, denied: Denied, context: _Context) -> None:
        self._door.note(denied, context.peer())
        known = isinstance(denied, Forbidden)
        code = StatusCode.PERMISSION_DENIED if known else StatusCode.UNAUTHENTICATED
        await context.abort(code, str(denied))
