"""Tiny rendered data sets with labels: grey surfaces that may have a dark spot or a bright bar."""

import cv2
import numpy as np

from linewarden.preprocess.decode import encode_png

SIDE = 96
CLASSES = ("spot", "bar")


def surface(seed, labels=()):
    """A photo with one mark for each label, each in a quarter of its own, and their boxes."""
    rng = np.random.default_rng(seed)
    image = cv2.resize(rng.normal(128, 8, (24, 24)), (SIDE, SIDE)).astype(np.uint8)
    boxes = []
    for label, quarter in zip(labels, rng.permutation(4), strict=False):
        x, y = (int(at) for at in 48 * np.array(divmod(quarter, 2)) + rng.integers(20, 29, 2))
        if label == 0:
            cv2.circle(image, (x, y), 11, 20, -1)
            boxes.append((x - 11, y - 11, x + 12, y + 12))
        else:
            image[y - 7 : y + 7, x - 16 : x + 16] = 240
            boxes.append((x - 16, y - 7, x + 16, y + 7))
    return image, boxes


def usual_labels(number):
    """A third are good, a third have a spot and a third a bar."""
    return [(), (0,), (1,)][number % 3]


def save_class_folders(folder, count):
    for number in range(count):
        labels = usual_labels(number)
        name = CLASSES[labels[0]] if labels else "good"
        _write(folder / name / f"{number}.png", encode_png(surface(number, labels)[0]))
    return folder


def save_yolo(folder, count):
    _write(folder / "data.yaml", f"names: [{', '.join(CLASSES)}]".encode())
    for number in range(count):
        labels = usual_labels(number)
        image, boxes = surface(number, labels)
        rows = [
            f"{label} {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}\n"
            for label, (x0, y0, x1, y1) in zip(labels, np.divide(boxes, SIDE), strict=True)
        ]
        _write(folder / "images" / f"{number}.png", encode_png(image))
        _write(folder / "labels" / f"{number}.txt", "".join(rows).encode())
    return folder


def _write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
