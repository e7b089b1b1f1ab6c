"""Redis as the plant uses it: Lua scripts in, `OSError` out, and no retry that nobody asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import redis
import redis.asyncio

# Callers bound each wait by their own deadlines. These only free what a frozen server would hold.
_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_connect_timeout": 2,
    "socket_timeout": 10,
    "max_connections": 2**14,
    "driver_info": None,  # or each new connection would spend a round trip on introductions
}


def connect(url: str) -> Any:
    """A client for asyncio. It is untyped, since replies have whatever shape a script gives."""
    return redis.asyncio.Redis.from_url(url, **_OPTIONS)


def connect_blocking(url: str) -> Any:
    return redis.Redis.from_url(url, **_OPTIONS)


@contextmanager
def failing_as_os_error(server: str) -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise OSError(f"the {server}: {error}") from error


@cache
def script(name: str) -> tuple[str, bytes, int]:
    """The start of a command that runs a file of lua/. Its arguments follow.

    The source goes with each call, which costs microseconds and leaves a restarted server nothing
    to be taught. A folder's common.lua goes after the first line, which holds the script's flags.
    """
    folder, _, file = name.partition("/")
    scripts = files(__package__) / "lua" / folder
    flags, body = (scripts / f"{file}.lua").read_text().split("\n", 1)
    lines = f"{flags}\n{(scripts / 'common.lua').read_text()}{body}".splitlines()
    code = (line.strip() for line in lines)
    return "EVAL", "\n".join(line for line in code if line and line[:2] != "--").encode(), 0
