import os

import pytest

from linewarden.contract.errors import InputError
from linewarden.datasets.files import find_images
from support.toy import good_png


def found(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return [path.relative_to(root).as_posix() for path in find_images(root)]


def test_images_come_in_natural_order_whatever_their_names(tmp_path):
    names = ["2.png", "10.JPG", "a ².Tiff", "lot9/1.bmp", "Lot10/é.webp", "瓶.jpeg"]
    assert found(tmp_path, dict.fromkeys(reversed(names), b"x")) == names


def test_only_the_archives_overlays_are_no_photos(tmp_path):
    names = ["mine/0-top.overlay.jpg", "part/0-top.jpg", "part/0-top.overlay.jpg"]
    assert found(tmp_path, dict.fromkeys([*names, "part/verdict.json"], b"x")) == names[:2]


def test_clutter_is_skipped(tmp_path):
    files = dict.fromkeys(["._1.png", ".cache/1.png", "__MACOSX/1.png"], good_png())
    files |= dict.fromkeys(
        ["Thumbs.db", ".DS_Store", "1.xml", "a.txt", "README"], b"BMW parts\n" * 3
    )
    os.mkfifo(tmp_path / "pipe.png")
    assert found(tmp_path, files) == []


def test_no_image_is_skipped_silently(tmp_path):
    files = {".hidden.png": good_png(), "a.heic": b"?", "b.gif": b"?", "empty.png": b""}
    files |= {"no_suffix": good_png(), "odd.txt": good_png(), "phone.1": b"\0\0\0\x18ftypheic"}
    (tmp_path / "z_dead.png").symlink_to("nowhere")
    assert found(tmp_path, files) == [*files, "z_dead.png"]


def test_linked_folders_are_followed_but_never_round_or_up(tmp_path):
    found(tmp_path, {"photos/1.png": b"", "elsewhere/2.png": b"", "beside/3.png": b""})
    photos = tmp_path / "photos"
    (photos / "link").symlink_to(tmp_path / "elsewhere")
    (photos / "self").symlink_to(photos)
    (photos / "up").symlink_to(tmp_path)
    (tmp_path / "elsewhere/back").symlink_to(photos)
    assert found(photos, {}) == ["1.png", "link/2.png"]


def test_a_named_file_is_taken_as_it_is_and_a_missing_one_is_an_error(tmp_path):
    (tmp_path / "notes.txt").touch()
    assert find_images(tmp_path / "notes.txt") == [tmp_path / "notes.txt"]
    with pytest.raises(InputError, match="does not exist"):
        find_images(tmp_path / "nothing")
