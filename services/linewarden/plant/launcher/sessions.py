"""Each child leads a session, so that whatever it starts can be found, even as an orphan."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from linewarden.plant.servers.server import Server

_REAP_S = 10  # a process that waits for a hung disk cannot be killed

# Has the kernel kill the child when its parent dies (PR_SET_PDEATHSIG), and then becomes the child.
_TETHER = """
import ctypes, os, signal, sys
ctypes.CDLL(None).prctl(1, signal.SIGKILL)
if os.getppid() == int(sys.argv[1]):
    os.execv(sys.argv[2], sys.argv[2:])
"""


async def start(server: Server, log: Path) -> asyncio.subprocess.Process:
    tether = sys.executable, "-I", "-S", "-c", _TETHER, str(os.getpid())
    with log.open("ab") as output:
        return await asyncio.create_subprocess_exec(
            *tether,
            *server.argv,
            env=server.environment,
            cwd=server.folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # which also keeps Ctrl-C from it
        )


def members(session: int) -> list[psutil.Process]:
    """The session's living processes."""
    found = []
    for pid in psutil.pids():
        with suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(pid) == session:
                process = psutil.Process(pid)
                # One is a zombie from the end of its first thread, but holds its ports to the last.
                if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                    found.append(process)
    return found


def send(session: int, number: signal.Signals) -> bool:
    """Whether any process was there."""
    processes = members(session)
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
    return bool(processes)


async def end(session: int) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_REAP_S):
            while send(session, signal.SIGKILL):
                await asyncio.sleep(0.02)


def works_in(session: int, folder: Path) -> bool:
    """Tells a session that was started in this folder from a later one with the same number."""
    for process in members(session):
        with suppress(psutil.Error):
            if Path(process.cwd()).is_relative_to(folder):
                return True
    return False
