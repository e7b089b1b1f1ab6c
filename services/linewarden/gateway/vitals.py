"""The components that `serve` and a plant's gateway have alike, and those of `serve` alone."""

import asyncio
import shutil
import socket
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from linewarden.access.door import Door
from linewarden.gateway.inspections import Inspections
from linewarden.gateway.journal import Journal
from linewarden.gateway.recipes.rollout import Rollout
from linewarden.gateway.recipes.shelf import Shelf
from linewarden.gateway.sqlite_ledger import SqliteLedger
from linewarden.observe.door import watch_door
from linewarden.observe.monitor import Monitor
from linewarden.observe.readings import Figure, Reading, Value, counted, reading
from linewarden.observe.troubles import troubles

_MAY_WAIT_S = 60  # for the archive
_LOW_DISK_BYTES = 100 * 2**20

_PARTS = Figure("parts_in_flight", "Parts that this gateway holds.")
_FILL = Figure("in_flight_ratio", "Those or their frames' bytes, whichever is nearer its limit.")
_JOURNAL = Figure("journal_parts", "Parts whose provisional verdict waits for the ledger.")
_DISK = Figure("disk_free_bytes", "Room on the disk of this server's folder.")
_RECIPE = Figure("recipe_info", "The versions that are active for the plant or for any line.")
_BACKLOG = Figure("archive_backlog_parts", "Parts in the ledger that wait for the archive.")
_BACKLOG_AGE = Figure("archive_backlog_age_seconds", "How long the oldest of them has waited.")


def watch_gateway(
    monitor: Monitor, inspections: Inspections, journal: Journal, folder: Path, door: Door
) -> None:
    monitor.registry.register(inspections.meter.registry)
    monitor.check("gateway", partial(_read_gateway, monitor, inspections))
    watch_door(monitor, door)
    monitor.check("verdicts", inspections.meter.read)
    monitor.check("journal", partial(_read_journal, journal))
    monitor.check("disk", partial(asyncio.to_thread, _read_disk, folder))


def watch_embedded(monitor: Monitor, ledger: SqliteLedger, shelf: Shelf[Any]) -> None:
    async def read_ledger() -> Reading:
        await ledger.mark_archived([])  # which takes the write lock, and writes nothing
        return reading("it takes writes")

    async def read_archiver() -> Reading:
        return backlog_reading(*await ledger.backlog(), troubles().now())

    async def read_recipes() -> Reading:
        return recipes_reading(shelf.rollout, [("this server", shelf.faults)])

    monitor.check("ledger", read_ledger)
    monitor.check("archive", read_archiver, seen_through="ledger")
    monitor.check("recipes", read_recipes)


def backlog_reading(
    parts: int, age_s: float, faults: Iterable[object], values: Iterable[Value] = ()
) -> Reading:
    waiting = f"{counted(parts, 'part')} waiting in the ledger"
    stuck = age_s > _MAY_WAIT_S and f"{waiting}, the oldest for {age_s:.0f} s"
    return reading(
        waiting,
        [*faults, stuck],
        [_BACKLOG.of(parts), _BACKLOG_AGE.of(age_s), *values],
        needs=("archiver", "bucket", "ledger"),
    )


def recipes_reading(rollout: Rollout, holders: Iterable[tuple[str, Mapping[str, str]]]) -> Reading:
    """Each holder is a name, and why it cannot run a version, by version."""
    active = {version: rollout.pushed[version].name for version in sorted(rollout.active())}
    faults = (
        f"{holder} cannot run {name} {version}: {faults[version]}"
        for holder, faults in holders
        for version, name in active.items()
        if version in faults
    )
    listed = ", ".join(f"{name} {version}" for version, name in active.items())
    values = [_RECIPE.of(1, recipe=name, version=version) for version, name in active.items()]
    return reading(listed or "none is active yet, so every part is refused", faults, values)


async def _read_gateway(monitor: Monitor, inspections: Inspections) -> Reading:
    """Its chores fail while other components do, and those are looked at for themselves."""
    (parts, frame_bytes), capacity = inspections.room.held(), inspections.room.capacity
    fill = max(parts / capacity.parts, frame_bytes / capacity.frame_bytes)
    where = f"on {socket.gethostname()}"  # since any gateway behind a name may be the one asked
    faults = (
        troubles().fatal and f"{where}, a background task has died: restart it",
        not monitor.serving and f"{where}, it is starting or draining",
    )
    values = _PARTS.of(parts), _FILL.of(fill)
    return reading(f"{counted(parts, 'part')} in flight {where}", faults, values)


async def _read_journal(journal: Journal) -> Reading:
    faults = (
        len(journal) and f"{counted(len(journal), 'provisional verdict')} waiting for the ledger",
        journal.fault and f"it cannot be written, so a crash would lose them: {journal.fault}",
    )
    return reading(
        "empty", faults, [_JOURNAL.of(len(journal))], needs=() if journal.fault else ("ledger",)
    )


def _read_disk(folder: Path) -> Reading:
    free = shutil.disk_usage(folder).free
    low = free < _LOW_DISK_BYTES and f"{folder} has only {free / 2**20:.0f} MiB free"
    return reading(f"{free / 2**30:.1f} GiB free", [low], [_DISK.of(free)])
