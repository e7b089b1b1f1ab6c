"""What checking a token adds to a call, in CPU time.

    python benchmarks/guard.py

It times the gateway's guard around a handler that does nothing, with 1,000 tokens in the file.
"""

import asyncio
import json
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import grpc

from linewarden.access.door import Door
from linewarden.access.security import Security
from linewarden.access.tokens import new_secret
from linewarden.contract.v1.inspection_pb2 import InspectRequest
from linewarden.gateway.guard import Guard

CALLS, ROUNDS, TOKENS = 10_000, 5, 1000


async def microseconds(door: Door, secret: str) -> float:
    async def nothing(*_: object) -> None:
        pass

    async def find(_: object) -> object:
        return handler

    guard, handler = Guard(door), grpc.unary_unary_rpc_method_handler(nothing)
    metadata = ("user-agent", "benchmark"), ("authorization", f"Bearer {secret}")
    method, request = "/linewarden.v1.InspectionService/Inspect", InspectRequest(line="a")
    details, rounds = SimpleNamespace(method=method, invocation_metadata=metadata), []
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(CALLS):
            await (await guard.intercept_service(find, details)).unary_unary(request, None)
        rounds.append((time.process_time() - start) / CALLS * 1e6)
    return sorted(rounds)[ROUNDS // 2]


if __name__ == "__main__":
    tokens = [
        {"name": f"t{number}", "roles": ["inspect"], "lines": ["a"], "secret": new_secret()}
        for number in range(TOKENS)
    ]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "tokens.json")).write_text(
            json.dumps({"format": 1, "tokens": tokens})
        )
        for name, door in ("no tokens file", Door()), ("tokens", Door(Security(file))):
            print(f"{name}: {asyncio.run(microseconds(door, tokens[0]['secret'])):.1f} µs a call")
