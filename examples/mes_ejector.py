"""An MES that drives an ejector. The ejector fires unless an OK has come, so silence rejects.

    linewarden serve RECIPE
    python examples/mes_ejector.py PHOTO...

Each photo stands for a part that passes the camera, and reaches the ejector a fixed time later.
For a secured server, set LINEWARDEN_TOKEN and LINEWARDEN_CA.
"""

import argparse
import asyncio
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import grpc

from linewarden.contract.v1.verdict_pb2 import OUTCOME_OK, Verdict
from linewarden.gateway.client import DEFAULT_ADDRESS, AsyncClient

RETRY_S = 0.05


async def ask(client: AsyncClient, frame: bytes, part_id: str) -> Verdict:
    """Ask until the server is there. A retry is safe: it gets the same verdict."""
    while True:
        try:
            return await client.inspect(frame, part_id)
        except grpc.aio.AioRpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise
        await asyncio.sleep(RETRY_S)


async def convey(client: AsyncClient, photo: Path, travel_s: float) -> tuple[bool, str]:
    """Whether the part may pass when it reaches the ejector, and why."""
    passes, why = False, "no verdict came in time"
    with suppress(TimeoutError):
        async with asyncio.timeout(travel_s):  # the belt keeps its pace, whatever the server does
            try:
                verdict = await ask(client, photo.read_bytes(), part_id=str(uuid.uuid4()))
                passes, why = verdict.outcome == OUTCOME_OK, verdict.reason
            except grpc.aio.AioRpcError as error:
                why = f"{error.code().name}: {error.details()}"
            except OSError as error:
                why = f"the camera gave no frame: {error}"
            await asyncio.Event().wait()  # the rest of the way to the ejector
    return passes, why


async def run_line(
    client: AsyncClient, photos: Iterable[Path], pitch_s: float, travel_s: float
) -> None:
    async def follow(photo: Path) -> None:
        passes, why = await convey(client, photo, travel_s)
        print("pass " if passes else "EJECT", photo, f"({why})", flush=True)  # the PLC's output

    async with asyncio.TaskGroup() as belt:
        for photo in photos:
            belt.create_task(follow(photo))
            await asyncio.sleep(pitch_s)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", metavar="PHOTO", type=Path, nargs="+")
    parser.add_argument("--server", default=DEFAULT_ADDRESS)
    parser.add_argument("--line", default="example")
    parser.add_argument("--pitch", type=float, default=0.1, help="seconds between parts")
    parser.add_argument(
        "--travel",
        type=float,
        default=2.0,
        help="seconds from camera to ejector: more than the recipe's deadline",
    )
    options = parser.parse_args()
    async with AsyncClient(options.server, line=options.line) as client:
        await run_line(client, options.photos, options.pitch, options.travel)


if __name__ == "__main__":
    asyncio.run(main())
