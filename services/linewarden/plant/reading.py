"""The bucket in the data folder of an `up`, whether that runs or not."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from linewarden.contract.errors import InputError
from linewarden.gateway.claims import sole_use_of
from linewarden.plant.launcher.child import Child, Patience
from linewarden.plant.launcher.folder import (
    PORTS_FILE,
    SECRETS_FILE,
    keep_ports,
    keep_secrets,
    read,
)
from linewarden.plant.servers.minio import minio_server
from linewarden.plant.servers.server import HOST, private_folder
from linewarden.plant.settings import BucketSettings

_KEYS = "s3_access_key", "s3_secret_key"


@contextmanager
def bucket_of_up(folder: Path) -> Iterator[BucketSettings]:
    """Only MinIO can read its files, so for a plant that is stopped it runs meanwhile."""
    with ExitStack() as stack:
        try:
            stack.enter_context(sole_use_of(folder))
        except InputError:
            pass  # `up` has the folder, and MinIO with it
        else:
            stack.enter_context(_running_minio(folder))
        secrets, port = read(folder / SECRETS_FILE), read(folder / PORTS_FILE).get("minio")
        keys = {name: secrets.get(name) for name in _KEYS}
        yield BucketSettings.read(s3_url=f"http://{HOST}:{port}", **keys)


@contextmanager
def _running_minio(folder: Path) -> Iterator[None]:
    port, secrets = keep_ports(folder, ["minio"], (), {})["minio"], keep_secrets(folder)
    server = minio_server(folder / "minio", port, *(secrets[name] for name in _KEYS))

    async def start() -> Child:
        return Child(server, private_folder(folder / "logs"), lambda: None, Patience())

    with asyncio.Runner() as runner:
        child = runner.run(start())
        try:
            runner.run(child.started())
            yield
        finally:
            runner.run(child.stop())
