"""Background work that outlasts failures of the ledger and of storage."""

import asyncio
import logging
from abc import ABC, abstractmethod
from contextlib import suppress

log = logging.getLogger(__name__)

_RETRY_S = 1.0


class Chore(ABC):
    def __init__(self, trouble: str, recovery: str, idle_s: float) -> None:
        """Each outage is logged once, in the words of `trouble`, and its end in `recovery`'s."""
        self._trouble, self._recovery, self._idle_s = trouble, recovery, idle_s
        self.failing = False
        self._stopped = asyncio.Event()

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
                if not self.failing:
                    log.error("%s: %s", self._trouble, error)
                self.failing = True
                return
            if self.failing:
                log.warning(self._recovery)
            self.failing = False

    def stop(self) -> None:
        """Let `run` return after the step that is under way."""
        self._stopped.set()
