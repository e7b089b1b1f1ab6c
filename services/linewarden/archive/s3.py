"""The object store on plain S3 calls: MinIO, or any service that speaks the same."""

import io
import mimetypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.datatypes import Object
from minio.deleteobjects import DeleteObject
from minio.error import MinioException, S3Error
from minio.helpers import check_bucket_name, md5sum_hash

from linewarden.archive.store import checked
from linewarden.contract.errors import InputError

_TIMEOUT_S = 5.0  # of silence. Large objects go in pieces of 5 MiB, each with this long.
_CONNECTIONS = 32
_DELETE_BATCH = 250


class S3Store:
    """Objects in one bucket, which the first write makes if need be. Any thread may use it.

    A call fails within seconds of the server falling silent. A write may still land after that.
    """

    def __init__(self, url: str, access_key: str, secret_key: str, bucket: str, region: str):
        self._bucket, self._name = bucket, f"bucket {bucket} at {url}"
        self._http = _Connections(timeout=_TIMEOUT_S, retries=False, maxsize=_CONNECTIONS)
        scheme, host, path, *_ = urlsplit(url)
        if scheme not in ("http", "https") or not host or "@" in host or path.strip("/"):
            raise InputError("the S3 URL must be a scheme and a host, as in http://127.0.0.1:9000")
        try:
            check_bucket_name(bucket)
            self._client = Minio(
                host,
                access_key,
                secret_key,
                secure=scheme == "https",
                region=region,
                http_client=self._http,
            )
        except ValueError as error:
            raise InputError(f"{self._name} cannot be used: {error}") from error

    def put(self, key: str, data: bytes) -> None:
        def write() -> None:
            self._client.put_object(self._bucket, key, io.BytesIO(data), len(data), _type(key))

        self._write(checked(key), write)

    def create(self, key: str, data: bytes) -> None:
        def write() -> None:
            url = self._client.presigned_put_object(self._bucket, key)  # it has no conditional PUT
            checksum = str(md5sum_hash(data))
            headers = {"If-None-Match": "*", "Content-Type": _type(key), "Content-MD5": checksum}
            response = self._http.request("PUT", url, body=data, headers=headers)
            if response.status not in (HTTPStatus.OK, HTTPStatus.PRECONDITION_FAILED):
                raise S3Error.fromxml(response)

        self._write(checked(key), write)

    def get(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        checked(key)
        with self._asking_for(key):
            response = self._client.get_object(self._bucket, key, start, length or 0)
            try:
                return response.read()
            finally:
                response.release_conn()

    def sizes(self, folder: str) -> dict[str, int]:
        found = self._list(folder, recursive=True)
        return dict(sorted((str(each.object_name), each.size or 0) for each in found))

    def keys(self, folder: str) -> list[str]:
        return list(self.sizes(folder))

    def folders(self, folder: str) -> list[str]:
        found = self._list(folder, recursive=False)
        return sorted(str(each.object_name).removesuffix("/") for each in found if each.is_dir)

    def delete(self, key: str) -> None:
        checked(key)
        with suppress(FileNotFoundError), self._asking_for(key):
            self._client.remove_object(self._bucket, key)

    def trim(self, folder: str) -> bool:
        found = list(islice(self._list(folder, recursive=True), _DELETE_BATCH))
        doomed = [DeleteObject(str(each.object_name)) for each in found]
        with self._asking_for(folder):
            for error in self._client.remove_objects(self._bucket, doomed):
                raise OSError(f"{self._name} will not delete {error.name}: {error.message}")
        return len(found) == _DELETE_BATCH

    def _list(self, folder: str, recursive: bool) -> Iterator[Object]:
        checked(folder)
        with suppress(FileNotFoundError), self._asking_for(folder):
            yield from self._client.list_objects(self._bucket, f"{folder}/", recursive)

    def _write(self, key: str, write: Callable[[], None]) -> None:
        with suppress(FileNotFoundError), self._asking_for(key):
            return write()
        with suppress(FileExistsError), self._asking_for(key):
            self._client.make_bucket(self._bucket)
        with self._asking_for(key):
            return write()

    @contextmanager
    def _asking_for(self, key: str) -> Iterator[None]:
        """The client raises `SyntaxError` or `ValueError` for an answer that is not S3's XML."""
        try:
            yield
        except S3Error as error:
            kind = _ERRORS.get(error.code, OSError)
            raise kind(f"{self._name}, {key}: {error.code}: {error.message}") from error
        except (MinioException, urllib3.exceptions.HTTPError, SyntaxError, ValueError) as error:
            raise OSError(f"{self._name} fails: {error}") from error


class _Connections(urllib3.PoolManager):
    """Asks once more if a connection is reset: MinIO drops one whose PUT it answered unread."""

    def urlopen(self, *arguments: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        with suppress(urllib3.exceptions.ProtocolError):
            return super().urlopen(*arguments, **options)
        return super().urlopen(*arguments, **options)


_ERRORS: dict[str | None, type[OSError]] = {
    "NoSuchKey": FileNotFoundError,
    "NoSuchBucket": FileNotFoundError,
    "BucketAlreadyOwnedByYou": FileExistsError,
}


def _type(key: str) -> str:
    """So that a browser shows a picture, and does not just download it."""
    return mimetypes.guess_type(key.rpartition("/")[2])[0] or "application/octet-stream"
