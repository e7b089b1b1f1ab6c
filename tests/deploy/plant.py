"""What a user does with a new plant, whichever way it was started."""

import io
import json
from dataclasses import replace
from http import HTTPStatus
from http.client import HTTPConnection

import pytest
from minio import Minio, S3Error
from redis import AuthenticationError, Redis

from deploy.tools import Failed
from linewarden.plant.servers.reader import READER
from support.toy import bad_png, good_png, toy_recipe
from support.waiting import eventually


def with_work(container, folder):
    """The container, with a recipe and two photos under /work."""
    toy_recipe(folder / "recipe", deadline_ms=60_000)
    (folder / "good.png").write_bytes(good_png())
    (folder / "bad.png").write_bytes(bad_png())
    return replace(container, mounts=[*container.mounts, (folder, "/work", False)])


def judge_two_parts(client, **credentials):
    """From the image's own command. Returns the reject's verdict."""
    client.execute("linewarden", "recipes", "activate", "/work/recipe", **credentials)
    inspect = "linewarden inspect /work/recipe /work/*.png --json --server $LINEWARDEN_SERVER"
    lines = client.execute("sh", "-c", f"{inspect}; test $? = 1", **credentials).splitlines()
    bad, good = sorted(map(json.loads, lines), key=lambda verdict: verdict["part_id"])
    assert (bad["outcome"], good["outcome"]) == ("OUTCOME_NOT_OK", "OUTCOME_OK")
    return bad


def assert_refused(client, **credentials):
    with pytest.raises(Failed, match="UNAUTHENTICATED"):
        client.execute("linewarden", "recipes", "list", **credentials)


def assert_only_reads(address, secret_key, location):
    """A data team finds a reject's frame with its keys, and can change nothing."""
    s3, bucket = Minio(address, READER, secret_key, secure=False, region="us-east-1"), "linewarden"
    key = f"{location}/0-top.png"
    eventually(
        lambda: key in (each.object_name for each in s3.list_objects(bucket, f"{location}/"))
    )
    assert s3.get_object(bucket, key).read() == bad_png()
    for change in (
        lambda: s3.put_object(bucket, key, io.BytesIO(b"x"), 1),
        lambda: s3.remove_object(bucket, key),
        lambda: s3.make_bucket("another"),
    ):
        with pytest.raises(S3Error, match="AccessDenied"):
            change()


def assert_closed(redis_hosts, minio_host):
    for host in redis_hosts:
        with Redis(host, retry=None) as redis, pytest.raises(AuthenticationError):
            redis.dbsize()
    assert status_of(minio_host, 9000, "/linewarden") == HTTPStatus.FORBIDDEN


def status_of(host, port, path):
    connection = HTTPConnection(host, port, timeout=60)
    try:
        connection.request("GET", path)
        return connection.getresponse().status
    finally:
        connection.close()
