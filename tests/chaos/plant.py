"""A plant of two gateways that runs the toy recipes, with direct access to its stores."""

import math
import time
from contextlib import contextmanager
from dataclasses import dataclass

from minio import Minio
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from chaos.evidence import Evidence, read_index, read_ledger, read_objects
from chaos.parts import VIEWS, make_recipe
from support.up import Up, running_up

_CURRENT_S = 3  # an archive that is no further behind than this has caught up


@contextmanager
def running_plant(folder, **settings):
    """`settings` are fields of the plant's `Settings`."""
    recipes = [make_recipe(folder / name, name).folder for name in VIEWS]
    environment = {f"LINEWARDEN_{name.upper()}": str(value) for name, value in settings.items()}
    environment["LINEWARDEN_MAX_REPLICAS"] = "1"  # so that no spare one hides a fault
    with running_up(folder / "data", *recipes, gateways=2, environment=environment) as up:
        found = up.environment()
        keys = found["LINEWARDEN_S3_ACCESS_KEY"], found["LINEWARDEN_S3_SECRET_KEY"]
        host = found["LINEWARDEN_S3_URL"].removeprefix("http://")
        with (
            _redis(found["LINEWARDEN_QUEUE_URL"]) as queue,
            _redis(found["LINEWARDEN_LEDGER_URL"]) as ledger,
        ):
            yield Plant(up, queue, ledger, Minio(host, *keys, secure=False, region="us-east-1"))


@dataclass(frozen=True)
class Plant:
    up: Up
    queue: Redis
    ledger: Redis
    s3: Minio

    def is_archived(self, since=None):
        """Whether the archive is at work on verdicts that came after `since`, with no backlog.

        Without `since`, whether it has every verdict.
        """
        if any(self.up.folder.glob("gateway-*/journal/*.json")) or self._is_spooling():
            return False
        try:
            indexed = int(self.ledger.hget("ledger", "indexed"))
            last = self.ledger.xrevrange("ledger:verdicts", f"0-{indexed}", count=1)
            waiting = self.ledger.xrange("ledger:verdicts", f"0-{indexed + 1}", count=1)
            waiting += self.ledger.xrange("ledger:outbox", count=1)
        except RedisError:
            return False
        if since is None:
            return not waiting
        oldest = min(map(_time, waiting), default=math.inf)
        return bool(last) and min(_time(last[0]), oldest) > max(since, time.time() - _CURRENT_S)

    def evidence(self, calls, outages, limit_s):
        stores = read_ledger(self.ledger), read_objects(self.s3), read_index(self.s3)
        return Evidence(list(calls), list(outages), *stores, limit_s)

    def _is_spooling(self):
        return any((self.up.folder / "spool").glob("*.zip"))


def _redis(url):
    return Redis.from_url(url, protocol=2, socket_timeout=5, retry=Retry(NoBackoff(), 0))


def _time(entry):
    return int(entry[1][b"time"]) / 1000
