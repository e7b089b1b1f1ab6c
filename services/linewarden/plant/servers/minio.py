"""MinIO on one folder, without its console."""

from functools import partial
from pathlib import Path

from linewarden.plant.servers.fetch import fetch_minio
from linewarden.plant.servers.server import HOST, Server, answers_ok, private_folder


def minio_server(folder: Path, port: int, access_key: str, secret_key: str) -> Server:
    folder = private_folder(folder)
    argv = (str(fetch_minio()), "server", "--quiet", "--address", f"{HOST}:{port}", "buckets")
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": access_key,
        "MINIO_ROOT_PASSWORD": secret_key,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        # It would walk every object once a minute, for usage figures and lifecycle rules that the
        # plant does not use, with memory that grows with the bucket.
        "_MINIO_SCANNER": "off",
    }
    url = f"http://{HOST}:{port}"
    takes_writes = partial(answers_ok, f"{url}/minio/health/cluster")
    return Server("minio", argv, environment, folder, url, takes_writes)
