"""A candidate in a process of its own, at the lowest priority.

So it holds no lock and no memory of the server's, gives way on the CPU, and crashes alone. The two
talk over a socket, in messages that each follow their length:

    candidate   why it cannot run, or nothing
    server      a part's views as JSON, and then a Frame for each
    candidate   its Verdict, with CPU time for `elapsed_ms`
"""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from io import BufferedRWPair
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict

NICENESS = 19

_LENGTH_BYTES = 4
_LOAD_S, _PART_S = 600, 120  # after which the process ends itself, even if its server is gone


class Candidate:
    """One part at a time. Once its process has ended, a call raises `ChildProcessError`."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.ended = asyncio.Event()

    async def judge(self, frames: Mapping[str, Frame]) -> Verdict:
        await self._send(json.dumps(list(frames)).encode())
        for frame in frames.values():
            await self._send(frame.SerializeToString())
        return Verdict.FromString(await self.receive())

    async def receive(self) -> bytes:
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return await self._reader.readexactly(length)
        except (EOFError, ConnectionError) as error:
            self.ended.set()
            raise ChildProcessError("its process crashed, hung or was killed") from error

    async def _send(self, message: bytes) -> None:
        with suppress(ConnectionError):  # the answer that never comes will tell
            if not self._writer.is_closing():
                self._writer.write(len(message).to_bytes(_LENGTH_BYTES))
                self._writer.write(message)
                await self._writer.drain()


@asynccontextmanager
async def running(folder: Path) -> AsyncIterator[Candidate]:
    """Yields once the recipe is loaded and proven. `InputError` says why it cannot be."""
    async with AsyncExitStack() as stack:
        ours, theirs = socket.socketpair()
        with theirs:
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            stack.callback(writer.transport.abort)
            # Not through asyncio, whose faster loop forks. The group spares it a terminal's Ctrl-C.
            command = sys.executable, "-P", "-m", __name__, folder.absolute()
            process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, process_group=0
            )
        stack.push_async_callback(asyncio.to_thread, process.wait)
        stack.callback(process.kill)
        niceness = max(NICENESS, os.getpriority(os.PRIO_PROCESS, 0))
        os.setpriority(os.PRIO_PROCESS, process.pid, niceness)
        candidate = Candidate(reader, writer)
        if fault := await candidate.receive():
            raise InputError(fault.decode())
        yield candidate


def _serve(folder: str, server: BufferedRWPair) -> None:
    def receive() -> bytes:
        return server.read(int.from_bytes(server.read(_LENGTH_BYTES)))

    def send(message: bytes) -> None:
        signal.alarm(0)
        server.write(len(message).to_bytes(_LENGTH_BYTES) + message)
        server.flush()

    signal.alarm(_LOAD_S)
    from linewarden.inspector import Inspector  # here, as the server may run no models itself

    try:
        inspector = Inspector(folder)
    except Exception as error:
        send((str(error) or type(error).__name__).encode(errors="replace"))
        return
    send(b"")
    while views := receive():
        frames = {view: Frame.FromString(receive()) for view in json.loads(views)}
        signal.alarm(_PART_S)
        start = time.process_time()
        verdict = inspector.inspect(frames)
        verdict.elapsed_ms = (time.process_time() - start) * 1000
        send(verdict.SerializeToString())


if __name__ == "__main__":
    with suppress(OSError):  # Linux alone has it: when memory runs out, this goes first
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(ConnectionError):
        _serve(sys.argv[1], socket.socket(fileno=0).makefile("rwb"))
