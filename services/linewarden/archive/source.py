"""An archive as its readers take it: the objects, and whatever has the record of every verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from linewarden.archive.layout import INDEX, LOOKUP, PARTS, RECEIPTS
from linewarden.archive.ledger_file import LedgerFile
from linewarden.archive.store import FolderStore, ObjectStore
from linewarden.contract.errors import InputError

LEDGER_FILE, ARCHIVE_FOLDER = "ledger.sqlite", "archive"  # in the data folder of `serve`


@dataclass(frozen=True)
class Archive:
    store: ObjectStore
    ledger: LedgerFile | None = None  # of `serve`
    indexed: bool = False  # it is a plant's

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        """The data folder of `serve`, the archive in one, or a copy of any archive or bucket."""
        if is_data_folder(folder):
            return cls(FolderStore(folder / ARCHIVE_FOLDER), LedgerFile(folder / LEDGER_FILE))
        beside = folder.absolute().parent / LEDGER_FILE
        if folder.absolute().name == ARCHIVE_FOLDER and beside.exists():
            return cls(FolderStore(folder), LedgerFile(beside))
        indexed = any((folder / root).is_dir() for root in (INDEX, LOOKUP))
        if not (indexed or any((folder / root).is_dir() for root in (*PARTS, RECEIPTS))):
            problem = "is no archive or data folder" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {problem}")
        return cls(FolderStore(folder), indexed=indexed)


def is_data_folder(folder: Path) -> bool:
    return (folder / LEDGER_FILE).exists() or (folder / ARCHIVE_FOLDER).is_dir()
