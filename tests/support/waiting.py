"""Waiting for what another thread, task or process will bring about."""

import asyncio
import time
from contextlib import suppress

_LONGEST_S = 120


def eventually(condition, seconds=_LONGEST_S, pause=0.2):
    """The condition's first true value. It is asked often at first, and then every `pause`."""
    start = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "the condition never held"
        time.sleep(min(pause, 0.02 + waited / 20))
    return value


async def until(condition, *arguments):
    """The same on an event loop. The condition may be a coroutine, and an OSError is "not yet"."""
    async with asyncio.timeout(_LONGEST_S):
        while True:
            with suppress(OSError):
                result = condition(*arguments)
                if value := await result if asyncio.iscoroutine(result) else result:
                    return value
            await asyncio.sleep(0.02)
