"""The tokens and the certificate as a component."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime

from prometheus_client.core import CounterMetricFamily

from linewarden.access.door import Door
from linewarden.observe.monitor import Monitor
from linewarden.observe.readings import Figure, Reading, reading

_EXPIRY = Figure("certificate_expiry_timestamp_seconds", "When the certificate in force expires.")


def watch_door(monitor: Monitor, door: Door) -> None:
    watched = _WatchedDoor(door)
    monitor.check("access", watched.read)
    monitor.registry.register(watched)


class _WatchedDoor:
    def __init__(self, door: Door) -> None:
        self._door = door

    async def read(self) -> Reading:
        tokens = "tokens are required" if self._door.guarded else "loopback only, with no tokens"
        if (expiry := self._door.certificate_expiry()) is None:
            return reading(f"{tokens}; no TLS", self._door.faults())
        when = f"{datetime.fromtimestamp(expiry, UTC):%Y-%m-%d %H:%M} UTC"
        faults = expiry < time.time() and f"the certificate expired at {when}", *self._door.faults()
        return reading(
            f"{tokens}; the certificate lasts until {when}", faults, [_EXPIRY.of(expiry)]
        )

    def collect(self) -> Iterator[CounterMetricFamily]:
        meaning = "Calls with no valid token, or with one that does not allow them."
        denials = CounterMetricFamily("linewarden_denials", meaning, labels=["kind"])
        for kind, count in self._door.denials.items():
            denials.add_metric([kind], count)
        yield denials
