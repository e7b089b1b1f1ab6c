import ipaddress
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from redis import AuthenticationError, OutOfMemoryError, Redis

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_FRAME_BYTES, MAX_MESSAGE_BYTES
from linewarden.plant.servers import fetch
from linewarden.plant.servers.redis import queue_server
from support.real import SECRET, Running, free_port, run_queue


@pytest.mark.parametrize("name", ["queue", "ledger", "minio", "triton"])
def test_a_server_keeps_to_loopback_and_its_secret_to_itself(name, request):
    running = request.getfixturevalue(f"real_{name}")
    listening = [c.laddr for c in psutil.Process(running.process.pid).net_connections()]
    assert {address.port for address in listening} == {int(running.url.rpartition(":")[2])}
    for address in listening:
        assert ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback
    assert SECRET not in repr(running.server)
    assert running.server.folder.stat().st_mode & 0o777 == 0o700


def test_redis_wants_its_password_however_it_is_spelt(tmp_path):
    port = free_port()
    with Running(queue_server(tmp_path / "a b", port, 'p@ss "w/ord"\n#é')) as queue:
        assert Redis.from_url(queue.url).ping()
        with pytest.raises(AuthenticationError):
            Redis("127.0.0.1", port, retry=None).ping()


def test_a_kill_empties_the_queue_and_not_the_ledger(real_queue, real_ledger):
    for running, kept in ((real_queue, None), (real_ledger, b"OK")):
        Redis.from_url(running.url).set("verdict", "OK")
        with running.down():
            assert not running.server.ready()
        assert Redis.from_url(running.url).get("verdict") == kept
    assert Redis.from_url(real_ledger.url).config_get("appendfsync") == {"appendfsync": "always"}


def test_the_queue_takes_the_largest_frame(real_queue):
    queue = Redis.from_url(real_queue.url, socket_timeout=60)
    assert queue.xadd("frames", {"frame": bytes(MAX_FRAME_BYTES)})
    limits = queue.config_get("proto-max-bulk-len", "client-query-buffer-limit")
    assert min(map(int, limits.values())) > MAX_MESSAGE_BYTES


def test_a_full_queue_refuses_and_evicts_nothing(tmp_path):
    with run_queue(tmp_path, max_mib=8) as running:
        queue = Redis.from_url(running.url)
        with pytest.raises(OutOfMemoryError):
            for key in range(16):
                queue.set(key, bytes(2**20), ex=600)
        assert queue.dbsize() == key > 0


@pytest.fixture
def installer(tmp_path, monkeypatch):
    """A script in conda's place. It counts its runs, and stops half way while `fail` exists."""
    script = f"""
import pathlib, sys, time
print(file=open({str(tmp_path / "runs")!r}, "a"))
pathlib.Path(sys.argv[1], "bin").mkdir(parents=True)
time.sleep(0.2)
sys.exit("no route" if pathlib.Path({str(tmp_path / "fail")!r}).exists() else 0)
"""
    monkeypatch.setenv("LINEWARDEN_TOOLS", str(tmp_path / "tools"))
    monkeypatch.setattr(fetch, "_CONDA", (sys.executable, "-c", script))
    return lambda: len((tmp_path / "runs").read_text())


def test_fetchers_at_once_install_once_and_later_ones_not_at_all(installer, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        (program,) = set(pool.map(lambda _: fetch.fetch_redis(), range(4)))
    assert program == fetch.fetch_redis() and program.is_relative_to(tmp_path / "tools")
    assert installer() == 1


def test_a_fetch_that_fails_says_why_and_is_begun_afresh(installer, tmp_path):
    (tmp_path / "fail").touch()
    with pytest.raises(InputError, match=r"could not fetch minio-server.*no route"):
        fetch.fetch_minio()
    (tmp_path / "fail").unlink()
    assert fetch.fetch_minio().parent.is_dir()
    assert installer() == 2
