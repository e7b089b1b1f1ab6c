"""Redis as the plant uses it: Lua scripts in, `OSError` out, and no retry that nobody asked for."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from itertools import chain, islice
from typing import Any, Literal, TypeAlias

import redis
import redis.asyncio

from linewarden.gateway.batches import Batches

Command: TypeAlias = tuple[object, ...]

# Callers bound each wait by their own deadlines. This only frees what a frozen server would hold.
_PATIENCE_S = 10
_SHARING_S = 0.01  # the longest that a call waits for the round trip before its own
_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "max_connections": 2**14,
    "driver_info": None,  # or each new connection would spend a round trip on introductions
}


class Connection:
    """One of the two servers, for asyncio. A reply has whatever shape its command gives."""

    def __init__(self, server: Literal["queue", "ledger"], url: str) -> None:
        self._server = server
        # With a socket timeout redis-py sends through `asyncio.wait_for`, which in Python 3.11 can
        # swallow a cancellation, and with it a part's deadline.
        self._redis: Any = redis.asyncio.Redis.from_url(url, socket_timeout=None, **_OPTIONS)
        self._sharing = Batches[Sequence[Command], list[Any]](self._call_each, _SHARING_S)

    async def call(self, *command: object) -> Any:
        with failing_as_os_error(self._server):
            async with asyncio.timeout(_PATIENCE_S):
                return await self._redis.execute_command(*command)

    async def run(self, name: str, *arguments: object) -> Any:
        """A script of this server's."""
        return await self.call(*script(f"{self._server}/{name}"), *arguments)

    async def call_all(self, commands: Iterable[Command]) -> list[Any]:
        """In one round trip."""
        return self._checked(await self._exchange(commands))

    async def call_shared(self, *commands: Command) -> Any:
        """The last one's reply, by a round trip that other parts share. None of them may block."""
        return self._checked(await self._sharing.submit(commands))[-1]

    async def close(self) -> None:
        await self._redis.aclose()

    async def _call_each(self, calls: list[Sequence[Command]]) -> list[list[Any]]:
        replies = iter(await self._exchange(chain.from_iterable(calls)))
        return [list(islice(replies, len(commands))) for commands in calls]

    async def _exchange(self, commands: Iterable[Command]) -> list[Any]:
        """A command that the server refuses has the error as its reply."""
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        with failing_as_os_error(self._server):
            async with asyncio.timeout(_PATIENCE_S):
                return list(await pipeline.execute(raise_on_error=False))

    def _checked(self, replies: list[Any]) -> list[Any]:
        for reply in replies:
            if isinstance(reply, redis.RedisError):
                raise OSError(f"the {self._server}: {reply}") from reply
        return replies


class BlockingConnection:
    """To the queue, for one thread. Replies are Redis's own, and it connects when it must."""

    def __init__(self, url: str) -> None:
        pool: Any = redis.ConnectionPool.from_url(url, socket_timeout=_PATIENCE_S, **_OPTIONS)
        self._link = pool.make_connection()  # bare: a client would double the cost of each call

    def call_all(self, commands: Sequence[Command]) -> list[Any]:
        """In one round trip."""
        try:
            with failing_as_os_error("queue"):
                self._link.send_packed_command([b"".join(self._link.pack_commands(commands))])
                return [self._link.read_response() for _ in commands]
        except OSError:
            self.close()  # or the replies that are left would be taken for the next call's
            raise

    def close(self) -> None:
        self._link.disconnect()


@contextmanager
def failing_as_os_error(server: str) -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise OSError(f"the {server}: {error}") from error
    except TimeoutError as error:
        raise TimeoutError(f"the {server} does not answer") from error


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
