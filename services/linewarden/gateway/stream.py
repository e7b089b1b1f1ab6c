"""One stream of views: requests are read while answers are written, in any order."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

from google.protobuf.message import DecodeError
from grpc import StatusCode

from linewarden.contract.address import DEFAULT_LINE
from linewarden.contract.limits import MAX_LINE_BYTES, MAX_PART_ID_BYTES, MAX_STREAM_ANSWERS
from linewarden.contract.v1.inspection_pb2 import InspectViewsRequest, InspectViewsResponse, Refusal
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.gateway.ledger import Name
from linewarden.gateway.requests import Refused


async def answer_views(
    requests: AsyncIterator[InspectViewsRequest],
    deliver: Callable[[InspectViewsRequest], asyncio.Task[Verdict]],
    write: Callable[[InspectViewsResponse], Awaitable[None]],
) -> None:
    """Return once the caller has closed its side, and every part on the stream is answered."""
    awaited: set[asyncio.Task[Verdict]] = set()
    ready: asyncio.Queue[InspectViewsResponse | None] = asyncio.Queue()  # None: reading has ended
    room = asyncio.Semaphore(MAX_STREAM_ANSWERS)

    def on_answer(name: Name, answer: asyncio.Task[Verdict]) -> None:
        awaited.remove(answer)
        try:
            ready.put_nowait(InspectViewsResponse(verdict=answer.result()))
        except Refused as refused:
            ready.put_nowait(_refusal(name, refused))

    def take(request: InspectViewsRequest) -> None:
        line, part_id = request.line[:MAX_LINE_BYTES], request.part_id[:MAX_PART_ID_BYTES]
        name = Name(line or DEFAULT_LINE, part_id, request.attempt)
        try:
            answer = deliver(request)
        except Refused as refused:
            ready.put_nowait(_refusal(name, refused))
            return
        if answer in awaited:
            room.release()  # this view shares the answer of an earlier one
        else:
            awaited.add(answer)
            answer.add_done_callback(partial(on_answer, name))

    async def read() -> None:
        try:
            async for request in requests:
                take(request)
                await room.acquire()
        except DecodeError as error:
            reason = "a message is not an InspectViewsRequest, and none after it was read"
            raise Refused(StatusCode.INVALID_ARGUMENT, reason) from error

    reader = asyncio.create_task(read())
    reader.add_done_callback(lambda _: ready.put_nowait(None))
    try:
        while not reader.done() or awaited or not ready.empty():
            if response := await ready.get():
                await write(response)
                room.release()
        await reader
    finally:
        reader.cancel()


def _refusal(name: Name, refused: Refused) -> InspectViewsResponse:
    refusal = Refusal(**name._asdict(), code=refused.code.value[0], reason=str(refused))
    return InspectViewsResponse(refusal=refusal)
