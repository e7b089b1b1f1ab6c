"""How each stage's replicas are, told through the queues, so that none needs a port of its own."""

import os
import socket

from pydantic import BaseModel

from linewarden.plant.queues import Queues

_SILENT_MS = 5000


class Heartbeat(BaseModel):
    """Unknown fields are ignored, since two releases run together during an upgrade."""

    id: str
    stage: str
    where: str
    ready: bool  # or else it is still starting
    busy: float
    troubles: list[str]
    spool_fill: float | None = None  # as a share of its limit, for an archiver that has one


def whereabouts() -> str:
    """Of this process, for people."""
    return f"{socket.gethostname()}, process {os.getpid()}"


async def beat(queues: Queues, replica: str, heartbeat: Heartbeat | None) -> None:
    """None takes leave. A queue that is down misses it, and that is no error."""
    text = heartbeat.model_dump_json() if heartbeat else ""
    await queues.ask(lambda queue: queue.run("heartbeats", _SILENT_MS, replica, text))


async def heartbeats(queues: Queues) -> list[Heartbeat]:
    """Of every replica that lives. It raises `OSError` if no queue answers."""
    heard = await queues.answers(lambda queue: queue.run("heartbeats", _SILENT_MS))
    beats = (Heartbeat.model_validate_json(text) for texts in heard for text in texts)
    return sorted({each.id: each for each in beats}.values(), key=lambda each: each.where)
