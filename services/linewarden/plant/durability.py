"""Whether a Redis is fit to be the ledger: it flushes each write, and evicts nothing."""

import secrets
from typing import Any

from redis import ResponseError

from linewarden.contract.errors import InputError
from linewarden.plant.connection import Connection

_DURABLE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
_PROBES = 8


async def require_durable(redis: Connection, *, vouched: bool) -> None:
    """A managed service may hide its settings. Then it must show them, or be `vouched` for."""
    config = await _ask(redis, "CONFIG GET", *_DURABLE) or {}
    if "appendfsync" not in config and not vouched:
        config |= await _probe_flushing(redis)
    memory = {} if "maxmemory-policy" in config else await _ask(redis, "INFO", "memory") or {}
    if policy := memory.get("maxmemory_policy"):
        config["maxmemory-policy"] = policy

    if wrong := [f"{key} {to}" for key, to in _DURABLE.items() if config.get(key, to) != to]:
        raise InputError(f"the ledger's Redis could lose verdicts: set {', '.join(wrong)}")
    if not vouched and _DURABLE.keys() - config.keys():
        raise InputError(
            "the ledger's Redis does not show that it flushes each write and evicts nothing. Set "
            f"{', '.join(map(' '.join, _DURABLE.items()))}, and allow either CONFIG GET, or INFO "
            "and WAITAOF (Redis 7.2). If the service is as durable by other means, say so with "
            "LINEWARDEN_LEDGER_VOUCHED=true"
        )


async def _probe_flushing(redis: Connection) -> dict[str, str]:
    """A Redis that flushes once a second does not have write after write on disk as it answers."""
    name = f"probe-{secrets.token_hex(8)}"
    for _ in range(_PROBES):
        await redis.run("lease", name, name, 1000)
        if not (flushed := await _ask(redis, "WAITAOF", 1, 0, 1)):
            return {}
        if not flushed[0]:
            return {"appendfsync": "later"}
    return {"appendonly": "yes", "appendfsync": "always"}


async def _ask(redis: Connection, *command: object) -> Any:
    """None if the server will not say."""
    try:
        return await redis.call(*command)
    except OSError as error:
        if isinstance(error.__cause__, ResponseError):
            return None
        raise
