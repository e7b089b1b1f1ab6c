"""The processes of a plant on one machine: their commands, folders, ports and secrets."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from linewarden.access.security import Security
from linewarden.contract.address import CONSOLE_ADDRESS
from linewarden.contract.errors import InputError
from linewarden.gateway.claims import is_free
from linewarden.plant.launcher.folder import keep_ports, keep_secrets, short_path
from linewarden.plant.launcher.ray_head import HEARTBEAT_FILE, is_beating
from linewarden.plant.servers.minio import minio_server
from linewarden.plant.servers.redis import ledger_server, queue_server
from linewarden.plant.servers.server import HOST, Server, answers_ok, private_folder
from linewarden.plant.servers.triton import triton_server
from linewarden.plant.settings import Settings

_MONITOR_ADDRESS = "127.0.0.1:9464"
_LOOPBACK_OF = {"0.0.0.0": HOST, "[::]": "[::1]"}


@dataclass(frozen=True)
class Request:
    """What `up` is asked for."""

    listen: str
    console: str | None  # None: the usual address, or another if that is taken
    monitor: str | None
    gateways: int
    queues: int
    security: Security
    options: Mapping[str, Any]  # fields of `Settings`. The environment gives the rest.


@dataclass(frozen=True)
class Layout:
    settings: Settings
    gateways: list[str]  # the addresses that were asked for
    monitors: dict[str, str]  # by the name of each gateway
    console: str  # its URL
    reader_key: str
    tiers: list[list[Server]]  # in the order in which they drain


def lay_out(folder: Path, request: Request) -> Layout:
    asked = [f"gateway-{number + 1}" for number in range(request.gateways)]
    # Only its own gateway merges a journal, so one that an earlier run left is started as well.
    owing = {entry.parent.parent.name for entry in folder.glob("gateway-*/journal/*.json")}
    gateways = [*asked, *sorted(owing - set(asked))]
    queue_names = ["queue", *(f"queue-{number + 1}" for number in range(1, request.queues))]
    hosts, ports = _places(folder, request, gateways, [*queue_names, "ledger", "minio", "ray"])
    at, keys = {name: f"{host}:{ports[name]}" for name, host in hosts.items()}, keep_secrets(folder)

    s3_keys = {name: keys[name] for name in ("s3_access_key", "s3_secret_key")}
    queues = [
        replace(queue_server(folder / name, ports[name], keys["queue_password"]), name=name)
        for name in queue_names
    ]
    ledger = ledger_server(folder / "ledger", ports["ledger"], keys["ledger_password"])
    minio = minio_server(folder / "minio", ports["minio"], *s3_keys.values())
    triton = _triton(private_folder(folder / "triton"))
    settings = Settings.read(
        queue_url=" ".join(queue.url for queue in queues),
        ledger_url=ledger.url,
        s3_url=minio.url,
        triton_address=triton.url,
        device="cpu",  # all that the fetched Triton can use
        folder=folder,
        spool=folder / "spool",
        console=at["console"],
        **s3_keys,
        **{
            k: v.absolute() if isinstance(v, Path) else v for k, v in vars(request.security).items()
        },
        **request.options,
    )
    monitors = {name: at[_monitor_of(name)] for name in gateways}
    doors = [
        _door(name, at[name], _url(monitor, settings) + "/readyz", settings, monitor=monitor)
        for name, monitor in monitors.items()
    ]
    console_url = _url(at["console"], settings)
    health = "" if settings.tls_client_ca else "/healthz"  # `up` has no client certificate
    console = _door("console", at["console"], console_url + health, settings)
    ray = _ray(ports["ray"], keys["ray_token"], settings)
    tiers = [[*doors, console], [ray], [triton, *queues, ledger, minio]]
    addresses = [at[name] for name in asked]
    return Layout(settings, addresses, monitors, console_url, keys["reader_secret_key"], tiers)


def _places(
    folder: Path, request: Request, gateways: list[str], servers: list[str]
) -> tuple[dict[str, str], dict[str, int]]:
    """The host of each gateway, monitor and console, and their ports with those of the servers."""
    groups = (
        ("--listen", request.listen, "", gateways),
        ("--monitor", request.monitor, _MONITOR_ADDRESS, list(map(_monitor_of, gateways))),
        ("--console", request.console, CONSOLE_ADDRESS, ["console"]),
    )
    hosts, fixed, wished = dict[str, str](), dict[str, int](), dict[str, int]()
    any_port = not request.security.address(request.listen)[1]
    for option, given, usual, names in groups:
        host, first = request.security.address(given or usual)
        hosts |= dict.fromkeys(names, host)
        for port, name in enumerate(names[: request.gateways] if first else [], first):
            if given and (port in fixed.values() or not is_free(host, port)):
                raise InputError(
                    f"cannot listen on {host}:{port}: the port is taken or not allowed. "
                    f"Choose another with {option}."
                )
            if given or not any_port:
                (fixed if given else wished)[name] = port
    free = [name for name in (*servers, *hosts) if name not in fixed]
    return hosts, fixed | keep_ports(folder, free, fixed.values(), wished)


def _monitor_of(gateway: str) -> str:
    return gateway.replace("gateway", "monitor")


def _url(address: str, settings: Settings) -> str:
    """At which this machine reaches what listens there."""
    host, _, port = address.rpartition(":")
    return f"{'https' if settings.tls_cert else 'http'}://{_LOOPBACK_OF.get(host, host)}:{port}"


def _door(name: str, address: str, probe: str, settings: Settings, **own: str) -> Server:
    """A gateway or the console. Its probe asks nothing of Redis, which no restart would mend."""
    folder, service = private_folder(settings.folder / name), name.partition("-")[0]
    update = {"folder": folder, "listen": address, **own}
    environment = _environment(settings.model_copy(update=update))
    return Server(name, _argv(service), environment, folder, address, partial(answers_ok, probe))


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
