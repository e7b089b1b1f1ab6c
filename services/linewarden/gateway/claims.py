"""What a server must have to itself: an address on loopback, a folder, and recipes' names."""

import fcntl
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from linewarden.access.addresses import is_loopback, parse_listen
from linewarden.archive.store import make_folder
from linewarden.contract.errors import InputError
from linewarden.recipe.load import Recipe


def parse_loopback(listen: str) -> tuple[str, int]:
    """For a server that can check no token."""
    host, port = parse_listen(listen)
    if not is_loopback(host):
        raise InputError(
            f"will not listen on {listen}: there is no authentication, so only loopback is "
            "allowed (127.0.0.1, [::1] or localhost)"
        )
    return host, port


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


def is_free(host: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port), family=family).close()
    except (OSError, OverflowError):
        return False
    return True
