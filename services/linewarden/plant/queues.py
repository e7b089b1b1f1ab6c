"""A plant's queues. Each line lives on one, and every replica serves them all."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Iterator
from functools import lru_cache
from typing import TypeVar

from linewarden.plant.load import Load
from linewarden.plant.queue import Queue
from linewarden.plant.settings import Settings

T = TypeVar("T")

_PATIENCE_S = 2.0  # so that a frozen queue does not hide what the others say


class Queues:
    def __init__(self, settings: Settings) -> None:
        self._queues = [Queue(url) for url in settings.queue_urls]
        self._pinned = settings.queue_lines

    def __iter__(self) -> Iterator[Queue]:
        return iter(self._queues)

    def of(self, line: str) -> Queue:
        return self._queues[self._pinned.get(line, drawn_queue(line, len(self._queues)))]

    async def ask(self, question: Callable[[Queue], Awaitable[T]]) -> list[T | OSError]:
        """Each queue's answer, or why it gave none."""

        async def answer(queue: Queue) -> T | OSError:
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    return await question(queue)
            except TimeoutError:
                return TimeoutError("the queue does not answer")
            except OSError as error:
                return error

        return await asyncio.gather(*map(answer, self))

    async def answers(self, question: Callable[[Queue], Awaitable[T]]) -> list[T]:
        """Of the queues that are well. It raises `OSError` if none is."""
        replies = await self.ask(question)
        faults = [reply for reply in replies if isinstance(reply, OSError)]
        if len(faults) == len(replies):
            raise faults[0]
        return [reply for reply in replies if not isinstance(reply, OSError)]

    async def load(self, stage: str, busy: float) -> Load:
        backlogs = await self.answers(lambda queue: queue.run("backlog", stage))
        waiting, overdue, _ = zip(*backlogs, strict=True)
        return Load(busy, sum(waiting), max(overdue) / 1000)

    async def close(self) -> None:
        await asyncio.gather(*(queue.close() for queue in self))


@lru_cache(4096)
def drawn_queue(line: str, count: int) -> int:
    """Rendezvous hashing: a queue added at the end takes its share, and no other line moves."""
    return max(range(count), key=lambda n: hashlib.sha256(f"{n} {line}".encode()).digest())
