"""Which versions there are, which each line runs, and which run in shadow. It is one document."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Literal, Protocol, Self

from pydantic import Field

from linewarden.access.callers import PLANT
from linewarden.gateway.recipes.history import Action, Author, Change
from linewarden.recipe.schema import Strict

_UNDOABLE = 16  # activations of one recipe in one place
_STANDBY = 8


class Pushed(Strict):
    name: str
    time: datetime


class Activation(Strict):
    version: str
    time: datetime


class Rollout(Strict):
    """Each change gives a new one. Format 1 lacks the last three fields."""

    format: Literal[1, 2] = 2
    revision: int = 0
    pushed: dict[str, Pushed] = Field(default={})  # by version
    activations: dict[str, tuple[Activation, ...]] = Field(default={})  # by line, in order
    standby: tuple[str, ...] = ()  # prepared and not active, the latest last
    shadows: dict[str, dict[str, str]] = Field(default={})  # candidates, by line and name
    given: dict[str, str] = Field(default={})  # the last command line's versions, by name
    unfiled: tuple[Change, ...] = ()  # made durable with the change, and then moved to the store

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

    def candidates(self) -> set[str]:
        return {version for own in self.shadows.values() for version in own.values()}

    def candidate(self, line: str, name: str) -> str | None:
        """The line's own, or else the plant's if promoting that would change the line."""
        if own := self.shadows.get(line, {}).get(name):
            return own
        plants = self.shadows.get(PLANT, {}).get(name)
        return plants if plants and name not in self.own(line) else None

    def last_activated(self, line: str) -> str:
        """The recipe's name, or "" if the line has none of its own."""
        return self._name(self.activations[line][-1]) if line in self.activations else ""

    def with_pushed(self, version: str, name: str) -> Self:
        pushed = self.pushed.get(version) or Pushed(name=name, time=_now())
        return self._with(pushed=self.pushed | {version: pushed})

    def with_standby(self, versions: Iterable[str] = (), most: int = _STANDBY) -> Self:
        new = list(versions)
        old, active = (version for version in self.standby if version not in new), self.active()
        standby = [version for version in (*old, *new) if version not in active]
        return self._with(standby=tuple(standby[max(0, len(standby) - most) :]))

    def without_standby(self, version: str) -> Self:
        return self._with(standby=tuple(each for each in self.standby if each != version))

    def without_unfiled(self, filed: Iterable[Change]) -> Self:
        gone = set(filed)
        return self._with(unfiled=tuple(each for each in self.unfiled if each not in gone))

    def activating(self, version: str, line: str, author: Author) -> Self:
        activations, name = list(self.activations.get(line, ())), self.pushed[version].name
        same_recipe = [each for each in activations if self._name(each) == name]
        is_latest = activations and activations[-1].version == version
        if is_latest or (line == PLANT and self.own(line).get(name) == version):
            return self  # so that a repeated call leaves nothing more to roll back
        if len(same_recipe) > _UNDOABLE:
            activations.remove(same_recipe[0])
        activations.append(Activation(version=version, time=_now()))
        action: Action = "promote" if self.candidate(line, name) == version else "activate"
        return self._changing(activations, action, line, name, author)

    def rolling_back(self, line: str, name: str, author: Author) -> Self | None:
        """Without the last activation, of this recipe if one is named. None if that strands it."""
        activations, name = list(self.activations.get(line, ())), name or self.last_activated(line)
        undoable = [each for each in activations if self._name(each) == name]
        if not undoable:
            return None
        activations.remove(undoable[-1])
        earlier = self._changing(activations, "rollback", line, name, author)
        served = earlier.served(line)
        return earlier if name in served or (line != PLANT and served) else None

    def retiring(self, line: str, name: str, author: Author) -> Self:
        others = [each for each in self.activations.get(line, ()) if self._name(each) != name]
        return self._changing(others, "retire", line, name, author)

    def shadowing(self, line: str, name: str, version: str, author: Author) -> Self:
        """With this candidate in place of any other, or with none if `version` is empty."""
        own = dict(self.shadows.get(line, {}))
        if (previous := own.pop(name, "")) == version:
            return self
        shadows = self.shadows | {line: own | {name: version} if version else own}
        changed = self._with(shadows={line: own for line, own in shadows.items() if own})
        action: Action = "shadow" if version else "stop shadow"
        return changed._noting(author, action, line, name, version, previous)

    def as_given(self, given: Mapping[str, str], author: Author) -> Self:
        """Apply only what differs from the last command line, so that changeovers since stand."""
        rollout = self
        for name, version in given.items():
            if self.given.get(name) != version:
                rollout = rollout.with_pushed(version, name).activating(version, PLANT, author)
        for name in sorted((self.given.keys() - given.keys()) & self.own(PLANT).keys()):
            rollout = rollout.retiring(PLANT, name, author)
        return rollout._with(given=dict(given))

    def departures(self) -> list[str]:
        """In words, what runs other than as it was given."""
        running = self.own(PLANT)
        changed = [
            f"{name} was {f'changed to version {running[name]}' if name in running else 'retired'} "
            "after it was last given, and stays so"
            for name, version in self.given.items()
            if running.get(name) != version
        ]
        added = [
            f"{name} was not given, but was activated in version {version}, and stays so"
            for name, version in running.items()
            if name not in self.given
        ]
        of_lines = [
            f"line {line!r} keeps its own {name}, in version {version}, whatever is given"
            for line in filter(None, self.activations)
            for name, version in self.own(line).items()
            if self.given.get(name) != version
        ]
        return [*changed, *added, *of_lines]

    def next(self) -> Self:
        """As it is to be stored."""
        return self._with(format=2, revision=self.revision + 1)

    def _changing(
        self, activations: list[Activation], action: Action, line: str, name: str, author: Author
    ) -> Self:
        """What stops being active stays loaded, for the parts in flight and for a roll-back."""
        by_line = self.activations | {line: tuple(activations)}
        changed = self._with(activations={line: own for line, own in by_line.items() if own})
        changed = changed.with_standby(sorted(self.active() - changed.active()))
        version, previous = (each.served(line).get(name, "") for each in (changed, self))
        return changed._noting(
            author, action, line, name, version, previous
        )._without_idle_shadows()

    def _without_idle_shadows(self) -> Self:
        """A candidate ends when it has become what runs, or when its recipe no longer does."""
        shadows = {
            line: {n: v for n, v in own.items() if self.served(line).get(n) not in (None, v)}
            for line, own in self.shadows.items()
        }
        return self._with(shadows={line: own for line, own in shadows.items() if own})

    def _noting(
        self, author: Author, action: Action, line: str, name: str, version: str, previous: str
    ) -> Self:
        change = Change(
            time=_now(),
            author=author,
            action=action,
            line=line,
            name=name,
            version=version,
            previous_version=previous,
        )
        return self._with(unfiled=(*self.unfiled, change))

    def _name(self, activation: Activation) -> str:
        return self.pushed[activation.version].name

    def _with(self, **fields: object) -> Self:
        return self.model_copy(update=fields)


class Rollouts(Protocol):
    """Where the document is kept. No call blocks the event loop, and failure raises `OSError`."""

    async def read(self) -> Rollout: ...

    async def change(self, change: Callable[[Rollout], Rollout]) -> Rollout:
        """Durably, and on top of whatever others have changed."""


def _now() -> datetime:
    return datetime.now(UTC)
