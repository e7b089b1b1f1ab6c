"""What is failing in a service's background right now. A service is one event loop."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

_MAX_CHARACTERS = 400


@dataclass
class Troubles:
    fatal: bool = False  # only a restart will help
    _errors: dict[str, str] = field(default_factory=dict)

    def begin(self, what: str, error: object) -> None:
        text = f"{what}: {error}"[:_MAX_CHARACTERS]
        self._errors[what] = text.encode(errors="backslashreplace").decode()  # as of a file's name

    def end(self, what: str) -> None:
        self._errors.pop(what, None)

    def now(self) -> list[str]:
        return list(self._errors.values())


_of_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, Troubles] = WeakKeyDictionary()


def troubles() -> Troubles:
    """Those of the running loop."""
    loop = asyncio.get_running_loop()
    return _of_loop.get(loop) or _of_loop.setdefault(loop, Troubles())
