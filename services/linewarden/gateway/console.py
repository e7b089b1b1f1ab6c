"""The console as either size runs it: with the monitor's routes, and its alarms as metrics."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from linewarden.access.door import Door
from linewarden.access.security import Security
from linewarden.console.sources import Sources
from linewarden.contract.address import CONSOLE_ADDRESS, DEFAULT_ADDRESS
from linewarden.gateway.claims import is_free
from linewarden.gateway.recipes.history import latest_changes
from linewarden.observe.monitor import Monitor
from linewarden.observe.readings import Reading, reading
from linewarden.quality.drift_metrics import DriftCollector


def console_address(listen: str = DEFAULT_ADDRESS) -> str:
    """For a user who names none: the usual one, unless it is taken or the gateway takes any."""
    host, port = Security().address(CONSOLE_ADDRESS)
    return CONSOLE_ADDRESS if not listen.endswith(":0") and is_free(host, port) else f"{host}:0"


@asynccontextmanager
async def monitored_console(
    sources: Sources, folder: Path, listen: str, door: Door, monitor: Monitor
) -> AsyncIterator[str]:
    """Yields its URL."""
    # Here, so that a server without a console loads no web server.
    from linewarden.console.running import running_console
    from linewarden.observe.routes import monitor_routes

    sources = replace(sources, changes=partial(latest_changes, sources.store, ()))
    routes = monitor_routes(monitor, door)
    async with running_console(sources, folder, listen, door, routes) as console:

        async def read() -> Reading:
            return reading(f"at {console.url}", console.faults())

        monitor.check("console", read)
        monitor.registry.register(DriftCollector(console.monitor))
        yield console.url
