"""A client's endless stream of views, carried by one gRPC stream after another.

A stream stays with the gateway that it began on. So once a leg has had its time, the next view
opens a new one, wherever the channel now sends it. The old leg is closed for sending and read to
its end. Nothing is cut and nothing is sent twice, so no part is lost.
"""

import asyncio
import queue
import threading
import time
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from linewarden.contract.address import DEFAULT_LINE
from linewarden.contract.v1.inspection_pb2 import InspectViewsRequest as View
from linewarden.contract.v1.inspection_pb2 import InspectViewsResponse as Answer

_Heard: TypeAlias = Answer | BaseException | None  # None: every leg has ended


@dataclass(eq=False)
class _Leg:
    end: float  # on the monotonic clock
    call: Any = None
    reader: object = None
    taken_over: set[tuple[str, str, int]] = field(default_factory=set)  # parts on later legs too


class _Legs:
    """Those that are open, oldest first, and what is heard on them."""

    def __init__(self, seconds: float, hear: Callable[[_Heard], None]) -> None:
        self._seconds, self._hear = seconds, hear
        self._open: list[_Leg] = []
        self._cancelled = False

    def begin(self, call: Callable[[_Leg], Any]) -> _Leg:
        self._open.append(leg := _Leg(time.monotonic() + self._seconds))
        try:
            leg.call = call(leg)
        except Exception as error:  # the channel was closed
            self.end(leg, error)
            raise
        if self._cancelled:
            leg.call.cancel()
        return leg

    def sending(self, leg: _Leg, view: View) -> View:
        for other in self._open.copy():
            if other is leg:
                break
            other.taken_over.add((view.line or DEFAULT_LINE, view.part_id, view.attempt))
        return view

    def answered(self, leg: _Leg, answer: Answer) -> None:
        """A part with views on two legs is answered on both, and the caller hears it once."""
        verdict = answer.verdict
        if (verdict.line, verdict.part_id, verdict.attempt) not in leg.taken_over:
            self._hear(answer)

    def end(self, leg: _Leg, error: BaseException | None = None) -> None:
        if error:
            self._hear(error)
            self.cancel()
        self._open.remove(leg)
        if not self._open:
            self._hear(None)

    def cancel(self) -> None:
        self._cancelled = True
        for leg in self._open.copy():
            if leg.call is not None:
                leg.call.cancel()


class Relay(Iterator[Answer]):
    """The answers. To `cancel` it, or to let go of it, ends the stream."""

    def __init__(self, call: Callable[..., Any], views: Iterator[View], seconds: float) -> None:
        heard = self._heard = queue.SimpleQueue[_Heard]()
        legs, self._ended = _Legs(seconds, heard.put), False

        def begin(*first: View) -> None:
            leg = legs.begin(lambda leg: call(send(leg, first)))
            threading.Thread(target=read, args=(leg,), daemon=True).start()

        def send(leg: _Leg, first: Iterable[View]) -> Iterator[View]:
            yield from (legs.sending(leg, view) for view in first)
            for view in views:
                if time.monotonic() > leg.end:
                    begin(view)
                    return
                yield legs.sending(leg, view)

        def read(leg: _Leg) -> None:
            try:
                for answer in leg.call:
                    legs.answered(leg, answer)
            except Exception as error:
                legs.end(leg, error)
            else:
                legs.end(leg)

        self.cancel = weakref.finalize(self, legs.cancel)
        begin()

    def __next__(self) -> Answer:
        heard = None if self._ended else self._heard.get()
        if isinstance(heard, Answer):
            return heard
        self._ended = True
        raise StopIteration if heard is None else heard


def relay_async(
    call: Callable[..., Any], source: Iterable[View] | AsyncIterable[View], seconds: float
) -> AsyncIterator[Answer]:
    """`Relay` for asyncio."""
    heard = asyncio.Queue[_Heard]()
    legs = _Legs(seconds, heard.put_nowait)
    views = aiter(source) if isinstance(source, AsyncIterable) else _as_async(source)

    def begin(*first: View) -> None:
        leg = legs.begin(lambda leg: call(send(leg, first)))
        leg.reader = asyncio.create_task(read(leg))

    async def send(leg: _Leg, first: Iterable[View]) -> AsyncIterator[View]:
        for view in first:
            yield legs.sending(leg, view)
        async for view in views:
            if time.monotonic() > leg.end:
                begin(view)
                return
            yield legs.sending(leg, view)

    async def read(leg: _Leg) -> None:
        try:
            async for answer in leg.call:
                legs.answered(leg, answer)
        except (Exception, asyncio.CancelledError) as error:  # as which gRPC reports a cancel
            legs.end(leg, error)
        else:
            legs.end(leg)

    async def answers() -> AsyncIterator[Answer]:
        try:
            while (answer := await heard.get()) is not None:
                if isinstance(answer, BaseException):
                    raise answer
                yield answer
        finally:
            legs.cancel()

    begin()
    return answers()


async def _as_async(views: Iterable[View]) -> AsyncIterator[View]:
    for view in views:
        yield view
