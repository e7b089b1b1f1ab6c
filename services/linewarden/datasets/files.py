"""The images under a path, without the clutter that gathers among them."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from linewarden.contract.errors import InputError

# Formats that cannot be decoded are here too: such a file must get an error, not be overlooked.
_SUFFIX = re.compile(
    r"\.(jp(e?g|e|2)|jfif|jxl|png|bmp|dib|tiff?|webp|gif|hei[cf]|avif|p[bgpn]m|tga|exr|raw|dng"
    r"|j2[ck]|pcx|psd|hdr|dcm|cr[23]|nef|arw)",
    re.IGNORECASE,
)
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|BM.{4}\0{4}|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|GIF8[79]a|P[4-6]\n[#\d]"
    rb"|.{4}(ftyp(hei[cx]|mif1|avif)|jP  |JXL )",
    re.DOTALL,
)
_CLUTTER_FOLDERS = {
    *("__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found"),
    *("@eaDir", "#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"),  # of file servers
}


def find_images(path: Path, skip: Callable[[Path], bool] = lambda folder: False) -> list[Path]:
    """This file, or every image under this folder in natural order: 2.png before 10.png.

    A file is an image if its suffix or its first bytes say so. Folders to `skip` are not opened.
    """
    if path.is_file():
        return [path]
    return [file for file in find_files(path, skip) if is_image(file)]


def find_files(path: Path, skip: Callable[[Path], bool]) -> list[Path]:
    """Every file under this folder, in natural order. None is opened."""
    if not path.is_dir():
        problem = "is not a file or a folder" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}")
    # A link back up the tree would bring in everything beside the folder.
    seen = set(path.resolve().parents)

    def walk(folder: Path) -> Iterator[Path]:
        seen.add(folder.resolve())
        for entry in sorted(folder.iterdir(), key=_natural_key):
            if not entry.is_dir():
                if not (entry.name.startswith("._") or _is_archived_overlay(entry)):
                    yield entry
            elif not (_is_clutter(entry) or skip(entry) or _links_into(entry, seen)):
                yield from walk(entry)

    return list(walk(path))


def subfolders(folder: Path) -> list[Path]:
    """The folders directly in this one, as far as they can be seen."""
    return sorted(
        (entry for entry in folder.glob("*/") if not _is_clutter(entry)), key=_natural_key
    )


def absolute(path: Path) -> Path:
    """With "." and ".." spelt out, and links left under the names that people gave them."""
    return Path(os.path.normpath(path.absolute()))


def as_text(name: Path | str) -> str:
    r"""A file's name as valid Unicode: a byte that is not UTF-8 becomes an escape such as \xe9."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _links_into(folder: Path, seen: set[Path]) -> bool:
    return folder.is_symlink() and folder.resolve() in seen


def _is_clutter(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _CLUTTER_FOLDERS


def _is_archived_overlay(file: Path) -> bool:
    """The archive draws one beside each frame. It is no photo of a part."""
    return file.name.endswith(".overlay.jpg") and file.with_name("verdict.json").exists()


def is_image(file: Path) -> bool:
    if _SUFFIX.fullmatch(file.suffix):
        return file.is_file() or not file.exists()  # a dead link counts, but a pipe would hang
    if not file.is_file():
        return False
    try:
        with file.open("rb") as stream:
            return bool(_SIGNATURE.match(stream.read(16)))
    except OSError:
        return True  # it may be one, and whoever opens it next will say what is wrong


def _natural_key(path: Path) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path.name.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path.name
