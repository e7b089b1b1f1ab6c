"""Folders of files that each hold a stretch of the ledger, and how they are kept few.

A run is named FIRST_to_LAST.CHECKSUM-TAG, and holds every verdict between those cursors that
belongs in its folder. It never changes, and is removed only once a run that covers it is there. So
a writer may die, wake late or work beside another: at worst some verdicts are there twice until the
next compaction, and none is lost.

A writer that knows no checksums takes all after "_to_" for the last cursor, so a run that it merges
ends in the checksum of one of its inputs. The tag, a hash of FIRST, tells whose checksum it is.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from linewarden.archive.archiver import Entry
from linewarden.archive.layout import checksum
from linewarden.archive.store import ObjectStore
from linewarden.contract.errors import InputError

FULL_BYTES = 32 * 2**20  # a merge stops here, which bounds its memory
_FAN_IN = 3  # a run is merged with the later ones once they come to this many times its size
_TO = "_to_"


@dataclass(frozen=True)
class Run:
    key: str
    first: str
    last: str
    size: int
    checksum: str  # empty in a name that has none of its own

    def unaltered(self, data: bytes) -> bytes:
        """Its bytes, or `InputError`."""
        if self.checksum and self.checksum != checksum(data):
            raise InputError(f"{self.key} was altered: its checksum is not the one in its name")
        return data


@dataclass(frozen=True)
class Format:
    suffix: str
    encode: Callable[[Sequence[Entry]], bytes]
    merge: Callable[[Iterable[bytes]], bytes]  # of files in order, which may overlap


def list_runs(store: ObjectStore, folder: str) -> list[Run]:
    """In the ledger's order, a run before any that it covers."""
    # One listing that meets a merge can miss both its inputs and its result.
    listed = store.sizes(folder)
    while (again := store.sizes(folder)) != listed:
        listed = again
    runs = []
    for key, size in listed.items():
        cursors, _, ending = _stem(key).removeprefix(f"{folder}/").partition(".")
        first, named, last = cursors.partition(_TO)
        digest, _, tag = ending.partition("-")
        if named:
            runs.append(Run(key, first, last, size, digest if tag == _tag(first) else ""))
    # Of two runs of one stretch, every writer must keep the same, or each would remove another.
    runs.sort(key=lambda run: (run.last, _stem(run.key)), reverse=True)
    return sorted(runs, key=lambda run: run.first)


def read_runs(store: ObjectStore, folder: str) -> Iterator[tuple[Run, bytes]]:
    """Runs that hold all the folder's verdicts, in order. They overlap if a merge came between."""
    runs, reached, gone = list_runs(store, folder), "", set()
    while run := next((each for each in runs if each.last > reached), None):
        try:
            data = store.get(run.key)
        except FileNotFoundError:
            gone.add(run)
            runs = [each for each in list_runs(store, folder) if each not in gone]
        else:
            reached = run.last
            yield run, data


def append(store: ObjectStore, folder: str, entries: Sequence[Entry], kind: Format) -> None:
    """Add the folder's next verdicts, but for those that an earlier try has added."""
    tried = (run.last for run in list_runs(store, folder) if run.first <= entries[-1][0])
    written = max(tried, default="")
    if new := [entry for entry in entries if entry[0] > written]:
        _create(store, folder, new[0][0], new[-1][0], kind, kind.encode(new))


def compact(store: ObjectStore, folder: str, kind: Format, *, finished: bool = False) -> None:
    """Merge what is due. A folder that is `finished` is left with as few runs as can be."""
    while group := _due(list_runs(store, folder), finished):
        first, last = group[0].first, max(run.last for run in group)
        if last == group[0].last:
            del group[0]  # it covers the other
        else:
            try:  # what was altered must not get a checksum of its own
                merged = kind.merge(run.unaltered(store.get(run.key)) for run in group)
            except (InputError, ValueError) as error:
                raise OSError(f"a file in {folder} is damaged: {error}") from error
            _create(store, folder, first, last, kind, merged)
        for run in group:
            store.delete(run.key)


def _create(
    store: ObjectStore, folder: str, first: str, last: str, kind: Format, data: bytes
) -> None:
    store.create(f"{folder}/{first}{_TO}{last}.{checksum(data)}-{_tag(first)}{kind.suffix}", data)


def _tag(first: str) -> str:
    return checksum(first.encode())[:8]


def _stem(key: str) -> str:
    return key.rpartition(".")[0]


def _due(runs: list[Run], finished: bool) -> list[Run]:
    """The next neighbours to merge. A verdict is rewritten about log n times in all."""
    for earlier, later in pairwise(runs):
        if later.first <= earlier.last:
            return [earlier, later]
    *closed, growing = _stretches(runs)
    if finished:
        closed.append(growing)
    for stretch in closed:
        if len(stretch) > 1:
            return stretch
    for index, run in enumerate(growing):
        if run.size * _FAN_IN <= sum(later.size for later in growing[index + 1 :]):
            return growing[index:] if index + 1 < len(growing) else []
    return []


def _stretches(runs: list[Run]) -> Iterator[list[Run]]:
    """Neighbours that would fill one run, and last those that do not yet. Large runs are done."""
    stretch: list[Run] = []
    for run in runs:
        large = run.size >= FULL_BYTES // 2
        if not large:
            stretch.append(run)
        if large or sum(each.size for each in stretch) >= FULL_BYTES:
            yield stretch
            stretch = []
    yield stretch
