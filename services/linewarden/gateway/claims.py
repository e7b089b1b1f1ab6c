"""What a server must have to itself: an address on loopback, a folder, and recipes' names."""

import fcntl
import ipaddress
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from linewarden.archive.store import make_folder
from linewarden.contract.errors import InputError
from linewarden.recipe.load import Recipe


def parse_loopback(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) <= 5 and int(port) < 2**16 and host):
        raise InputError(f"{listen!r} is not an address to listen on, such as 127.0.0.1:50051")
    try:
        ip = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        ip = None
    if ip is None or not ip.is_loopback:
        raise InputError(
            f"will not listen on {listen}: there is no authentication, so only loopback is "
            "allowed (127.0.0.1, [::1] or localhost)"
        )
    return f"[{ip}]" if ip.version == 6 else str(ip), int(port)


@contextmanager
def sole_use_of(folder: Path) -> Iterator[None]:
    """The lock goes with the process, however it ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder: choose another --data")
    make_folder(folder)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"another server is using {folder}: stop it, or choose another --data"
            ) from error
        yield


def by_name(recipes: Sequence[Recipe]) -> dict[str, Recipe]:
    named: dict[str, Recipe] = {}
    for recipe in recipes:
        if other := named.get(recipe.spec.name):
            raise InputError(
                f"{other.folder} and {recipe.folder} are both named {recipe.spec.name}: "
                "change `name` in one recipe.yaml"
            )
        named[recipe.spec.name] = recipe
    return named
