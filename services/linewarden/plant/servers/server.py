"""What a supervisor needs to know of a server."""

import ssl
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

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


def answers_ok(url: str) -> bool:
    """A probe of a server on this machine, whose certificate need not name its address.

    For a URL with no path, a handshake is enough.
    """
    parts = urlsplit(url)
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    kind = (
        partial(HTTPSConnection, context=unverified) if parts.scheme == "https" else HTTPConnection
    )
    try:
        with closing(kind(parts.netloc, timeout=PROBE_SECONDS)) as connection:
            if not parts.path:
                connection.connect()
                return True
            connection.request("GET", parts.path)
            return connection.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False


def private_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder.absolute()
