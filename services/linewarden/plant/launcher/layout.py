"""The processes of a plant on one machine: their commands, folders, ports and secrets."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from linewarden.contract.errors import InputError
from linewarden.gateway.claims import parse_loopback
from linewarden.gateway.client import open_channel
from linewarden.plant.launcher.folder import is_free, keep_ports, keep_secrets, short_path
from linewarden.plant.launcher.ray_head import HEARTBEAT_FILE, is_beating
from linewarden.plant.servers.minio import minio_server
from linewarden.plant.servers.redis import ledger_server, queue_server
from linewarden.plant.servers.server import HOST, PROBE_SECONDS, Server, private_folder
from linewarden.plant.servers.triton import triton_server
from linewarden.plant.settings import Settings

_SERVERS = "queue", "ledger", "minio", "ray"
_HEALTH_CHECK = "/grpc.health.v1.Health/Check"


@dataclass(frozen=True)
class Layout:
    settings: Settings
    gateways: list[str]  # the addresses that were asked for
    tiers: list[list[Server]]  # in the order in which they drain


def lay_out(folder: Path, listen: str, gateways: int, options: Mapping[str, Any]) -> Layout:
    """`options` are fields of `Settings`. The environment gives those that `up` does not choose."""
    host, first = parse_loopback(listen)
    names = [f"gateway-{number + 1}" for number in range(gateways)]
    asked = {name: first + number for number, name in enumerate(names)} if first else {}
    for port in asked.values():
        if not is_free(host, port):
            raise InputError(
                f"cannot listen on {host}:{port}: the port is taken or not allowed. "
                "Choose another with --listen."
            )
    # Only its own gateway merges a journal, so one that an earlier run left is started as well.
    owing = {entry.parent.parent.name for entry in folder.glob("gateway-*/journal/*.json")}
    names += sorted(owing - set(names))
    unasked = [*_SERVERS, *(name for name in names if name not in asked)]
    ports, keys = asked | keep_ports(folder, unasked, asked.values()), keep_secrets(folder)

    s3_keys = {name: keys[name] for name in ("s3_access_key", "s3_secret_key")}
    queue = queue_server(folder / "queue", ports["queue"], keys["queue_password"])
    ledger = ledger_server(folder / "ledger", ports["ledger"], keys["ledger_password"])
    minio = minio_server(folder / "minio", ports["minio"], *s3_keys.values())
    triton = _triton(private_folder(folder / "triton"))
    settings = Settings.read(
        queue_url=queue.url,
        ledger_url=ledger.url,
        s3_url=minio.url,
        triton_address=triton.url,
        device="cpu",  # all that the fetched Triton can use
        folder=folder,
        spool=folder / "spool",
        **s3_keys,
        **options,
    )
    doors = [_gateway(name, f"{host}:{ports[name]}", settings) for name in names]
    ray = _ray(ports["ray"], keys["ray_token"], settings)
    tiers = [doors, [ray], [triton, queue, ledger, minio]]
    return Layout(settings, [door.url for door in doors[:gateways]], tiers)


def _gateway(name: str, address: str, settings: Settings) -> Server:
    folder = private_folder(settings.folder / name)
    environment = _environment(settings.model_copy(update={"folder": folder, "listen": address}))
    return Server(name, _argv("gateway"), environment, folder, address, partial(_serves, address))


def _triton(folder: Path) -> Server:
    """On a socket in its private folder, since whoever reaches Triton can run code in it."""
    number = folder.stat().st_ino % 10**9  # in place of a port, it names what is in /dev/shm
    return triton_server(folder, number, host=f"unix:{short_path(folder)}/socket")


def _ray(port: int, token: str, settings: Settings) -> Server:
    folder = private_folder(settings.folder / "ray")
    scratch = folder / "tmp"
    own = {"RAY_AUTH_TOKEN": token, "RAY_GCS_SERVER_PORT": str(port), "TMPDIR": str(scratch)}

    def sweep() -> None:
        (folder / HEARTBEAT_FILE).unlink(missing_ok=True)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(exist_ok=True)

    environment, ready = _environment(settings) | own, partial(is_beating, folder)
    return Server("ray", _argv("ray"), environment, folder, f"{HOST}:{port}", ready, sweep)


def _argv(service: str) -> tuple[str, ...]:
    return sys.executable, "-P", "-m", "linewarden", "service", service


def _environment(settings: Settings) -> dict[str, str]:
    """Without proxies, through which clients would try to reach even loopback."""
    variables = {"OPENBLAS_NUM_THREADS": "1"} | settings.environment()
    return {name: value for name, value in variables.items() if not name.lower().endswith("_proxy")}


def _serves(address: str) -> bool:
    """Whatever it answers: a gateway that has lost Redis is not mended by a restart."""
    try:
        with open_channel(address) as channel:
            check: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_HEALTH_CHECK)
            check(b"", timeout=PROBE_SECONDS)
    except grpc.RpcError as error:
        return error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED  # flooded, but alive
    return True
