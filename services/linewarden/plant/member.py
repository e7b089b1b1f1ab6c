"""What gateways, preprocess replicas and aggregators have in common.

Each follows the rollout, and reports to the queues what it has loaded and how much it can take.
"""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Literal, TypeAlias, TypeVar, get_args

from linewarden.gateway.chores import chores, persist, repeat
from linewarden.gateway.recipes.changeovers import Changeovers
from linewarden.gateway.recipes.depot import Depot
from linewarden.gateway.recipes.shelf import FOLLOW_EVERY_S, Holding, Shelf
from linewarden.plant.heartbeats import whereabouts
from linewarden.plant.ledger import RedisLedger
from linewarden.plant.queue import Queue
from linewarden.plant.queues import Queues
from linewarden.plant.rollout import RolloutStore
from linewarden.plant.settings import Settings, open_bucket
from linewarden.recipe.load import Recipe

T = TypeVar("T")
Role: TypeAlias = Literal["gateway", "preprocess", "aggregator"]

ROLES = frozenset(get_args(Role))

_REPORT_EVERY_S = {"preprocess": 0.1, "gateway": 0.25, "aggregator": 0.25}
_SILENT_MS = 350  # after which a worker's views go to others. If it lives, work is only doubled.
_GONE_MS = 3000  # after which a replica no longer counts


class Report(Holding):
    hands: int  # views that it examines at once
    rate: float  # and in a second


@dataclass
class Offer:
    """What a preprocess replica can take from one queue, and the name under which it does."""

    hands: int = 0
    rate: float = 0
    worker: str = ""


@dataclass
class Member(Generic[T]):
    role: Role
    queues: Queues
    rollouts: RolloutStore
    depot: Depot
    shelf: Shelf[T]
    offers: dict[Queue, Offer]
    check: Callable[[], None] = lambda: None  # raises `RuntimeError` if its chores have died
    tried: dict[str, str] | None = None  # as in `Holding`
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    async def report(self, queue: Queue) -> None:
        offer = self.offers[queue]
        report = Report(**dict(self._holding()), hands=offer.hands, rate=offer.rate)
        await self._send(queue, report.model_dump_json())

    async def leave(self) -> None:
        """A queue that does not hear this forgets the replica in a few seconds."""
        await self.queues.ask(lambda queue: self._send(queue, ""))

    async def reports(self) -> list[Report]:
        return await read_reports(self.queues)

    def changeovers(self) -> Changeovers:
        async def holdings() -> list[Holding]:
            """With its own, which a queue that has just restarted may not have heard."""
            return [*await self.reports(), self._holding()]

        return Changeovers(self.rollouts, self.depot, holdings, ROLES)

    def _holding(self) -> Holding:
        return self.shelf.holding(self.role, whereabouts(), self.tried)

    async def _send(self, queue: Queue, report: str) -> None:
        await queue.run("report", self.id, report, self.offers[queue].worker, _SILENT_MS, _GONE_MS)


async def read_reports(queues: Queues) -> list[Report]:
    """Of every replica that lives."""
    heard = await queues.answers(lambda queue: queue.call("HGETALL", "replicas"))
    stamped = {replica: text for reports in heard for replica, text in reports.items()}
    return [Report.model_validate_json(text.partition(b" ")[2]) for text in stamped.values()]


@asynccontextmanager
async def joining(
    settings: Settings,
    role: Role,
    prepare: Callable[[Recipe], T],
    keep_only: Callable[[list[T]], None] = lambda held: None,
) -> AsyncIterator[Member[T]]:
    """Yields once the active versions are loaded, however long Redis and storage take to come."""
    async with AsyncExitStack() as stack:
        queues = Queues(settings)
        stack.push_async_callback(queues.close)
        rollouts = RolloutStore(settings.ledger_url.get_secret_value())
        stack.push_async_callback(rollouts.close)
        depot = open_depot(settings)
        shelf = Shelf(rollouts, depot, prepare, keep_only)
        member = Member(role, queues, rollouts, depot, shelf, {queue: Offer() for queue in queues})
        await persist(member.shelf.catch_up, "loading the active recipes")
        stack.push_async_callback(member.leave)
        following = repeat(member.shelf.follow, FOLLOW_EVERY_S, "following the rollout")
        reporting = (
            repeat(partial(member.report, queue), _REPORT_EVERY_S[role], f"reporting to queue {n}")
            for n, queue in enumerate(queues)
        )
        member.check = await stack.enter_async_context(chores(following, *reporting))
        yield member


@asynccontextmanager
async def open_ledger(settings: Settings) -> AsyncIterator[RedisLedger]:
    url = settings.ledger_url.get_secret_value()
    backlog, retained = settings.backlog_mib * 2**20, settings.ledger_mib * 2**20
    ledger = RedisLedger(url, backlog, retained, vouched=settings.ledger_vouched)
    try:
        await persist(ledger.open, "opening the ledger")
        yield ledger
    finally:
        await ledger.close()


def open_depot(settings: Settings) -> Depot:
    return Depot(open_bucket(settings), settings.folder / "recipes")
