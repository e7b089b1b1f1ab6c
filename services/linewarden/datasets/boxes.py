"""Telling a data set with box labels from a folder of good photos."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from linewarden.contract.errors import InputError

_IMAGE_FOLDERS = ("images", "jpegimages")
_LABEL_FOLDERS = ("labels", "Labels", "annotations", "Annotations", "ANNOTATIONS")
_SAMPLE_FILES, _SAMPLE_BYTES = 50, 2**16

# By content, because cameras also leave XML, JSON and text beside their photos.
_BOXES = {
    ".xml": re.compile(rb"<(bndbox|box |polygon )"),  # Pascal VOC, CVAT
    ".json": re.compile(rb'"(bbox|shapes|categories)"\s*:\s*\[\s*[{\d]'),  # COCO, LabelMe
    ".txt": re.compile(rb"\A(\xef\xbb\xbf)?\d+( [01](\.\d+)?){4,}\s*$", re.MULTILINE),  # YOLO
}


def refuse_box_labels(photos: Iterable[Path]) -> None:
    for folder in dict.fromkeys(photo.parent for photo in photos):
        for labels in _label_folders(folder.absolute()):
            files = (file for file in labels.glob("*.*") if file.suffix.lower() in _BOXES)
            for file in islice(filter(Path.is_file, files), _SAMPLE_FILES):
                with file.open("rb") as stream:
                    if _BOXES[file.suffix.lower()].search(stream.read(_SAMPLE_BYTES)):
                        raise InputError(
                            f"the photos in {folder} have box labels, such as {file}, so they "
                            "cannot be taken for good parts. Detectors are not supported yet: "
                            "give a folder of good photos, or class folders such as good and bad."
                        )


def _label_folders(folder: Path) -> Iterator[Path]:
    """Where labelling tools put the labels of photos in x, x/images or x/images/train."""
    yield folder
    for images in (folder, folder.parent):
        if images.name.casefold() in _IMAGE_FOLDERS:
            for name in _LABEL_FOLDERS:
                yield images.with_name(name)
                if images != folder:
                    yield images.with_name(name) / folder.name
