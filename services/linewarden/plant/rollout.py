"""The plant's rollout, as one document in the ledger."""

from collections.abc import Callable

from linewarden.gateway.recipes.rollout import Rollout
from linewarden.plant.connection import Connection


class RolloutStore:
    """The `Rollouts` that any number of processes share."""

    def __init__(self, ledger_url: str) -> None:
        self._redis = Connection("ledger", ledger_url)
        self._last = b"", Rollout()

    async def read(self) -> Rollout:
        return (await self._read())[1]

    async def change(self, change: Callable[[Rollout], Rollout]) -> Rollout:
        while True:
            text, rollout = await self._read()
            changed = change(rollout).next()
            if await self._redis.run("swap", text, changed.model_dump_json()):
                return changed

    async def close(self) -> None:
        await self._redis.close()

    async def _read(self) -> tuple[bytes, Rollout]:
        text = await self._redis.call("GET", "recipes") or b""
        if text != self._last[0]:
            self._last = text, Rollout.model_validate_json(text or "{}")
        return self._last
