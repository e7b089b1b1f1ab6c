"""Archived parts as data sets that `train` takes, and verdicts as a table.

    OUT/train/good/   OUT/train/scratch/   OUT/unlabelled/WHY/   OUT/parts.csv

A model learns one view of one product, so with several each has such a folder of its own, as
OUT/recipe=bottle/view=top.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from linewarden.archive.layout import name_hash
from linewarden.archive.source import Archive
from linewarden.contract.errors import InputError, Undecidable
from linewarden.contract.v1.frame_pb2 import PIXEL_FORMAT_MONO16, Frame
from linewarden.contract.v1.verdict_pb2 import Verdict, ViewResult
from linewarden.contract.writing import writing
from linewarden.datasets import names
from linewarden.parallel import in_order
from linewarden.preprocess.decode import decode, encode_png
from linewarden.preprocess.raw import unpack
from linewarden.quality.coco import Boxes, boxes_of, writing_coco
from linewarden.quality.labels import GOOD, TRAIN, Label, file_name, label_view
from linewarden.quality.selection import (
    NOTHING,
    Chosen,
    OnDamage,
    Selection,
    chosen_parts,
    chosen_verdicts,
)
from linewarden.quality.table import row_of, write_csv, write_parquet, writing_csv

_MANIFEST, _COCO = "parts.csv", "annotations.json"


@dataclass
class Exported:
    sets: dict[Path, Counter[Label]] = field(default_factory=dict)  # photos in each data set
    parts: int = 0
    frameless: int = 0  # parts that have no frame that can be saved as a photo
    unboxed: int = 0  # bad photos that COCO does not list


@dataclass(frozen=True)
class _Photo:
    view: str
    label: Label
    name: str
    data: bytes
    listing: tuple[tuple[int, int], Boxes] | None  # its size and boxes, if COCO lists it


def export_photos(
    archive: Archive,
    selection: Selection,
    out: Path,
    damaged: OnDamage,
    *,
    coco: bool = False,
    trust: bool = False,
) -> Exported:
    """`out` appears whole or not at all. With `trust`, unreviewed parts get the model's label."""
    taken = next(out.iterdir(), None) if out.is_dir() else out
    if taken and taken.exists():
        raise InputError(f"{taken} is in the way: give a new or empty folder")
    if coco and names.is_good(out.resolve().name):
        raise InputError(f"train would take all that is in {out} for good: give it another name")

    def prepare(chosen: Chosen) -> tuple[Chosen, list[_Photo] | InputError]:
        try:
            return chosen, list(_photos(chosen, chosen.frames(archive.store), coco, trust))
        except InputError as error:
            return chosen, error

    exported, sets = Exported(), dict[tuple[str, str], _DataSet]()
    with _unfinished(out) as folder:
        with ExitStack() as files:
            for chosen, photos in in_order(
                prepare, chosen_parts(archive.store, selection, damaged)
            ):
                if isinstance(photos, InputError):
                    damaged(str(photos))
                    continue
                exported.parts += bool(photos)
                exported.frameless += not photos
                for photo in photos:
                    with writing(out):
                        if (key := (chosen.verdict.recipe, photo.view)) not in sets:
                            sets[key] = _DataSet(folder / str(len(sets)), files, coco)
                        sets[key].add(chosen, photo)
                    exported.unboxed += bool(coco and photo.label.source and not photo.listing)
        if not sets:
            raise InputError(f"{NOTHING}, and has frames")
        for key, place in _places(list(sets)).items():
            (whole := folder / "whole" / place).parent.mkdir(parents=True, exist_ok=True)
            sets[key].folder.rename(whole)
            exported.sets[out / place] = sets[key].counts
    return exported


def export_table(
    archive: Archive,
    selection: Selection,
    out: Path,
    damaged: OnDamage,
    *,
    parquet: bool = False,
) -> int:
    """Write a table, or replace one of its kind, and say how many verdicts it has."""
    write, suffix = (write_parquet, ".parquet") if parquet else (write_csv, ".csv")
    if out.exists() and not (out.is_file() and out.resolve().suffix.lower() == suffix):
        raise InputError(f"{out} is in the way: give the table a name such as verdicts{suffix}")
    with _unfinished(out) as folder:
        if not (count := write(folder / "whole", chosen_verdicts(archive, selection, damaged))):
            raise InputError(NOTHING)
    return count


class _DataSet:
    """The photos of one view of one recipe."""

    def __init__(self, folder: Path, files: ExitStack, coco: bool) -> None:
        # Even when empty, this tells `train` that the folders beside it are of defects.
        (folder / TRAIN / GOOD).mkdir(parents=True)
        self.folder, self.counts = folder, Counter[Label]()
        columns = "file", "view", "source_of_label"
        self._add_row = files.enter_context(writing_csv(folder / _MANIFEST, *columns))
        self._coco = files.enter_context(writing_coco(folder / TRAIN / _COCO)) if coco else None

    def add(self, chosen: Chosen, photo: _Photo) -> None:
        label, file = photo.label, f"{photo.label.folder}/{photo.name}"
        (self.folder / label.folder).mkdir(parents=True, exist_ok=True)
        (self.folder / file).write_bytes(photo.data)
        self.counts[label] += 1
        own = {"file": file, "view": photo.view, "source_of_label": label.source}
        self._add_row(row_of(chosen) | own)
        if self._coco and photo.listing:
            self._coco.add(f"{label.name}/{photo.name}", *photo.listing)


def _photos(chosen: Chosen, frames: dict[str, Frame], coco: bool, trust: bool) -> Iterator[_Photo]:
    verdict, review = chosen.verdict, chosen.review
    for view in (view for view in verdict.views if view.name in frames):
        frame, label = frames[view.name], label_view(verdict, view, review, trust)
        boxes = boxes_of(view, label, review) if coco and label.source else None
        try:
            listing = None if boxes is None else (_size(frame), boxes)
            yield _Photo(view.name, label, _name(verdict, view), _as_file(frame), listing)
        except Undecidable:
            continue  # raw pixels that were wrongly declared, for which it was NOT_DECIDABLE


def _as_file(frame: Frame) -> bytes:
    """A file stays as it was sent. Raw pixels become a PNG that decodes to the same."""
    if not frame.HasField("raw"):
        return frame.encoded
    depth_unknown = frame.raw.format == PIXEL_FORMAT_MONO16 and not frame.raw.significant_bits
    return encode_png(unpack(frame.raw) if depth_unknown else decode(frame))


def _size(frame: Frame) -> tuple[int, int]:
    """Of the upright picture, on which its boxes lie."""
    height, width = decode(frame, 16).shape[:2]
    return width, height


def _name(verdict: Verdict, view: ViewResult) -> str:
    """The time comes last, since `train` keeps shots together by the last number in their names."""
    suffix = "png" if view.frame.HasField("raw") else view.frame.archive_file.rpartition(".")[2]
    time = f"{verdict.decide_time.ToDatetime():%Y%m%d%H%M%S%f}"
    return f"{file_name(verdict.part_id) or 'part'}-{name_hash(verdict)[:8]}-{time}.{suffix}"


def _places(keys: list[tuple[str, str]]) -> dict[tuple[str, str], Path]:
    """Where each data set goes in the whole. A level that would have one folder is left out."""
    views = Counter(recipe for recipe, _ in keys)
    return {
        (recipe, view): Path(
            f"recipe={quote(recipe, safe='')}" if len(views) > 1 else "",
            f"view={quote(view, safe='')}" if views[recipe] > 1 else "",
        )
        for recipe, view in keys
    }


@contextmanager
def _unfinished(out: Path) -> Iterator[Path]:
    """A hidden folder, from which what is called "whole" at last moves to `out`.

    A folder that is there is filled and not replaced: it may be a mount point, or a shell's own.
    """
    target = out.resolve()
    home = target if target.is_dir() else target.parent
    with ExitStack() as stack:
        with writing(out):
            home.mkdir(parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(".unfinished", ".", home)
        yield (folder := Path(stack.enter_context(scratch)))
        with writing(out):
            if home == target:
                for each in list((folder / "whole").iterdir()):
                    each.rename(target / each.name)
            else:
                (folder / "whole").replace(target)
