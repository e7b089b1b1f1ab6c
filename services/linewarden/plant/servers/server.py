"""What a supervisor needs to know of a server."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

HOST = "127.0.0.1"
PROBE_SECONDS = 2


@dataclass(frozen=True)
class Server:
    """Start it in a process group of its own, as often as needed, and signal the whole group."""

    name: str
    argv: tuple[str, ...]  # holds no secret
    environment: Mapping[str, str] = field(repr=False)  # all of it: inherit nothing
    folder: Path  # its working directory, which only this user may enter
    url: str = field(repr=False)  # as `Settings` takes it
    ready: Callable[[], bool]  # answers within `PROBE_SECONDS`, and never raises
    sweep: Callable[[], None] = lambda: None  # once it has ended: removes what a kill leaves


def private_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder.absolute()
