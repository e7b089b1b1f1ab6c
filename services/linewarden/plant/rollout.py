"""Which versions the plant has, and which each line runs. It is one document in the ledger."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import Field

from linewarden.plant.connection import Connection
from linewarden.recipe.schema import Strict

PLANT = ""  # in place of a line

_HISTORY = 17  # activations of one recipe in one place, so that 16 can be undone
_STANDBY = 8


class Pushed(Strict):
    name: str
    time: datetime


class Activation(Strict):
    version: str
    time: datetime


class Rollout(Strict):
    """Each change gives a new one."""

    format: Literal[1] = 1
    revision: int = 0
    pushed: dict[str, Pushed] = Field(default={})  # by version
    activations: dict[str, tuple[Activation, ...]] = Field(default={})  # by line, in order
    standby: tuple[str, ...] = ()  # prepared and not active, the latest last

    def own(self, line: str) -> dict[str, str]:
        """The versions that were activated for this very line, by name."""
        return {self._name(each): each.version for each in self.activations.get(line, ())}

    def served(self, line: str) -> dict[str, str]:
        """A line's versions by name, and under "" the one for requests that name none."""
        versions = self.own(PLANT) | self.own(line)
        if line != PLANT and line in self.activations:
            return versions | {"": self.activations[line][-1].version}
        return versions | {"": next(iter(versions.values()))} if len(versions) == 1 else versions

    def active(self) -> set[str]:
        return {version for line in self.activations for version in self.own(line).values()}

    def wanted(self) -> list[str]:
        """What every replica is to have loaded, the active versions first."""
        return [*sorted(self.active()), *self.standby]

    def with_pushed(self, version: str, name: str) -> Self:
        pushed = self.pushed.get(version) or Pushed(name=name, time=_now())
        return self.model_copy(update={"pushed": self.pushed | {version: pushed}})

    def with_standby(self, versions: Iterable[str]) -> Self:
        new = list(versions)
        old, active = (version for version in self.standby if version not in new), self.active()
        standby = [version for version in (*old, *new) if version not in active]
        return self.model_copy(update={"standby": tuple(standby[-_STANDBY:])})

    def without_standby(self, version: str) -> Self:
        return self.model_copy(update={"standby": tuple(v for v in self.standby if v != version)})

    def activating(self, version: str, line: str) -> Self:
        history, name = list(self.activations.get(line, ())), self.pushed[version].name
        same_recipe = [each for each in history if self._name(each) == name]
        is_latest = history and history[-1].version == version
        if is_latest or (line == PLANT and self.own(line).get(name) == version):
            return self  # so that a repeated call leaves nothing more to roll back
        if len(same_recipe) >= _HISTORY:
            history.remove(same_recipe[0])
        return self._with_history(line, [*history, Activation(version=version, time=_now())])

    def rolling_back(self, line: str, name: str) -> Self | None:
        """Without the last activation, of this recipe if one is named. None if that strands it."""
        history = list(self.activations.get(line, ()))
        undoable = [each for each in history if name in ("", self._name(each))]
        if not undoable:
            return None
        history.remove(undoable[-1])
        earlier = self._with_history(line, history)
        recipe = self._name(undoable[-1])
        served = earlier.served(line)
        return earlier if recipe in served or (line != PLANT and served) else None

    def retiring(self, line: str, name: str) -> Self:
        history = self.activations.get(line, ())
        return self._with_history(line, [each for each in history if self._name(each) != name])

    def _with_history(self, line: str, history: list[Activation]) -> Self:
        """What stops being active stays loaded, for the parts in flight and for a roll-back."""
        activations = {**self.activations, line: tuple(history)}
        changed = self.model_copy(
            update={"activations": {k: v for k, v in activations.items() if v}}
        )
        return changed.with_standby(sorted(self.active() - changed.active()))

    def _name(self, activation: Activation) -> str:
        return self.pushed[activation.version].name


class RolloutStore:
    """Failure raises `OSError`."""

    def __init__(self, ledger_url: str) -> None:
        self._redis = Connection("ledger", ledger_url)
        self._last = b"", Rollout()

    async def read(self) -> Rollout:
        return (await self._read())[1]

    async def change(self, change: Callable[[Rollout], Rollout]) -> Rollout:
        """Durably, and on top of whatever others have changed."""
        while True:
            text, rollout = await self._read()
            changed = change(rollout).model_copy(update={"revision": rollout.revision + 1})
            if await self._redis.run("swap", text, changed.model_dump_json()):
                return changed

    async def close(self) -> None:
        await self._redis.close()

    async def _read(self) -> tuple[bytes, Rollout]:
        text = await self._redis.call("GET", "recipes") or b""
        if text != self._last[0]:
            self._last = text, Rollout.model_validate_json(text or "{}")
        return self._last


def _now() -> datetime:
    return datetime.now(UTC)
