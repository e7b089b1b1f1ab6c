"""Work in a server's background, which outlasts whatever it depends on being down."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from linewarden.observe.troubles import Outage, troubles

log = logging.getLogger(__name__)
T = TypeVar("T")

_FINISH_S = 10.0  # for each chore at shutdown. What is left is done after the next start.
_RETRY_S = 0.1


@asynccontextmanager
async def chores(*work: Coroutine[Any, Any, None]) -> AsyncIterator[Callable[[], None]]:
    """Runs each until the end. Yields a check, which raises `RuntimeError` if one has died."""
    tasks = [asyncio.create_task(chore) for chore in work]
    for task in tasks:
        task.add_done_callback(_report_crash)

    def check() -> None:
        if any(task.done() for task in tasks):
            raise RuntimeError("a background task has died")

    try:
        yield check
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def persist(step: Callable[[], Awaitable[T]], doing: str) -> T:
    """Try for as long as it raises `OSError`."""
    outage = Outage(f"{doing} fails", f"{doing} works again")
    while True:
        try:
            result = await step()
        except OSError as error:
            outage.failed(error)
            await asyncio.sleep(_RETRY_S)
        else:
            outage.worked()
            return result


async def repeat(step: Callable[[], Awaitable[object]], pause_s: float, doing: str) -> None:
    while True:
        await persist(step, doing)
        await asyncio.sleep(pause_s)


async def finish(chore: Callable[[], Awaitable[None]], doing: str) -> None:
    try:
        await asyncio.wait_for(chore(), _FINISH_S)
    except TimeoutError:
        log.warning("stopped before %s was done: the next start takes it up", doing)


def _report_crash(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and task.exception():
        troubles().fatal = True
        log.critical("a background task has died: restart the server", exc_info=task.exception())
