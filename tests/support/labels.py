"""Small data sets, saved as each labelling tool saves them, under the folder "set".

A scene is a photo's list of (class, left, top, right, bottom).
"""

import json
import zlib
from pathlib import Path

import numpy as np

from linewarden.preprocess.decode import encode_png

WIDTH, HEIGHT = 80, 40
CLASSES = ["dent", "划痕 é"]
SET = Path("set")


def write(name, content):
    path = SET / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def pixels(seed):
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return rng.integers(0, 255, (HEIGHT, WIDTH), np.uint8)


def photo(name, seed=None):
    return write(name, encode_png(pixels(name if seed is None else seed)))


def voc(scene, size=(WIDTH, HEIGHT), file="elsewhere.bmp"):
    things = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>\n"
        for name, left, top, right, bottom in scene
    )
    return (
        f"<annotation>\n<filename>{file}</filename><path>D:\\图\\{file}</path>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n{things}</annotation>"
    )


def yolo(scene, polygons=False):
    rows = []
    for name, left, top, right, bottom in scene:
        numbers = [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
        if polygons:
            numbers = [left, top, right, top, (left + right) / 2, bottom]
        fractions = np.reshape(numbers, (-1, 2)) / (WIDTH, HEIGHT)
        rows.append(" ".join(map(str, [CLASSES.index(name), *fractions.ravel()])) + "\n")
    return "".join(rows)


def labelme(scene):
    shapes = [
        {"label": name, "points": [box[2:], box[:2]], "shape_type": "rectangle"}
        for name, *box in scene
    ]
    return json.dumps({"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}, indent=1)


def coco(scenes):
    images, annotations = [], []
    for number, (file, scene) in enumerate(scenes.items()):
        images.append({"id": number, "file_name": file, "width": WIDTH, "height": HEIGHT})
        for name, left, top, right, bottom in scene:
            box, category = [left, top, right - left, bottom - top], CLASSES.index(name) + 1
            annotations.append({"image_id": number, "category_id": category, "bbox": box})
    categories = [{"id": n, "name": name} for n, name in enumerate(["parent", *CLASSES])]
    fields = {"images": images, "annotations": annotations, "categories": categories}
    return json.dumps(fields, indent=1)


def cvat(scenes):
    images = "".join(
        f'<image name="{file}" width="{WIDTH}" height="{HEIGHT}">\n'
        + "".join('<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(*b) for b in scene)
        + "</image>"
        for file, scene in scenes.items()
    )
    return f"<annotations>{images}</annotations>"
