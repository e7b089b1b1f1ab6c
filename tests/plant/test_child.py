"""Supervision, of a real Redis and of small programs."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager

import psutil
import pytest

from linewarden.contract.errors import InputError
from linewarden.plant.launcher import sessions
from linewarden.plant.launcher.child import LOG_BYTES, Child, Patience
from linewarden.plant.servers.redis import queue_server
from linewarden.plant.servers.server import Server
from support.real import free_port
from support.waiting import until

BRISK = Patience(probe=0.05, frozen=0.1, drain=0.5)


@asynccontextmanager
async def kept(server):
    child = Child(server, server.folder, lambda: None, BRISK)
    try:
        await child.started()
        yield child
    finally:
        await child.stop()


def script(folder, code):
    """A program that is ready once it has run this code."""
    code = f"import os, signal, subprocess, time\n{code}\nopen('ready', 'w')\ntime.sleep(600)"
    return Server("toy", (sys.executable, "-c", code), {}, folder, "", (folder / "ready").exists)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_server_that_dies_or_stays_frozen_is_replaced(tmp_path, fault):
    async def run():
        async with kept(queue_server(tmp_path, free_port(), "secret")) as child:
            first = child.pid
            os.kill(first, fault)
            await until(lambda: child.pid not in (first, None) and child.server.ready())
            assert not sessions.members(first)

    asyncio.run(run())


def test_what_a_dead_child_left_behind_is_ended(tmp_path):
    async def run():
        parent = script(tmp_path, "subprocess.Popen(['/bin/sleep', '600'], process_group=0)")
        async with kept(parent) as child:
            first = child.pid
            assert len(sessions.members(first)) == 2
            assert sessions.works_in(first, tmp_path)
            assert not sessions.works_in(first, tmp_path / "other")
            os.kill(first, signal.SIGKILL)
            await until(lambda: child.pid != first)
            assert not sessions.members(first)

    asyncio.run(run())


def test_a_child_that_will_not_drain_is_killed(tmp_path):
    async def run():
        async with kept(script(tmp_path, "signal.signal(signal.SIGTERM, signal.SIG_IGN)")) as child:
            return psutil.Process(child.pid)

    assert not sessions.members(asyncio.run(run()).pid)


def test_a_first_start_that_fails_is_an_error_that_quotes_the_log(tmp_path):
    async def run():
        async with kept(script(tmp_path, "raise SystemExit('no such disk')")):
            pass

    with pytest.raises(InputError, match=r"(?s)toy exited with 1.*no such disk"):
        asyncio.run(run())


def test_a_log_is_cut_at_its_limit_and_its_last_part_kept(tmp_path):
    async def run():
        async with kept(script(tmp_path, f"os.write(1, b'x' * {LOG_BYTES + 1})")) as child:
            await until(lambda: child.log.stat().st_size == 0)

    asyncio.run(run())
    assert (tmp_path / "toy.log.1").stat().st_size == LOG_BYTES + 1
