"""Label files, as each labelling tool saves them. A file is known by its content, not its name."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

import numpy as np

from linewarden.contract.errors import InputError
from linewarden.contract.limits import MAX_LABEL_BYTES
from linewarden.datasets import names
from linewarden.datasets.markup import read_json, read_xml
from linewarden.recipe.parse import read_text

Box: TypeAlias = tuple[float, float, float, float]  # left, top, right, bottom
_Shapes: TypeAlias = Iterator[tuple[str, Box]]

YOLO = "YOLO"
UNREADABLE = "labels"  # as the format of a file that holds them, in whichever

# Cameras also leave text, XML and JSON beside their photos. A file that cannot be read, but starts
# like this, holds labels, and the photos must not be taken for good parts.
_LOOKS_LIKE_LABELS = {
    ".txt": re.compile(rb"^\W*\d[\d.]*([ \t,;]+-?[01]([.,]\d+)?(e-?\d+)?\b){4}", re.MULTILINE),
    ".xml": re.compile(rb"<(annotations?\b|bndbox|box |polygon |!ENTITY|!ATTLIST)"),
    ".json": re.compile(rb'"(bbox|shapes|annotations|rectanglelabels|shape_attributes)"\s*:'),
    ".csv": re.compile(rb"\A.*\b(x_?min|bbox|class|label)", re.IGNORECASE),
}
LABEL_SUFFIXES = _LOOKS_LIKE_LABELS.keys()
_LABEL_WORDS = re.compile("annotation|label|coco|instances|classes", re.IGNORECASE)
_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)
_UNKNOWN = "it is not Pascal VOC, YOLO, COCO, CVAT for images or LabelMe"


@dataclass(frozen=True)
class Label:
    """What a file says about one photo."""

    file: Path
    format: str  # empty if the file may be no label at all
    photo_names: tuple[str, ...]  # the likeliest first. They may hold folders, of any system
    shapes: tuple[tuple[str, Box], ...] = ()  # class and box: in pixels, but in fractions for YOLO
    size: tuple[int, int] | None = None  # the photo's width and height, if it states them
    fault: str = ""  # why it cannot be used


def read_labels(file: Path, yolo_classes: Callable[[Path], Sequence[str]]) -> list[Label]:
    """A label for each photo that the file speaks of, or one that has a fault."""
    suffix, start = file.suffix.lower(), b""
    try:
        with file.open("rb") as stream:
            start = stream.read(2**16).replace(b"\0", b"")
        with _as_own_fault(file):
            if suffix == ".xml":
                return _read_xml(file)
            if suffix == ".json":
                return _read_json(file)
            if suffix != ".txt":
                raise ValueError(_UNKNOWN)
            text = read_text(file, MAX_LABEL_BYTES[suffix])
        rows = tuple(_yolo_shapes(text, lambda: yolo_classes(file)))
        return [Label(file, YOLO if rows else "", (file.stem,), rows)]
    except (*_MALFORMED, OSError) as error:
        certain = _LOOKS_LIKE_LABELS[suffix].search(start) or is_named_as_labels(file)
        return [Label(file, UNREADABLE if certain else "", (file.stem,), fault=_fault(error))]


def is_named_as_labels(file: Path) -> bool:
    in_name = file.suffix.lower() != ".txt" and _LABEL_WORDS.search(file.stem)
    return bool(in_name) or names.holds_labels(file.parent.name)


@contextmanager
def _as_own_fault(file: Path) -> Iterator[None]:
    """A label that cannot be read costs its photos, and stops no command."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error).replace(str(file), "it", 1)) from error


def _read_xml(file: Path) -> list[Label]:
    root = read_xml(file)
    if root.tag == "annotation":
        photo_names = file.stem, root.findtext("filename"), root.findtext("path")
        size = root.findtext("size/width"), root.findtext("size/height")
        return [_label(file, "Pascal VOC", photo_names, size, _voc_shapes(root))]
    if root.tag != "annotations" or root.find("image") is None:
        raise ValueError(_UNKNOWN)
    return [
        _label(file, "CVAT", [each.get("name")], map(each.get, ("width", "height")), _cvat(each))
        for each in root.findall("image")
    ]


def _read_json(file: Path) -> list[Label]:
    fields = read_json(file)
    if "shapes" in fields:
        size = fields.get("imageWidth"), fields.get("imageHeight")
        photo_names = file.stem, fields.get("imagePath")
        return [_label(file, "LabelMe", photo_names, size, _labelme_shapes(fields))]
    if not all(key in fields for key in ("images", "annotations", "categories")):
        raise ValueError(_UNKNOWN)
    classes = {str(each["id"]): each["name"] for each in fields["categories"]}
    by_image = defaultdict(list)
    for annotation in fields["annotations"]:
        by_image[str(annotation["image_id"])].append(annotation)
    ids = {str(image["id"]) for image in fields["images"]}
    if len(ids) < len(fields["images"]):
        raise ValueError("two of its images have the same id")
    if strays := by_image.keys() - ids:
        raise ValueError(f"it has boxes for the image id {min(strays)}, but no such image")
    return [
        _label(
            file,
            "COCO",
            [image["file_name"]],
            map(image.get, ("width", "height")),
            _coco_shapes(by_image[str(image["id"])], classes),
        )
        for image in fields["images"]
    ]


def _label(
    file: Path, format: str, photo_names: Iterable[Any], size: Iterable[Any], shapes: _Shapes
) -> Label:
    """The shapes are read here, so that a fault in one costs only its own photo."""
    given = tuple(str(name).strip() for name in photo_names if name)
    try:
        width, height = (round(float(str(side or "").strip() or 0)) for side in size)
        named = tuple((_class_name(name), box) for name, box in shapes)
    except _MALFORMED as error:
        return Label(file, format, given, fault=_fault(error))
    return Label(file, format, given, named, (width, height) if min(width, height) > 0 else None)


def _voc_shapes(root: Element) -> _Shapes:
    for thing in root.iter("object"):
        corners = [thing.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
        if None in corners:
            raise ValueError("an object has no bndbox with xmin, ymin, xmax and ymax")
        yield thing.findtext("name", ""), _around(corners)


def _cvat(image: Element) -> _Shapes:
    for shape in image:
        fields = shape.attrib
        if shape.tag == "box":
            box = _around([fields[key] for key in ("xtl", "ytl", "xbr", "ybr")])
        elif shape.tag == "ellipse":
            x, y, across, down = (float(fields[key]) for key in ("cx", "cy", "rx", "ry"))
            box = _around([x - across, y - down, x + across, y + down])
        elif shape.tag == "mask":
            box = _from_corner([fields[key] for key in ("left", "top", "width", "height")])
        elif "points" in fields:
            box = _around(re.split("[,;]", fields["points"]), line=shape.tag == "polyline")
        else:
            raise ValueError(f"a <{shape.tag}> has no box")
        yield fields["label"], _turned(box, float(fields.get("rotation", 0)))


def _coco_shapes(annotations: list[dict[str, Any]], classes: dict[str, str]) -> _Shapes:
    for each in annotations:
        if (category := str(each["category_id"])) not in classes:
            raise ValueError(f"a box has the category id {category}, but there is no such category")
        if each.get("bbox"):
            box = _from_corner(each["bbox"])
        else:
            box = _around([number for outline in each["segmentation"] for number in outline])
        degrees = float((each.get("attributes") or {}).get("rotation", 0))  # from CVAT
        yield classes[category], _turned(box, degrees)


def _labelme_shapes(fields: dict[str, Any]) -> _Shapes:
    flags = [name for name, on in (fields.get("flags") or {}).items() if on]
    if not fields["shapes"] and not all(map(names.is_good, flags)):
        raise ValueError(f"it has the flag {flags[0]}, but no shape")
    for shape in fields["shapes"]:
        points, kind = shape["points"], shape.get("shape_type")
        if kind == "circle":
            (x, y), radius = points[0], math.dist(*points)
            points = [[x - radius, y - radius], [x + radius, y + radius]]
        yield shape["label"], _around(points, line=kind in ("line", "linestrip"))


def _yolo_shapes(text: str, find_classes: Callable[[], Sequence[str]]) -> _Shapes:
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, *values = map(float, line.split())
        except ValueError:
            index, values = -1, []
        is_box, is_polygon = len(values) in (4, 5), len(values) > 5 and len(values) % 2 == 0
        if not (index >= 0 and index % 1 == 0 and (is_box or is_polygon)):
            raise ValueError(f"line {number} is not a class number and then a box or a polygon")
        if not all(abs(value) < 2 for value in values):
            raise ValueError(f"line {number} is not in fractions of the photo's size, from 0 to 1")
        classes = find_classes()
        if classes and index >= len(classes):
            raise ValueError(f"line {number} has class {index:g}, but {len(classes)} are named")
        if is_box:  # a fifth number is a confidence
            x, y, width, height = values[:4]
            values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        yield classes[int(index)] if classes else str(int(index)), _around(values)


def _around(points: Any, line: bool = False) -> Box:
    """The box around points, in whatever order. A line is given some thickness."""
    corners = np.array(points, np.float64).reshape(-1, 2)
    if not np.isfinite(corners).all():
        raise ValueError("a coordinate is not a number")
    (left, top), (right, bottom) = corners.min(axis=0) - line, corners.max(axis=0) + line
    return float(left), float(top), float(right), float(bottom)


def _from_corner(numbers: Sequence[Any]) -> Box:
    left, top, width, height = map(float, numbers)
    return _around([left, top, left + width, top + height])


def _turned(box: Box, degrees: float) -> Box:
    """The upright box around one that is turned about its centre."""
    if not degrees:
        return box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    first, last = np.reshape(box, (2, 2))
    centre, reach = (first + last) / 2, np.array([[cos, sin], [sin, cos]]) @ (last - first) / 2
    return _around([centre - reach, centre + reach])


def _class_name(name: object) -> str:
    if name is None or not (text := str(name).strip()):
        raise ValueError("a box has no class name")
    return text.encode(errors="replace").decode()  # JSON can hold half a character


def _fault(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
