"""What `up` itself keeps in the plant's folder, each as a small JSON file."""

import json
import os
import secrets
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from linewarden.archive.store import FolderStore
from linewarden.contract.errors import InputError
from linewarden.gateway.claims import is_free
from linewarden.plant.servers.server import HOST

PLANT_FOLDER = "plant"  # inside --data, apart from whatever `serve` keeps there
STATE_FILE, SECRETS_FILE, PORTS_FILE = "plant.json", "secrets.json", "ports.json"

_SECRETS = (
    *("queue_password", "ledger_password", "ray_token"),
    *("s3_access_key", "s3_secret_key", "reader_secret_key"),
)
_PORTS = range(20_000, 30_000)  # below those that Linux lends, which may go during a restart


def read(file: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        content = json.loads(file.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{file} is damaged: delete it, and it will be made again")
    return content


def write(file: Path, content: dict[str, Any]) -> None:
    """Whole or not at all. Only its owner may enter the folder, so the mode can follow."""
    FolderStore(file.parent).put(file.name, f"{json.dumps(content, indent=2)}\n".encode())
    file.chmod(0o600)


def keep_secrets(folder: Path) -> dict[str, str]:
    """Made at the first start."""
    kept = {name: secrets.token_hex(20) for name in _SECRETS} | read(folder / SECRETS_FILE)
    write(folder / SECRETS_FILE, kept)
    return kept


def keep_ports(
    folder: Path, names: Iterable[str], taken: Collection[int], wished: Mapping[str, int]
) -> dict[str, int]:
    """A free port for each name: the one that it wishes for, or else had last time, or else any."""
    last: dict[str, int] = read(folder / PORTS_FILE)
    ports: dict[str, int] = {}
    for name in names:
        choices = chain([wished.get(name), last.get(name)], map(secrets.choice, repeat(_PORTS)))
        used = {*taken, *ports.values()}
        ports[name] = next(p for p in choices if p and p not in used and is_free(HOST, p))
    write(folder / PORTS_FILE, last | ports)
    return ports


def short_path(folder: Path) -> str:
    """Another name for a folder, for this user and as long as this process lives.

    A socket's path may have only 107 bytes, and some programs pass paths through a shell.
    """
    return f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_DIRECTORY)}"
