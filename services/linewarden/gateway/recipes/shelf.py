"""The versions that one replica has loaded, kept in step with the rollout."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from linewarden.contract.errors import InputError
from linewarden.gateway.recipes.depot import Depot
from linewarden.gateway.recipes.rollout import Rollout, Rollouts
from linewarden.recipe.load import Recipe
from linewarden.recipe.schema import Strict

log = logging.getLogger(__name__)
T = TypeVar("T")

FOLLOW_EVERY_S = 0.2
_RETRY_FAULT_S = 60.0


class Holding(Strict):
    """What a replica tells whoever waits for a change to take hold."""

    role: str
    where: str
    revision: int  # of the rollout that it follows
    held: tuple[str, ...]  # versions
    faults: dict[str, str]  # by version
    tried: dict[str, str] | None = None  # if it runs candidates: each one's fault, or ""


class Shelf(Generic[T]):
    """`prepare` raises `InputError` for a version that this replica cannot run. `keep_only` is
    told what remains when a version goes. Both may block, and they never run at the same time.
    """

    def __init__(
        self,
        store: Rollouts,
        depot: Depot,
        prepare: Callable[[Recipe], T],
        keep_only: Callable[[list[T]], None],
    ) -> None:
        self._store, self._depot = store, depot
        self._prepare, self._keep_only = prepare, keep_only
        self.rollout = Rollout()  # the latest whose active versions have all been tried
        self.held: dict[str, T] = {}  # by version
        self.faults: dict[str, str] = {}
        self._retry_at = 0.0

    def served(self, line: str) -> dict[str, T]:
        """What a line runs by name, and under "" the one for requests that name none."""
        served = self.rollout.served(line).items()
        return {name: self.held[version] for name, version in served if version in self.held}

    def holding(self, role: str, where: str, tried: dict[str, str] | None = None) -> Holding:
        return Holding(
            role=role,
            where=where,
            revision=self.rollout.revision,
            held=tuple(self.held),
            faults=self.faults,
            tried=tried,
        )

    async def catch_up(self) -> None:
        """Load what is active. It raises `OSError` while something is out of reach."""
        rollout = await self._store.read()
        for version in rollout.active():
            await self._load(version)
        self.rollout, wanted = rollout, rollout.wanted()  # only now may what ran be let go
        if self.held.keys() - wanted:
            self.held = {version: self.held[version] for version in wanted if version in self.held}
            await asyncio.to_thread(self._keep_only, list(self.held.values()))
        self.faults = {
            version: self.faults[version] for version in wanted if version in self.faults
        }

    async def follow(self) -> None:
        """Load what is on standby too."""
        await self.catch_up()
        for version in self.rollout.standby:
            await self._load(version)

    async def _load(self, version: str) -> None:
        if version in self.held or (version in self.faults and time.monotonic() < self._retry_at):
            return
        try:
            loaded = await asyncio.to_thread(lambda: self._prepare(self._depot.fetch(version)))
        except OSError:
            raise
        except Exception as error:  # one bad version must not take the others down
            known = isinstance(error, InputError)
            log.error("version %s cannot be run: %s", version, error, exc_info=not known)
            self.faults[version] = str(error) or type(error).__name__
            self._retry_at = time.monotonic() + _RETRY_FAULT_S
        else:
            self.held[version] = loaded
            self.faults.pop(version, None)
