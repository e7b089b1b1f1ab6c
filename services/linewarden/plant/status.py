"""A plant's components, as any of its gateways sees them."""

import asyncio
import statistics
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain
from typing import Any

from linewarden.archive.store import ObjectStore
from linewarden.gateway.vitals import backlog_reading, recipes_reading
from linewarden.observe.monitor import Monitor
from linewarden.observe.readings import Figure, Reading, Value, counted, reading
from linewarden.plant.connection import Connection
from linewarden.plant.heartbeats import Heartbeat, heartbeats
from linewarden.plant.ledger import RedisLedger
from linewarden.plant.member import Member
from linewarden.plant.queue import Queue
from linewarden.plant.queues import Queues
from linewarden.plant.settings import Settings

_FULL_MEMORY = 0.9
_HIGH_BACKLOG = 0.5  # from which the frames of NOT_DECIDABLE parts are not kept
_INDEX_GRACE_S = 120  # beyond INDEX_SECONDS

_NAMED = {"queue": ": the queue", "ledger": ": the ledger", "bucket": ": bucket "}  # in errors
_WITHOUT = {
    "preprocess": "every part gets NO_WORKER",
    "aggregator": "gateways decide parts at the end of their time",
    "archiver": "rejects wait in the ledger",
}

_WAITING = Figure("queue_waiting", "Views or parts that no replica of the stage has taken yet.")
_QUEUE_AGE = Figure("queue_age_seconds", "How long the oldest of them has waited.")
_OVERDUE = Figure("queue_age_ratio", "The greatest share of its time that any of them has waited.")
_MEMORY = Figure("redis_memory_bytes", "The memory that a Redis server uses.")
_MEMORY_FILL = Figure("redis_memory_ratio", "That as a share of its maxmemory, if it has one.")
_BACKLOG_FILL = Figure("archive_backlog_ratio", "The ledger's backlog, as a share of BACKLOG_MIB.")
_INDEX_LAG = Figure("index_lag_seconds", "How long the oldest verdict has waited for the index.")
_SPOOL_FILL = Figure("spool_ratio", "What waits in the fullest spool, as a share of SPOOL_MIB.")
_REPLICAS = Figure("replicas", "A stage's replicas: ready, starting or troubled.")
_BUSY = Figure("stage_busy_ratio", "The share of their time that a stage's replicas work.")


@asynccontextmanager
async def watching_plant(
    monitor: Monitor,
    member: Member[Any],
    ledger: RedisLedger,
    bucket: ObjectStore,
    settings: Settings,
) -> AsyncIterator[None]:
    redis = Connection("ledger", settings.ledger_url.get_secret_value())

    async def read_recipes() -> Reading:
        holders = [(f"{r.role} on {r.where}", r.faults) for r in await member.reports()]
        return recipes_reading(member.shelf.rollout, holders)

    for number, queue in enumerate(member.queues):
        name = f"queue-{number}" if len(settings.queue_urls) > 1 else "queue"
        monitor.check(name, partial(_read_queue, name, queue))
    for stage in _WITHOUT:
        monitor.check(stage, partial(_read_stage, stage, member.queues), seen_through="queue")
    monitor.check("ledger", partial(_read_ledger, ledger, redis))
    monitor.check("archive", partial(_read_archive, ledger, redis, settings), seen_through="ledger")
    monitor.check("bucket", partial(asyncio.to_thread, _read_bucket, bucket))
    monitor.check("recipes", read_recipes, seen_through="queue")
    try:
        yield
    finally:
        await redis.close()


async def _read_queue(name: str, queue: Queue) -> Reading:
    faults, values = _redis_vitals(name, await queue.call("INFO"))
    waits = []
    for stage, entry in ("preprocess", "view"), ("aggregator", "part"):
        waiting, overdue, age_ms = await queue.run("backlog", stage)
        waits.append(f"{counted(waiting, entry)} waiting for {stage}")
        figures = (_WAITING, waiting), (_QUEUE_AGE, age_ms / 1000), (_OVERDUE, overdue / 1000)
        values += (figure.of(value, queue=name, stage=stage) for figure, value in figures)
    return reading(", ".join(waits), faults, values)


async def _read_ledger(ledger: RedisLedger, redis: Connection) -> Reading:
    info = await redis.call("INFO")
    faults, values = _redis_vitals("ledger", info)
    if info.get("aof_last_write_status") == "err":
        faults.append("it cannot write to its disk")
    await ledger.end()  # which raises if it has been replaced
    return reading(f"{info['used_memory'] / 2**20:.0f} MiB in memory", faults, values)


def _redis_vitals(name: str, info: Mapping[str, Any]) -> tuple[list[str], list[Value]]:
    faults, values = [], [_MEMORY.of(info["used_memory"], component=name)]
    if info.get("role") == "slave":
        faults.append("it is a replica of another Redis, and takes no writes")
    if limit := info.get("maxmemory"):
        fill = info["used_memory"] / limit
        values.append(_MEMORY_FILL.of(fill, component=name))
        if fill >= _FULL_MEMORY:
            faults.append(f"it uses {fill:.0%} of its {limit / 2**20:.0f} MiB")
    return faults, values


async def _read_archive(ledger: RedisLedger, redis: Connection, settings: Settings) -> Reading:
    """What waits in the ledger, whether for the archivers or for the bucket."""
    outbox_bytes, verdict_bytes, index_lag_ms = await redis.run("vitals")
    surplus = max(0, verdict_bytes - settings.ledger_mib * 2**20)
    fill, lag_s = (outbox_bytes + surplus) / (settings.backlog_mib * 2**20), index_lag_ms / 1000
    faults = (
        fill >= _HIGH_BACKLOG and f"the backlog is {fill:.0%} full, and at 100% no part passes",
        lag_s > settings.index_seconds + _INDEX_GRACE_S and f"the index is {lag_s:.0f} s behind",
    )
    values = _BACKLOG_FILL.of(fill), _INDEX_LAG.of(lag_s)
    return backlog_reading(*await ledger.backlog(), faults, values)


def _read_bucket(bucket: ObjectStore) -> Reading:
    bucket.folders("recipes")
    return reading("it answers")


async def _read_stage(stage: str, queues: Queues) -> Reading:
    replicas = [each for each in await heartbeats(queues) if each.stage == stage]
    states = Counter(ready=0, starting=0, troubled=0)
    states.update(map(_state, replicas))
    values = [_REPLICAS.of(count, stage=stage, state=state) for state, count in states.items()]
    faults = _troubles(replicas)
    needs = _servers_at_fault(replicas)
    if not (working := [each for each in replicas if each.ready]):
        absent = "no replica is ready yet" if replicas else "no replica is running"
        return reading("", [f"{absent}, so {_WITHOUT[stage]}", *faults], values, needs=needs)
    busy = statistics.fmean(each.busy for each in working)
    values.append(_BUSY.of(busy, stage=stage))
    if spools := [each.spool_fill for each in replicas if each.spool_fill is not None]:
        values.append(_SPOOL_FILL.of(max(spools)))
    return reading(
        f"{counted(len(working), 'replica')}, {busy:.0%} busy", faults, values, needs=needs
    )


def _state(replica: Heartbeat) -> str:
    return "troubled" if replica.troubles else "ready" if replica.ready else "starting"


def _servers_at_fault(replicas: list[Heartbeat]) -> tuple[str, ...]:
    """Those that the replicas' errors name, unless some error names none."""
    named = [
        [server for server, words in _NAMED.items() if words in trouble]
        for replica in replicas
        for trouble in replica.troubles
    ]
    return tuple(chain.from_iterable(named)) if all(named) else ()


def _troubles(replicas: list[Heartbeat]) -> list[str]:
    """Each once, however many replicas have it."""
    places: defaultdict[str, list[str]] = defaultdict(list)
    for replica in replicas:
        for trouble in replica.troubles:
            places[trouble].append(replica.where)
    return [
        f"on {first}{f' and {len(others)} more' if others else ''}, {trouble}"
        for trouble, (first, *others) in places.items()
    ]
