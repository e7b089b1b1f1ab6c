"""What is failing in a service's background right now. A service is one event loop."""

import asyncio
import logging
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

log = logging.getLogger(__name__)

_MAX_CHARACTERS = 400


@dataclass
class Troubles:
    outages: dict[str, str] = field(default_factory=dict)  # each one's latest error
    fatal: bool = False  # only a restart will help

    def now(self) -> list[str]:
        texts = (f"{what}: {error}"[:_MAX_CHARACTERS] for what, error in self.outages.items())
        return [text.encode(errors="backslashreplace").decode() for text in texts]  # as of a path


_of_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, Troubles] = WeakKeyDictionary()


def troubles() -> Troubles:
    """Those of the running loop."""
    loop = asyncio.get_running_loop()
    return _of_loop.get(loop) or _of_loop.setdefault(loop, Troubles())


@dataclass
class Outage:
    """Logged once as it starts and once as it ends. Meanwhile it shows in the service's status."""

    trouble: str
    recovery: str
    on: bool = False

    def failed(self, error: OSError) -> None:
        if not self.on:
            log.error("%s: %s", self.trouble, error)
        troubles().outages[self.trouble] = str(error)
        self.on = True

    def worked(self) -> None:
        if self.on:
            log.warning("%s", self.recovery)
            troubles().outages.pop(self.trouble, None)
        self.on = False
