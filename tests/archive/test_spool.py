import asyncio
import fcntl

import pytest

from linewarden.archive.layout import locations, read_part
from linewarden.archive.spool import Spool
from linewarden.archive.store import FolderStore
from linewarden.contract.v1.frame_pb2 import Frame
from support.parts import overruling, rejected


@pytest.fixture
def store(tmp_path):
    """It is down until its root, a file, is removed."""
    (tmp_path / "archive").touch()
    return FolderStore(tmp_path / "archive")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spool"


def upload(store, folder):
    """As a process that has just started."""
    asyncio.run(Spool(store, folder, 1).drain())


def test_parts_wait_on_disk_until_storage_is_back(store, folder):
    parts = [rejected(str(n)) for n in range(6)]
    for part in parts:
        Spool(store, folder, 2**20).keep(*part)
    upload(store, folder)
    assert len(list(folder.iterdir())) == len(parts)

    store.root.unlink()
    upload(store, folder)

    assert [read_part(store, location) for location in locations(store)] == parts
    assert not list(folder.iterdir())


def test_once_storage_is_back_parts_go_straight_to_it(store, folder):
    spool = Spool(store, folder, 2**20)
    spool.keep(*rejected("early"))
    store.root.unlink()
    asyncio.run(spool.drain())

    spool.keep(*rejected("late"))

    assert (len(locations(store)), list(folder.iterdir())) == (2, [])


def test_a_late_upload_does_not_replace_the_reject_that_overruled_it(store, folder):
    verdict, frames = rejected()
    Spool(store, folder, 2**20).keep(verdict, frames)
    store.root.unlink()
    Spool(store, folder, 2**20).keep(overruling(verdict), frames)

    upload(store, folder)

    assert read_part(store, verdict.archive_location) == (overruling(verdict), frames)


def test_processes_share_the_limit(store, folder):
    frame = Frame(encoded=bytes(10_000))
    for name in "ab":
        Spool(store, folder, 25_000).keep(*rejected(name, frame))

    with pytest.raises(OSError, match="is full"):
        Spool(store, folder, 25_000).keep(*rejected("c", frame))

    assert len(list(folder.iterdir())) == 2


def test_no_torn_damaged_or_busy_file_holds_up_the_rest(store, folder, caplog):
    for name in "abc":
        Spool(store, folder, 2**20).keep(*rejected(name))
    damaged, busy, _ = folder.iterdir()
    damaged.write_bytes(damaged.read_bytes().replace(b"IDAT", b"IDAt"))
    (folder / "torn.partial").write_bytes(b"PK")
    store.root.unlink()

    with busy.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        upload(store, folder)

    assert len(locations(store)) == 1
    assert {path.name for path in folder.iterdir()} == {busy.name, f"{damaged.name}.damaged"}
    assert "is damaged" in caplog.text
