"""The MinIO user that data teams get: it lists and reads one bucket, and does nothing else."""

from urllib.parse import urlsplit

import urllib3
from minio import MinioAdmin
from minio.credentials.providers import StaticProvider
from minio.error import MinioAdminException, MinioException

READER = "reader"  # the access key. It stays, so that a new secret key ends the old one.

_TIMEOUT_S = 20


def admit_reader(url: str, access_key: str, secret_key: str, bucket: str, reader_key: str) -> None:
    """With MinIO's root keys. It may be done again, and raises `OSError` if it fails."""
    reading = {
        "Effect": "Allow",
        "Action": ["s3:GetBucketLocation", "s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{bucket}", f"arn:aws:s3:::{bucket}/*"],
    }
    admin = MinioAdmin(
        endpoint=urlsplit(url).netloc,
        credentials=StaticProvider(access_key, secret_key),
        secure=url.startswith("https:"),
        http_client=urllib3.PoolManager(timeout=_TIMEOUT_S, retries=False),
    )
    try:
        admin.policy_add(READER, policy={"Version": "2012-10-17", "Statement": [reading]})
        admin.user_add(READER, reader_key)
        admin.policy_set(READER, user=READER)
    except (MinioAdminException, MinioException, urllib3.exceptions.HTTPError) as error:
        raise OSError(f"MinIO at {url}: {error}") from error
