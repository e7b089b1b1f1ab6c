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
from linewarden.contract.limits import MAX_STREAM_ANSWERS
from linewarden.contract.v1.inspection_pb2 import InspectViewsRequest as View
from linewarden.contract.v1.inspection_pb2 import InspectViewsResponse as Answer

_Heard: TypeAlias = Answer | BaseException | None  # None: every leg has ended
_Name: TypeAlias = tuple[str, str, int]

_CROWDED_S = 0.02  # between looks at whether the caller has caught up


@dataclass(eq=False)
class _Leg:
    end: float  # on the monotonic clock
    call: Any = None
    reader: object = None
    cancelled: bool = False
    awaited: set[_Name] = field(default_factory=set)
    told: dict[_Name, int] = field(default_factory=dict)  # outcomes that another leg brought first

    def cancel(self) -> None:
        self.cancelled = True
        if self.call is not None:
            self.call.cancel()


class _Legs:
    """Those that are open, oldest first, and what is heard on them."""

    def __init__(
        self, seconds: float, heard: queue.SimpleQueue[_Heard] | asyncio.Queue[_Heard]
    ) -> None:
        self._seconds, self._heard = seconds, heard
        self._open: list[_Leg] = []
        self._error: BaseException | None = None
        self._cancelled = False
        self._lock = threading.Lock()  # not for `cancel`, which the garbage collector may call

    def begin(self, call: Callable[[_Leg], Any]) -> _Leg:
        with self._lock:
            self._open.append(leg := _Leg(time.monotonic() + self._seconds))
        try:
            leg.call = call(leg)
        except Exception as error:  # the channel was closed
            self.end(leg, error)
            raise
        if self._cancelled or self._error:
            leg.cancel()
        return leg

    def sending(self, leg: _Leg, view: View) -> View:
        leg.awaited.add((view.line or DEFAULT_LINE, view.part_id, view.attempt))
        return view

    def answered(self, leg: _Leg, answer: Answer) -> None:
        """A part with views on two legs is answered on both, and the caller hears it once."""
        refused, outcome = answer.HasField("refusal"), answer.verdict.outcome
        about = answer.refusal if refused else answer.verdict
        name = about.line, about.part_id, about.attempt
        with self._lock:
            leg.awaited.discard(name)
            if leg.told.pop(name, None) == outcome:
                return
            for other in () if refused else self._open:
                if name in other.awaited:
                    other.told[name] = outcome
            self._heard.put_nowait(answer)

    def must_wait(self, leg: _Leg) -> bool:
        """Answers that are left unread make the server stop reading, and so hold back the views."""
        return self._heard.qsize() >= MAX_STREAM_ANSWERS and not leg.cancelled

    def end(self, leg: _Leg, error: BaseException | None = None) -> None:
        """An error ends the stream, once the earlier legs have given the answers that they owe."""
        with self._lock:
            place = self._open.index(leg)
            del self._open[place]
            later = self._open[place:] if error else []
            self._error = self._error or error
            if not self._open:
                self._heard.put_nowait(self._error)
        for each in later:
            each.cancel()

    def cancel(self) -> None:
        self._cancelled = True
        for leg in self._open.copy():
            leg.cancel()


class Relay(Iterator[Answer]):
    """The answers. To `cancel` it, or to let go of it, ends the stream."""

    def __init__(self, call: Callable[..., Any], views: Iterator[View], seconds: float) -> None:
        heard = self._heard = queue.SimpleQueue[_Heard]()
        legs, self._ended = _Legs(seconds, heard), False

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
                    while legs.must_wait(leg):
                        time.sleep(_CROWDED_S)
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
    legs = _Legs(seconds, heard)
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
                while legs.must_wait(leg):
                    await asyncio.sleep(_CROWDED_S)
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
