"""The console, put together."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from linewarden.access.door import Door
from linewarden.access.http import serving_http
from linewarden.archive.archiver import Entry
from linewarden.console.api.calls import Call
from linewarden.console.api.routes import api_routes
from linewarden.console.follower import Follower
from linewarden.console.guard import guarded
from linewarden.console.history import History
from linewarden.console.pictures import Pictures
from linewarden.console.sources import Recipes, Sources
from linewarden.quality.drift import Monitor

HISTORY_FILE = "history.sqlite"

_PAGE = Path(__file__).with_name("page")
_PATIENCE_S = 10.0  # with the ledger


@dataclass(frozen=True)
class Console:
    url: str
    _follower: Follower

    @property
    def monitor(self) -> Monitor:
        return self._follower.monitor

    def faults(self) -> list[str]:
        """What is failing now, and being tried again."""
        return [f"{doing} fails: {why}" for doing, why in self._follower.faults.copy().items()]


@asynccontextmanager
async def running_console(
    sources: Sources, folder: Path, listen: str, door: Door, routes: Sequence[BaseRoute] = ()
) -> AsyncIterator[Console]:
    """Only `sources.after` runs on the calling loop. `routes` are served too, and guard themselves.

    Entering raises `InputError` for an address that cannot be used. No other fault is raised.
    """
    loop = asyncio.get_running_loop()

    def feed(cursor: str, limit: int) -> list[Entry]:
        async def read() -> list[Entry]:
            return await asyncio.wait_for(sources.after(cursor, "", limit), _PATIENCE_S)

        return asyncio.run_coroutine_threadsafe(read(), loop).result()

    history, recipes = History(folder / HISTORY_FILE), Recipes(sources.recipe)
    follower = await asyncio.to_thread(Follower, feed, sources, history, recipes)
    pictures = Pictures(sources, recipes)
    call_of = partial(
        Call,
        sources=sources,
        history=history,
        recipes=recipes,
        follower=follower,
        pictures=pictures,
    )
    page = Mount("/", StaticFiles(directory=_PAGE, html=True))
    app = Starlette(routes=[*routes, *api_routes(door, call_of), page])
    try:
        async with serving_http(guarded(app, door), listen, door) as url:
            follower.start()
            yield Console(url, follower)
    finally:
        follower.stop()
        await asyncio.to_thread(history.close)
