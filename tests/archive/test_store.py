"""The contract of an object store, which a folder and real MinIO both keep."""

import os

import pytest

from linewarden.archive import s3
from linewarden.archive.store import FolderStore
from linewarden.contract.errors import InputError
from support.parts import bucket
from support.real import ACCESS_KEY, SECRET, free_port


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "archive")
    return bucket(request.getfixturevalue("real_minio"))


def test_objects_are_put_replaced_and_listed(store):
    for key, data in [("a/b=%2F/c", b"old"), ("a/b=%2F/c", b"new"), ("a/a", b""), ("ab/c", b"x")]:
        store.put(key, data)

    assert store.keys("a") == ["a/a", "a/b=%2F/c"]
    assert [store.get(key) for key in store.keys("a")] == [b"", b"new"]


def test_a_listing_gives_sizes_or_folders(store):
    for key in ("a/b=%2F/c/d", "a/b", "a/c/d"):
        store.put(key, key.encode())

    assert store.sizes("a") == {"a/b": 3, "a/b=%2F/c/d": 11, "a/c/d": 5}
    assert store.folders("a") == ["a/b=%2F", "a/c"]


@pytest.mark.parametrize("size", [5, 8 * 2**20])
def test_creating_never_replaces(store, size):
    first = os.urandom(size)
    for data in (first, *[bytes(size)] * 8):
        store.create("a/b=%2F%20/c", data)

    assert store.get("a/b=%2F%20/c") == first


def test_a_range_of_a_large_object_is_read(store):
    data = os.urandom(6 * 2**20)
    store.put("a/b", data)

    assert store.get("a/b") == data
    assert [store.get("a/b", 0, 3), store.get("a/b", 7, 3)] == [data[:3], data[7:10]]


def test_objects_and_folders_are_removed_and_no_others(store, monkeypatch):
    monkeypatch.setattr(s3, "_DELETE_BATCH", 2)
    for key in ("a/b/1", "a/b/2/3", "a/b/%2F", "a/bc/1", "a/bc/2"):
        store.put(key, b"")

    store.delete("a/bc/1")
    while store.trim("a/b"):
        pass

    assert store.keys("a") == ["a/bc/2"]


def test_what_was_never_put_is_absent(store):
    store.delete("a/b")
    assert (store.keys("a"), store.folders("a"), store.trim("a")) == ([], [], False)
    with pytest.raises(FileNotFoundError):
        store.get("a/b")


@pytest.mark.parametrize("key", ["", "/a", "../a", "a/../../b", "a//b", "a/.b"])
def test_a_key_cannot_leave_the_store(store, key):
    with pytest.raises(ValueError, match="is not a key"):
        store.put(key, b"")


def test_a_failed_write_leaves_the_old_file_and_its_retry_no_litter(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("no space left")

    store = FolderStore(tmp_path)
    store.put("a/b", b"old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises(OSError, match="no space"):
            store.put("a/b", b"new")
    assert (store.keys("a"), store.get("a/b")) == (["a/b"], b"old")

    store.put("a/b", b"new")

    assert [path.name for path in (tmp_path / "a").iterdir()] == ["b"]


def assert_every_call_fails(store):
    """And never as if the object were merely absent."""
    calls = [(write, "a/b", b"") for write in (store.put, store.create)]
    calls += [(call, "a/b") for call in (store.get, store.keys, store.delete, store.trim)]
    for call, *arguments in calls:
        with pytest.raises(OSError, match="bucket") as caught:
            call(*arguments)
        assert not isinstance(caught.value, FileNotFoundError)


def test_a_dead_server_or_a_wrong_secret_is_an_error(real_minio):
    for url, secret in [(f"http://127.0.0.1:{free_port()}", SECRET), (real_minio.url, "wrong")]:
        assert_every_call_fails(s3.S3Store(url, ACCESS_KEY, secret, "bucket", "us-east-1"))


def test_a_frozen_server_is_an_error(real_minio, monkeypatch):
    monkeypatch.setattr(s3, "_TIMEOUT_S", 0.05)
    with real_minio.frozen():
        assert_every_call_fails(bucket(real_minio))


@pytest.mark.parametrize(
    ("url", "name"),
    [("127.0.0.1:9000", "bucket"), ("http://127.0.0.1/a", "bucket"), ("http://127.0.0.1", "a/b")],
)
def test_a_wrong_url_or_bucket_name_is_refused(url, name):
    with pytest.raises(InputError):
        s3.S3Store(url, "key", "secret", name, "us-east-1")
