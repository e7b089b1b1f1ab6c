"""Alarms, as a pure function of the stream of verdicts. They change no threshold and no verdict."""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal, TypeAlias, get_args

from pydantic import TypeAdapter

from linewarden.contract.errors import InputError
from linewarden.contract.v1.verdict_pb2 import OUTCOME_NOT_OK, OUTCOME_OK, Verdict
from linewarden.contract.verdicts import CHALLENGE_TAG, is_challenge
from linewarden.quality.drift_limits import Watched, limits_of
from linewarden.quality.drift_signs import Drift, RejectRun
from linewarden.recipe.baseline import quantities
from linewarden.recipe.load import Recipe

log = logging.getLogger(__name__)

Kind: TypeAlias = Literal[Watched, "reject_run", "challenge"]
KINDS: tuple[Kind, ...] = get_args(Kind)

MAX_LINES = 1000  # the one that was silent for longest is forgotten
MAX_RECIPES = 8  # of one line
MAX_CHALLENGES = 16  # that passed, on one line
CHANGEOVER_PARTS = 500  # a line that has run so many by other recipes is done with this one
RETEST_S = 300  # sooner than this, a challenge of one name may be the next piece of a set
_ASK_EVERY = 100  # parts, for a recipe that was not to be had


@dataclass(frozen=True)
class Alarm:
    line: str
    recipe: str
    recipe_version: str
    kind: Kind
    view: str  # empty where it does not apply, as is the check
    check: str
    message: str
    since: float  # the Unix time of the verdict that raised it
    part_id: str
    attempt: int


@dataclass(frozen=True)
class Change:
    alarm: Alarm
    raised: bool  # or else cleared


@dataclass(frozen=True)
class Reading:
    """Where a watched quantity stands. `now` is the median of the latest parts."""

    line: str
    recipe: str
    kind: Kind
    view: str
    check: str
    usual: float
    low: float
    high: float
    now: float
    ratio: float  # 0 at `usual`, 1 at `high` and -1 at `low`
    alarmed: bool


@dataclass
class _Watch:
    """One version of a recipe on one line."""

    version: str
    parts: int = 0
    last_part: int = 0  # by the line's count
    run: RejectRun = field(default_factory=RejectRun)
    drifts: list[Drift] | None = None  # None until the recipe has been read
    raised: dict[int, Alarm] = field(default_factory=dict)  # by place among the signs

    def signs(self) -> list[RejectRun | Drift]:
        return [self.run, *(self.drifts or ())]

    def alarms(self) -> list[Alarm]:
        signs = self.signs()
        return [replace(each, message=signs[at].message()) for at, each in self.raised.items()]

    def add(self, verdict: Verdict) -> Iterator[Change]:
        self.parts += 1
        self.run.add(verdict)
        values = _values(verdict)
        for drift in self.drifts or ():
            value = values.get((drift.limits.view, drift.limits.check, drift.limits.kind), math.nan)
            if math.isfinite(value):
                drift.add(value)
        for at, sign in enumerate(self.signs()):
            if sign.alarming and at not in self.raised:
                self.raised[at] = _alarm_of(sign, verdict)
                yield Change(self.raised[at], raised=True)
            elif not sign.alarming and at in self.raised:
                yield Change(self.raised.pop(at), raised=False)


@dataclass
class _Line:
    parts: int = 0
    watches: dict[str, _Watch] = field(default_factory=dict)  # by recipe, the latest used last
    challenges: dict[str, Alarm] = field(default_factory=dict)  # that passed, by name

    def alarms(self) -> list[Alarm]:
        watched = (alarm for watch in self.watches.values() for alarm in watch.alarms())
        return [*self.challenges.values(), *watched]

    def challenge(self, verdict: Verdict) -> Iterator[Change]:
        """Only the same piece, found defective, takes back that it passed."""
        name = verdict.tags[CHALLENGE_TAG]
        passed = self.challenges.get(name)
        if verdict.outcome == OUTCOME_OK:
            message = f"challenge {name} passed as OK, though it is a known bad part"
            self.challenges[name] = _alarm(verdict, "challenge", message)
            if passed:
                yield Change(passed, raised=False)
            yield Change(self.challenges[name], raised=True)
            if len(self.challenges) > MAX_CHALLENGES:
                yield Change(self.challenges.pop(next(iter(self.challenges))), raised=False)
        elif (
            passed
            and verdict.outcome == OUTCOME_NOT_OK
            and _time(verdict) >= passed.since + RETEST_S
        ):
            yield Change(self.challenges.pop(name), raised=False)

    def turn_to(self, recipe: str, version: str) -> Iterator[Change]:
        """Count a part by this version, and end the watches that the line is done with."""
        self.parts += 1
        watch = self.watches.pop(recipe, None) or _Watch(version)
        if watch.version != version:
            yield from _cleared(watch.alarms())
            watch = _Watch(version)
        watch.last_part, self.watches[recipe] = self.parts, watch
        name, oldest = next(iter(self.watches.items()))
        if len(self.watches) > MAX_RECIPES or self.parts - oldest.last_part >= CHANGEOVER_PARTS:
            yield from _cleared(self.watches.pop(name).alarms())


@dataclass
class _State:
    format: Literal[1] = 1
    lines: dict[str, _Line] = field(default_factory=dict)  # the latest heard from last


_STATE = TypeAdapter(_State)


class Monitor:
    """Watches every line. Any thread may call it.

    `recipes` gives a recipe by its version, or None if it is not to be had now. `saved` is what
    `save` returned, and the stream must go on from where it then was.
    """

    def __init__(self, recipes: Callable[[str], Recipe | None], saved: str = "") -> None:
        self._recipes = recipes
        self._state = _STATE.validate_json(saved) if saved else _State()
        self._raised = dict.fromkeys(KINDS, 0)
        self._lock = threading.Lock()

    def observe(self, verdict: Verdict) -> list[Change]:
        """Take the next verdict, and say which alarms it raised or cleared."""
        with self._lock:
            changes = list(self._observe(verdict))
            for change in changes:
                self._raised[change.alarm.kind] += change.raised
            return changes

    def alarms(self) -> list[Alarm]:
        """Those that stand, the oldest first."""
        with self._lock:
            alarms = [alarm for line in self._state.lines.values() for alarm in line.alarms()]
        return sorted(alarms, key=lambda alarm: alarm.since)

    def raised(self) -> dict[Kind, int]:
        """How many of each kind this object has raised."""
        with self._lock:
            return dict(self._raised)

    def readings(self) -> list[Reading]:
        """Those of the line that was heard from last come last."""
        with self._lock:
            return [
                _reading(name, recipe, drift)
                for name, line in self._state.lines.items()
                for recipe, watch in line.watches.items()
                for drift in watch.drifts or ()
                if drift.recent
            ]

    def save(self) -> str:
        with self._lock:
            return _STATE.dump_json(self._state).decode()

    def _observe(self, verdict: Verdict) -> Iterator[Change]:
        lines = self._state.lines
        line = lines[verdict.line] = lines.pop(verdict.line) if verdict.line in lines else _Line()
        if len(lines) > MAX_LINES:
            yield from _cleared(lines.pop(next(iter(lines))).alarms())
        if is_challenge(verdict):
            yield from line.challenge(verdict)
            return
        yield from line.turn_to(verdict.recipe, verdict.recipe_version)
        watch = line.watches[verdict.recipe]
        if watch.drifts is None and watch.parts % _ASK_EVERY == 0:
            watch.drifts = self._drifts(watch.version)
        yield from watch.add(verdict)

    def _drifts(self, version: str) -> list[Drift] | None:
        recipe = self._recipes(version)
        try:
            return [Drift(limits) for limits in limits_of(recipe)] if recipe else None
        except (InputError, OSError) as error:
            log.error("the drift of version %s cannot be watched: %s", version, error)
            return None


def _values(verdict: Verdict) -> dict[tuple[str, str, Watched], float]:
    """By view, check and kind."""
    values: dict[tuple[str, str, Watched], float] = {}
    for view in verdict.views:
        for kind, value in quantities(view).items():
            values[view.name, "", kind] = value
        for check in view.checks:
            values[view.name, check.name, "score"] = check.score
    return values


def _time(verdict: Verdict) -> float:
    return verdict.decide_time.ToMicroseconds() / 1e6


def _alarm(verdict: Verdict, kind: Kind, message: str, view: str = "", check: str = "") -> Alarm:
    where = verdict.line, verdict.recipe, verdict.recipe_version
    return Alarm(
        *where, kind, view, check, message, _time(verdict), verdict.part_id, verdict.attempt
    )


def _alarm_of(sign: RejectRun | Drift, verdict: Verdict) -> Alarm:
    if isinstance(sign, RejectRun):
        return _alarm(verdict, "reject_run", sign.message())
    return _alarm(verdict, sign.limits.kind, sign.message(), sign.limits.view, sign.limits.check)


def _cleared(alarms: list[Alarm]) -> list[Change]:
    return [Change(alarm, raised=False) for alarm in alarms]


def _reading(line: str, recipe: str, drift: Drift) -> Reading:
    limits, now = drift.limits, median(drift.recent)
    what = line, recipe, limits.kind, limits.view, limits.check
    span = limits.usual, limits.low, limits.high
    return Reading(*what, *span, now, limits.ratio(now), drift.alarming)
