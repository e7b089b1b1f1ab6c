"""Files as parts, and their verdicts. `inspect` and `evaluate` both go this way."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from linewarden.aggregator.rules import undecided_view
from linewarden.contract.errors import Undecidable
from linewarden.contract.frames import read_frame, unreadable
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import Verdict
from linewarden.datasets.files import as_text
from linewarden.datasets.names import fold
from linewarden.inspector import Examination, Inspector


@dataclass(frozen=True)
class Part:
    id: str
    files: Mapping[str, Sequence[Path]]  # by view: one each, unless the folder is at fault
    strays: Sequence[Path] = ()  # images in its folder that are named after no view

    def frame(self, view: str) -> Frame:
        """The view's frame, or `Undecidable`."""
        file, *others = self.files[view]
        if others:
            names = as_text(file.name), as_text(others[0].name)
            raise unreadable("both {} and {} claim this view".format(*names))
        return read_frame(file)


def group_parts(images: Iterable[Path], views: Sequence[str]) -> list[Part]:
    """With one view each image is a part. With more each folder is, its files named by view."""
    if len(views) == 1:
        return [Part(as_text(image), {views[0]: [image]}) for image in images]
    by_spelling = {fold(view): view for view in views}
    folders: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for image in dict.fromkeys(images):
        view = image.stem if image.stem in views else by_spelling.get(fold(image.stem), "")
        folders[image.parent][view].append(image)
    return [
        Part(as_text(folder), {view: files[view] for view in views if view in files}, files[""])
        for folder, files in folders.items()
    ]


def examine(inspector: Inspector, part: Part, view: str) -> Examination:
    try:
        return inspector.examine(view, part.frame(view))
    except Undecidable as error:
        return Examination(undecided_view(view, error.cause, str(error)))


def judge(
    inspector: Inspector, part: Part, *, images: bool = False
) -> tuple[Verdict, dict[str, Examination]]:
    """The part's verdict, and what lies behind it by view.

    Unless its `images` are wanted, memory holds one of a part's frames at a time.
    """
    start = time.perf_counter()
    examinations = {}
    for view in part.files:
        examinations[view] = examine(inspector, part, view)
        if not images:
            examinations[view].image = None
    results = (each.result for each in examinations.values())
    return inspector.conclude(results, part.id, start), examinations
