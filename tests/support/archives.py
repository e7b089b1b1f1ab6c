"""Archives of both sizes, written by their own code but with no server in front."""

import asyncio
from datetime import timedelta
from itertools import count

from linewarden.archive.archiver import Archiver, archive_part
from linewarden.archive.layout import assign_location, digest_frame
from linewarden.archive.source import Archive
from linewarden.archive.store import FolderStore
from linewarden.archive.upkeep import index_verdicts
from linewarden.contract.frames import as_frame
from linewarden.gateway.sqlite_ledger import SqliteLedger
from support.parts import NOON

DAY = 86_400


def judged(inspector, pictures, part_id, *, line="filler", seconds=0, **tags):
    """A real verdict with its place in the archive, and its frames. `pictures` may be by view."""
    named = pictures if isinstance(pictures, dict) else {"top": pictures}
    frames = {view: as_frame(picture) for view, picture in named.items()}
    verdict = inspector.inspect(frames, part_id)
    verdict.line = line
    verdict.tags.update(tags)
    verdict.decide_time.FromDatetime(NOON + timedelta(seconds=seconds))
    for view in verdict.views:
        if view.name in frames:
            view.frame.CopyFrom(digest_frame(frames[view.name]))
    assign_location(verdict, frames)
    return verdict, frames


class Served:
    """The data folder of `serve`."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.root = folder, folder / "archive"
        self.store = FolderStore(self.root)

    def add(self, *parts, archived=True):
        async def record():
            ledger = SqliteLedger(self.folder / "ledger.sqlite")
            await ledger.open()
            await asyncio.gather(*(ledger.record(*part) for part in parts))
            archiver = Archiver(ledger, self.store)
            if archived:
                await archiver.drain()
            archiver.close()
            await ledger.close()

        asyncio.run(record())

    def archive(self):
        return Archive.in_folder(self.folder)


class Planted:
    """A plant's bucket: a real one, or a copy in a folder."""

    def __init__(self, folder=None, store=None):
        self.folder = self.root = folder
        self.store, self._positions = store or FolderStore(folder), count(100)

    def add(self, *parts, archived=True, indexed=True):
        for verdict, frames in parts:
            if archived and verdict.archive_location:
                archive_part(self.store, verdict, frames)
        if indexed:
            entries = [(f"f00d-{next(self._positions):06}", verdict) for verdict, _ in parts]
            index_verdicts(self.store, entries)

    def archive(self):
        return Archive(self.store, indexed=True)
