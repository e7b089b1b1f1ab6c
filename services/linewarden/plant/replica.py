"""One stage at work, whether in a process of its own or under Ray Serve."""

import asyncio
import importlib
import logging
from contextlib import suppress

from linewarden.plant.load import Load, Stage
from linewarden.plant.settings import Settings

log = logging.getLogger(__name__)

STAGES = "preprocess", "aggregator", "archiver"  # in the order that a part passes them
GAUGE_S = 1.0
DRAIN_S = 30  # after which a replica is killed, and others claim what it had taken


def start_logging(service: str) -> None:
    """To standard error, with the service's name, since Ray's replicas share one stream."""
    handler = logging.StreamHandler()
    handler.setFormatter(
        logging.Formatter(f"%(asctime)s %(levelname)s {service}[%(process)d] %(message)s")
    )
    logger = logging.getLogger("linewarden")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False


class Replica:
    """Starts at once. Its `task` ends when it has drained, or with the error that it died of."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.load: Load | None = None  # None while Redis is out of reach
        self._ready, self._draining = asyncio.Event(), asyncio.Event()
        # By name, so that a process loads the libraries of its own stage only.
        stage: Stage = importlib.import_module(f"linewarden.plant.{name}").working
        self.task = asyncio.create_task(self._work(name, stage, settings))
        self.task.add_done_callback(lambda _: self._ready.set())

    async def ready(self) -> None:
        await self._ready.wait()
        self.check()

    def check(self) -> None:
        """Raises if the stage has died. An outage of a server is no fault of the replica's."""
        if self.task.done():
            self.task.result()

    def drain(self) -> None:
        self._draining.set()

    async def _work(self, name: str, stage: Stage, settings: Settings) -> None:
        async with stage(settings) as gauge:
            self._ready.set()
            while not self._draining.is_set():
                try:
                    self.load = await asyncio.wait_for(gauge(), 5 * GAUGE_S)
                except OSError:
                    self.load = None
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._draining.wait(), GAUGE_S)
        log.info("%s has drained", name)
