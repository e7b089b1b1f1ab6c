"""Changing what runs: every replica is made ready, the change is made, and all have followed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field

from grpc import StatusCode

from linewarden.access.callers import PLANT
from linewarden.contract.limits import MAX_LINE_BYTES
from linewarden.gateway.recipes.depot import Depot
from linewarden.gateway.recipes.history import Author, Change, file_changes, latest_changes
from linewarden.gateway.recipes.rollout import Rollout, Rollouts
from linewarden.gateway.recipes.shelf import Holding
from linewarden.gateway.requests import Refused
from linewarden.recipe.load import Recipe

MAX_CANDIDATES = 4  # versions at once. Each is a process, wherever views are examined.

_PATIENCE_S = 600.0  # building a TensorRT engine takes minutes
_POLL_S = 0.05
_FILING_S = 2.0


@dataclass(frozen=True)
class Changeovers:
    """A call raises `Refused`, `InputError` for bad files, or `OSError` during an outage."""

    rollouts: Rollouts
    depot: Depot
    holdings: Callable[[], Awaitable[Sequence[Holding]]]  # of every replica that lives
    roles: Set[str] = frozenset()  # without which no part is judged
    _filing: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    async def push(self, files: Mapping[str, bytes]) -> Recipe:
        recipe = await asyncio.to_thread(self.depot.push, files)
        await self.rollouts.change(lambda r: r.with_pushed(recipe.version, recipe.spec.name))
        return recipe

    async def prepare(self, version: str) -> None:
        _name_of(version, await self.rollouts.read())
        revision = (await self.rollouts.change(lambda r: r.with_standby([version]))).revision

        async def awaited(holdings: Sequence[Holding]) -> str | None:
            for each in holdings:
                if each.revision >= revision and (fault := each.faults.get(version)):
                    raise _cannot_run(each, fault)
            reason = self.not_ready(version, holdings)
            if reason and version not in (await self.rollouts.read()).wanted():  # crowded out
                await self.rollouts.change(lambda rollout: rollout.with_standby([version]))
            return reason

        try:
            await self._await(awaited)
        except Refused:
            await self.rollouts.change(lambda rollout: rollout.without_standby(version))
            raise

    async def activate(self, version: str, line: str, author: Author) -> None:
        await self.prepare(version)
        await self.change(lambda rollout: rollout.activating(version, line, author))

    async def roll_back(self, line: str, name: str, author: Author) -> None:
        def roll_back(rollout: Rollout) -> Rollout:
            if earlier := rollout.rolling_back(line, name, author):
                return earlier
            raise _unfit(f"{_place(line)} has no earlier activation of its own to go back to")

        await self.change(roll_back)

    async def retire(self, line: str, name: str, author: Author) -> None:
        def retire(rollout: Rollout) -> Rollout:
            if name in rollout.own(line):
                return rollout.retiring(line, name, author)
            raise _unknown(f"{_place(line)} has no recipe {name[:100]!r} of its own")

        await self.change(retire)

    async def start_shadow(self, version: str, line: str, author: Author) -> None:
        """If some replica cannot run it, the candidate that was there before is put back."""
        before = await self.rollouts.read()
        name = _name_of(version, before)
        await asyncio.to_thread(self._require_like_active, version, line, name, before)

        def shadow(rollout: Rollout) -> Rollout:
            changed = rollout.shadowing(line, name, version, author)
            if len(changed.candidates()) > MAX_CANDIDATES:
                raise _unfit(f"{MAX_CANDIDATES} candidates run already: stop one")
            return changed

        revision = (await self.change(shadow)).revision

        async def awaited(holdings: Sequence[Holding]) -> str | None:
            if version not in (await self.rollouts.read()).candidates():
                raise _unfit("the candidate was stopped before it had loaded")
            for each in holdings:
                if each.tried and (fault := each.tried.get(version)):
                    raise _cannot_run(each, fault)
            return self._absent(holdings) or _first(
                [h for h in holdings if h.revision < revision or _is_yet_to_try(h, version)],
                "has not loaded it",
            )

        def put_back(rollout: Rollout) -> Rollout:
            if rollout.shadows.get(line, {}).get(name) != version:
                return rollout
            return rollout.shadowing(line, name, before.shadows.get(line, {}).get(name, ""), author)

        try:
            await self._await(awaited)
        except Refused:
            await self.change(put_back)
            raise

    async def stop_shadow(self, line: str, name: str, author: Author) -> None:
        """Of this recipe, or of all if none is named."""

        def stop(rollout: Rollout) -> Rollout:
            names = [each for each in rollout.shadows.get(line, ()) if name in ("", each)]
            if not names:
                raise _unknown(f"{_place(line)} has no such candidate of its own")
            for each in names:
                rollout = rollout.shadowing(line, each, "", author)
            return rollout

        await self.change(stop)

    async def change(self, change: Callable[[Rollout], Rollout]) -> Rollout:
        """Prepare whatever this makes active, make it, and see that every gateway follows."""
        before = await self.rollouts.read()
        for version in change(before).active() - before.active():
            await self.prepare(version)
        after = await self.rollouts.change(change)

        async def lagging(holdings: Sequence[Holding]) -> str | None:
            behind = [h for h in holdings if h.role == "gateway" and h.revision < after.revision]
            return _first(behind, "has not followed")

        await self._await(lagging)
        with suppress(OSError):  # then the record stays in the rollout, until the next change
            await asyncio.wait_for(self.file(), _FILING_S)
        return after

    async def file(self) -> None:
        """Move the records of changes from the rollout to the store."""
        async with self._filing:
            if unfiled := (await self.rollouts.read()).unfiled:
                await asyncio.to_thread(file_changes, self.depot.store, unfiled)
                await self.rollouts.change(lambda rollout: rollout.without_unfiled(unfiled))

    async def history(self, is_wanted: Callable[[str], bool], limit: int) -> list[Change]:
        unfiled = (await self.rollouts.read()).unfiled  # first, or one being moved could be missed
        return await asyncio.to_thread(latest_changes, self.depot.store, unfiled, is_wanted, limit)

    def not_ready(self, version: str, holdings: Sequence[Holding]) -> str | None:
        lacking = [each for each in holdings if version not in each.held]
        return self._absent(holdings) or _first(lacking, "has not loaded it")

    def _absent(self, holdings: Sequence[Holding]) -> str | None:
        absent = self.roles - {each.role for each in holdings}
        return f"no {min(absent)} replica is running" if absent else None

    def _require_like_active(self, version: str, line: str, name: str, rollout: Rollout) -> None:
        """A candidate must be able to take over with no change in the callers."""
        served = rollout.served(line)
        if name not in served:
            runs = ", ".join(filter(None, served)) or "nothing"
            raise _unfit(
                f"the candidate is named {name}, and {_place(line)} runs {runs}: "
                "give it the `name` of the recipe that it is to replace, in its recipe.yaml"
            )
        if served[name] == version:
            raise _unfit(f"{_place(line)} runs that version already")
        new, old = (sorted(self.depot.fetch(each).spec.views) for each in (version, served[name]))
        if new != old:
            raise _unfit(f"the candidate's views are {', '.join(new)}, and not {', '.join(old)}")

    async def _await(self, awaited: Callable[[Sequence[Holding]], Awaitable[str | None]]) -> None:
        """Until `awaited` names nothing that is still to come."""
        end = time.monotonic() + _PATIENCE_S
        while reason := await awaited(await self.holdings()):
            if time.monotonic() > end:
                raise Refused(StatusCode.UNAVAILABLE, f"after {_PATIENCE_S:g} s, {reason}")
            await asyncio.sleep(_POLL_S)


def _name_of(version: str, rollout: Rollout) -> str:
    if version not in rollout.pushed:
        raise _unknown(f"no version {version[:100]!r} has been pushed")
    return rollout.pushed[version].name


def _is_yet_to_try(holding: Holding, version: str) -> bool:
    return holding.tried is not None and version not in holding.tried


def _first(holdings: Sequence[Holding], lack: str) -> str | None:
    return f"{holdings[0].role} on {holdings[0].where} {lack}" if holdings else None


def _place(line: str) -> str:
    return "the plant" if line == PLANT else f"line {line[:MAX_LINE_BYTES]!r}"


def _cannot_run(holding: Holding, fault: str) -> Refused:
    return _unfit(f"{holding.role} on {holding.where} cannot run it: {fault}")


def _unfit(reason: str) -> Refused:
    return Refused(StatusCode.FAILED_PRECONDITION, reason)


def _unknown(reason: str) -> Refused:
    return Refused(StatusCode.NOT_FOUND, reason)
