"""Background work that outlasts failures of the ledger and of storage."""

import asyncio
from abc import ABC, abstractmethod
from contextlib import suppress

from linewarden.observe.troubles import Outage

_RETRY_S = 1.0


class Chore(ABC):
    """It works through a backlog, and can be stopped between two steps."""

    def __init__(self, trouble: str, recovery: str, idle_s: float) -> None:
        self._outage, self._idle_s = Outage(trouble, recovery), idle_s
        self._stopped = asyncio.Event()

    @property
    def failing(self) -> bool:
        return self._outage.on

    @abstractmethod
    async def step(self) -> bool:
        """Do a little, and say whether more may wait. Failure raises `OSError`."""

    async def run(self) -> None:
        """Keep at it until stopped or cancelled."""
        while not self._stopped.is_set():
            await self.drain()
            with suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S if self.failing else self._idle_s):
                    await self._stopped.wait()

    async def drain(self) -> None:
        """Step until nothing waits or something fails."""
        more = True
        while more and not self._stopped.is_set():
            try:
                more = await self.step()
            except OSError as error:
                self._outage.failed(error)
                return
            self._outage.worked()

    def stop(self) -> None:
        """Let `run` return after the step that is under way."""
        self._stopped.set()
