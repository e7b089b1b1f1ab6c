"""A sending of a part as it lies in the queue's Redis, for gateways and aggregators.

lua/queue/common.lua lays out the keys.
"""

import json
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import FrameDigest, Verdict, ViewResult
from linewarden.gateway.ledger import Name, part_hash
from linewarden.gateway.part import conflicted_view
from linewarden.plant.connection import Command, Connection, script


@dataclass(frozen=True)
class Sending:
    """The views that came under a name, through whichever gateways, and their results so far."""

    id: str
    name: Name
    version: str
    start_ms: int  # on the queue's clock
    until_ms: int  # when the gateways stop waiting for results
    conflicted: bool
    members: frozenset[str]  # the listeners whose views are among these
    digests: Mapping[str, FrameDigest]
    frame_keys: Mapping[str, bytes]
    results: Mapping[str, ViewResult]
    tags: Mapping[str, str]
    trace: str  # of its first view's gateway

    @classmethod
    def parse(cls, fields: Mapping[bytes, bytes]) -> Self:
        kinds: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        for field, value in fields.items():
            kind, _, name = field.decode().partition(":")
            kinds[kind][name] = value
        tags: dict[str, str] = {}
        for order in sorted(kinds["tags"], key=int):
            tags = json.loads(kinds["tags"][order]) | tags
        conflicted = b"conflicted" in fields
        results = {view: ViewResult.FromString(blob) for view, blob in kinds["result"].items()}
        return cls(
            id=fields[b"id"].decode(),
            name=Name(*json.loads(fields[b"name"])),
            version=fields[b"version"].decode(),
            start_ms=int(fields[b"start"]),
            until_ms=int(fields[b"until"]),
            conflicted=conflicted,
            members=frozenset(name for name, member in kinds["listener"].items() if member == b"1"),
            digests={view: FrameDigest.FromString(d) for view, d in kinds["digest"].items() if d},
            frame_keys=kinds["frame"],
            results={v: conflicted_view(v) for v in kinds["digest"]} if conflicted else results,
            tags=tags,
            trace=fields.get(b"trace", b"").decode(),
        )


def sending_key(name: Name) -> str:
    return f"sending:{part_hash(name.line, name.part_id)}:{name.attempt}"


def flight_key(line: str, part_id: str) -> str:
    return f"flight:{part_hash(line, part_id)}"


class Queue(Connection):
    def __init__(self, url: str) -> None:
        super().__init__("queue", url)

    async def frames(self, keys: Mapping[str, bytes]) -> dict[str, Frame]:
        """Those that the queue still has, by view."""
        blobs = await self.call("MGET", *keys.values()) if keys else []
        found = zip(keys, blobs, strict=True)
        return {view: Frame.FromString(blob) for view, blob in found if blob is not None}


def answering(name: Name, sending_id: str, verdict: Verdict | None) -> Command:
    """The command that ends a sending, and tells its gateways the verdict that its name has."""
    digests = []
    for view in verdict.views if verdict else ():
        digest = FrameDigest()
        digest.CopyFrom(view.frame)
        digest.ClearField("archive_file")
        digests += [view.name.encode(), digest.SerializeToString()]
    keys = sending_key(name), flight_key(name.line, name.part_id)
    blob = verdict.SerializeToString() if verdict else b""
    return *script("queue/answer"), *keys, name.attempt, name.line, sending_id, blob, *digests


def monotonic_at(moment_ms: int, now_ms: int) -> float:
    """A moment on the queue's clock, which has just read `now_ms`, on this machine's."""
    return time.monotonic() + (moment_ms - now_ms) / 1000
