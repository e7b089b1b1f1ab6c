"""MinIO on one folder, without its console."""

from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from linewarden.plant.servers.fetch import fetch_minio
from linewarden.plant.servers.server import HOST, PROBE_SECONDS, Server, private_folder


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
    return Server("minio", argv, environment, folder, url, lambda: _takes_writes(port))


def _takes_writes(port: int) -> bool:
    try:
        with closing(HTTPConnection(HOST, port, timeout=PROBE_SECONDS)) as connection:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == HTTPStatus.OK
    except (OSError, HTTPException):
        return False
