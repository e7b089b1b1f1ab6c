"""The contract of an object store. Another kind joins by adding its maker to STORES."""

import os

import pytest

from linewarden.archive.store import FolderStore

STORES = [FolderStore]


@pytest.fixture(params=STORES)
def store(request, tmp_path):
    return request.param(tmp_path / "archive")


def test_objects_are_put_replaced_and_listed(store):
    for key, data in [("a/b=%2F/c", b"old"), ("a/b=%2F/c", b"new"), ("a/a", b""), ("ab/c", b"x")]:
        store.put(key, data)

    assert store.keys("a") == ["a/a", "a/b=%2F/c"]
    assert [store.get(key) for key in store.keys("a")] == [b"", b"new"]


def test_what_was_never_put_is_absent(store):
    assert store.keys("a") == []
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
