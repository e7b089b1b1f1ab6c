"""Calls that come while one batch is under way share the next: its thread, round trip or flush."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batches(Generic[Item, Result]):
    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Result]]],
        patience_s: float | None = None,
    ) -> None:
        """`run` gives a result for each item, in order. What it raises, every caller gets.

        With `patience_s`, the next batch begins after that long at the latest, and a batch is
        cancelled once all its callers are. Without, each runs to its end before the next begins.
        """
        self._run, self._patience_s = run, patience_s
        self._waiting: dict[asyncio.Future[Result], Item] = {}
        self._runner: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Result:
        """If this is cancelled before its batch begins, the item is left out."""
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting[done] = item
        if self._runner is None or self._runner.done():
            self._runner = asyncio.create_task(self._run_all())
        try:
            return await done
        finally:
            self._waiting.pop(done, None)

    async def _run_all(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            if self._patience_s is None:
                await self._serve(batch)
            else:
                await asyncio.wait([self._start(batch)], timeout=self._patience_s)

    def _start(self, batch: dict[asyncio.Future[Result], Item]) -> asyncio.Task[None]:
        serving = asyncio.create_task(self._serve(batch))
        asyncio.gather(*batch, return_exceptions=True).add_done_callback(lambda _: serving.cancel())
        return serving

    async def _serve(self, batch: dict[asyncio.Future[Result], Item]) -> None:
        try:
            results = await self._run(list(batch.values()))
        except Exception as error:
            for done in batch:
                if not done.cancelled():
                    done.set_exception(error)
        else:
            for done, result in zip(batch, results, strict=True):
                if not done.cancelled():
                    done.set_result(result)
