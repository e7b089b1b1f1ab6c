"""A COCO file that is written as its photos come."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from linewarden.contract.v1.verdict_pb2 import Finding, ViewResult
from linewarden.quality.labels import GOOD, Label, defect_class, defects
from linewarden.quality.reviews import Review

_INFO = {"description": "From linewarden's archive. Every box is model-labelled."}

Boxes = Sequence[tuple[str, Finding]]  # each with its class


def boxes_of(view: ViewResult, label: Label, review: Review | None) -> Boxes | None:
    """None for a bad photo on which the model marked no defect: listed, it would read as good."""
    counted = [
        (each.label, each)
        for check in view.checks
        for each in check.findings
        if each.label in check.counts
    ]
    if label.name == GOOD:
        return counted
    said = review.label if review else ""
    marked = [
        (defect_class(said or each.label), each)
        for each in defects(view)
        if each.box.width and (each.label, each) not in counted
    ]
    return [*marked, *counted] if marked else None


class Coco:
    def __init__(self, images: TextIO, annotations: TextIO) -> None:
        self._images, self._annotations = images, annotations
        self._photos = self._boxes = 0
        self.categories: dict[str, int] = {}

    def add(self, file: str, size: tuple[int, int], boxes: Boxes) -> None:
        self._photos += 1
        photo = {"id": self._photos, "file_name": file, "width": size[0], "height": size[1]}
        _append(self._images, photo)
        for name, finding in boxes:
            self._boxes += 1
            box = finding.box
            annotation = {
                "id": self._boxes,
                "image_id": self._photos,
                "category_id": self.categories.setdefault(name, len(self.categories) + 1),
                "bbox": [box.x, box.y, box.width, box.height],
                "area": box.width * box.height,
                "iscrowd": 0,
                "attributes": {"source": "model-labelled", "confidence": finding.confidence},
            }
            _append(self._annotations, annotation)


@contextmanager
def writing_coco(path: Path) -> Iterator[Coco]:
    with (
        path.open("w", encoding="ascii") as file,
        tempfile.TemporaryFile("w+", encoding="ascii", dir=path.parent) as annotations,
    ):
        file.write(f'{{"info": {json.dumps(_INFO)}, "licenses": [],\n"images": [')
        yield (coco := Coco(file, annotations))
        file.write('],\n"annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        categories = [{"id": number, "name": name} for name, number in coco.categories.items()]
        file.write(f'],\n"categories": {json.dumps(categories)}}}\n')


def _append(file: TextIO, item: dict[str, Any]) -> None:
    file.write(f"{',' if item['id'] > 1 else ''}\n{json.dumps(item)}")
