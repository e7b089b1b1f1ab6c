"""Two Redis servers: a queue that never touches the disk, and a ledger that always does."""

import hashlib
from pathlib import Path
from urllib.parse import quote

from redis import Redis, RedisError

from linewarden.contract.limits import MAX_BYTES_IN_FLIGHT, MAX_MESSAGE_BYTES
from linewarden.plant.servers.fetch import fetch_redis
from linewarden.plant.servers.server import HOST, PROBE_SECONDS, Server, private_folder

QUEUE_MIB = 2 * MAX_BYTES_IN_FLIGHT // 2**20


def queue_server(folder: Path, port: int, password: str, max_mib: int = QUEUE_MIB) -> Server:
    return _redis("queue", folder, port, password, "appendonly no", f"maxmemory {max_mib}mb")


def ledger_server(folder: Path, port: int, password: str) -> Server:
    return _redis("ledger", folder, port, password, "appendonly yes", "appendfsync always")


def _redis(name: str, folder: Path, port: int, password: str, *own: str) -> Server:
    folder = private_folder(folder)
    lines = [
        f"bind {HOST}",
        f"port {port}",
        f"user default on #{hashlib.sha256(password.encode()).hexdigest()} ~* &* +@all",
        'save ""',
        "maxmemory-policy noeviction",
        f"proto-max-bulk-len {2 * MAX_MESSAGE_BYTES}",
        f"client-query-buffer-limit {4 * MAX_MESSAGE_BYTES}",
        *own,
    ]
    config = folder / f"{name}.conf"
    config.touch(0o600)
    config.write_text("\n".join(lines) + "\n")
    url = f"redis://:{quote(password, safe='')}@{HOST}:{port}"
    return Server(name, (str(fetch_redis()), str(config)), {}, folder, url, lambda: _answers(url))


def _answers(url: str) -> bool:
    """Not while it still reads its log."""
    try:
        with Redis.from_url(url, socket_timeout=PROBE_SECONDS) as client:
            return bool(client.ping())
    except RedisError:
        return False
