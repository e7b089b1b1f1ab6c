"""Every tool's files give the same boxes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.datasets import Labelled, open_data_set, open_for_evaluation, read_mask
from linewarden.datasets.formats import read_labels
from linewarden.preprocess.decode import read_image
from support.labels import CLASSES, SET, coco, cvat, labelme, photo, voc, write, yolo
from support.specimens import exif, saved

DENT, SCRATCH = CLASSES
SPLITS = {
    "train": {"a": [(DENT, 2, 4, 22, 14), (SCRATCH, 30, 5.5, 70, 35)], "b c.1": []},
    "val": {"é": [(SCRATCH, 0, 0, 80, 40)]},
    "test": {"t": [(DENT, 10, 10, 20, 20)]},
}
NAMES = f"nc: 2\nnames: [{DENT}, {SCRATCH}]\n"


def each_photo(photos, labels, as_label):
    for split, scenes in SPLITS.items():
        for name, scene in scenes.items():
            photo(photos.format(split=split, name=name))
            write(labels.format(split=split, name=name), as_label(scene))


def each_split(photos, labels, as_label, named="{name}.png"):
    for split, scenes in SPLITS.items():
        for name in scenes:
            photo(photos.format(split=split, name=name))
        files = {named.format(split=split, name=name): scene for name, scene in scenes.items()}
        write(labels.format(split=split), as_label(files))


def voc_kit():
    each_photo("VOC2007/JPEGImages/{name}.JPG", "VOC2007/Annotations/{name}.xml", voc)
    write("VOC2007/ImageSets/Main/dent_train.txt", "a 1\n")
    for split, scenes in (SPLITS | {"trainval": SPLITS["train"] | SPLITS["val"]}).items():
        write(f"VOC2007/ImageSets/Main/{split}.txt", "\n".join(scenes))


def labelimg():
    each_photo("{split}/{name}.png", "{split}/{name}.xml", lambda scene: voc(scene, size=(0, 0)))


def labelimg_yolo():
    each_photo("{split}/{name}.png", "{split}/{name}.txt", yolo)
    for split in SPLITS:
        write(f"{split}/classes.txt", "\n".join(CLASSES) + "\n")


def ultralytics():
    each_photo("images/{split}/{name}.png", "labels/{split}/{name}.txt", yolo)
    write("steel.yaml", f"path: C:\\x\ntrain: images/train\nnames:\n  1: {SCRATCH}\n  0: {DENT}\n")


def roboflow_polygons():
    each_photo("{split}/images/{name}.png", "{split}/labels/{name}.txt", lambda s: yolo(s, True))
    write("data.yaml", NAMES + "train: ../nowhere/train/images\n")
    write("README.roboflow.txt", "2 classes")


def yolo_with_own_folder_names():
    each_photo("images/x{split}/{name}.png", "labels/x{split}/{name}.txt", yolo)
    write("data.yaml", NAMES + "".join(f"{split}: D:\\a\\images\\x{split}\n" for split in SPLITS))


def darknet():
    each_photo("obj_train_data/{name}.png", "obj_train_data/{name}.txt", yolo)
    write("obj.names", "\n".join(CLASSES))
    for split, scenes in SPLITS.items():
        write(f"{split}.txt", "".join(f"data/obj_train_data/{name}.png\n" for name in scenes))


def roboflow_coco():
    each_split("{split}/{name}.png", "{split}/_annotations.coco.json", coco)


def cvat_coco():
    each_split("images/{name}.png", "annotations/instances_{split}.json", coco)


def coco_2017():
    files = "{split}2017/{name}.png", "annotations/instances_{split}2017.json"
    each_split(*files, coco, named="C:\\{split}\\{name}.png")


def cvat_xml():
    each_split("{split}/images/{name}.png", "{split}/annotations.xml", cvat)


def labelme_folders():
    each_photo("{split}/{name}.png", "{split}/{name}.json", labelme)


LAYOUTS = [
    *(voc_kit, labelimg, labelimg_yolo, ultralytics, roboflow_polygons, yolo_with_own_folder_names),
    *(darknet, roboflow_coco, cvat_coco, coco_2017, cvat_xml, labelme_folders),
]


def scenes(examples, classes):
    return {
        each.path.stem: [
            (classes[label], *box) for label, box in zip(each.labels, each.boxes, strict=True)
        ]
        for each in examples
    }


def as_windows_saves_it(encoding):
    for file in [file for file in SET.rglob("*") if file.is_file()]:
        if file.suffix.lower() not in (".png", ".jpg"):
            file.write_text(file.read_text("utf-8"), encoding, newline="\r\n")
        for clutter in (f"._{file.name}", "Thumbs.db", ".DS_Store"):
            file.with_name(clutter).write_bytes(b"\0\5\x16\7")


@pytest.mark.parametrize("encoding", [None, "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("lay_out", LAYOUTS)
def test_every_layout_gives_the_same_boxes(lay_out, encoding):
    lay_out()
    if encoding:
        as_windows_saves_it(encoding)
    found = open_data_set(SET)
    assert (found.kind, found.classes, found.problems) == ("boxes", tuple(CLASSES), ())
    assert scenes(found.train, found.classes) == SPLITS["train"]
    assert scenes(found.validation, found.classes) == SPLITS["val"]
    assert [(each.width, each.height, each.good) for each in found.train] == [
        (80, 40, False),
        (80, 40, True),
    ]
    measured = open_for_evaluation(SET)
    assert [(each.label, each.boxes.tolist()) for each in measured.photos] == [
        (DENT, [[10, 10, 20, 20]])
    ]
    assert not measured.problems


@pytest.mark.parametrize("lay_out", LAYOUTS)
def test_training_opens_nothing_of_the_test_split(lay_out, monkeypatch):
    lay_out()
    opened, open_file = [], Path.open
    monkeypatch.setattr(Path, "open", lambda *a, **k: opened.append(a[0]) or open_file(*a, **k))
    open_data_set(SET)
    assert "a" in {path.stem for path in opened}
    for path in opened:
        inside = path.absolute().relative_to(SET.absolute())
        assert path.stem != "t"
        assert "test" not in str(inside) or path.name == "test.txt"


@pytest.mark.parametrize(
    ("lay_out", "folder"),
    [
        (ultralytics, "images/val"),
        (roboflow_polygons, "val"),
        (roboflow_polygons, "val/images"),
        (coco_2017, "val2017"),
    ],
)
def test_one_split_finds_its_labels(lay_out, folder, monkeypatch):
    lay_out()
    monkeypatch.chdir(SET / folder)
    found = open_for_evaluation(Path())
    assert ([each.box_labels for each in found.photos], found.problems) == ([(SCRATCH,)], ())


def test_an_unlabelled_test_split_gives_way_to_validation():
    ultralytics()
    shutil.rmtree(SET / "labels/test")
    assert open_for_evaluation(SET).source == "set (validation split)"


def test_namesakes_in_two_lots_keep_their_own_labels():
    for lot, left in (("lot1", 1), ("lot2", 2)):
        photo(f"{lot}/images/0.png")
        write(f"{lot}/labels/0.xml", voc([(DENT, left, 0, 9, 9)]))
    photo("lot2/images/1.png")
    write("lot1/labels/1.xml", voc([(DENT, 3, 0, 9, 9)]))
    found = open_for_evaluation(SET)
    assert [each.boxes[0, 0] for each in found.photos] == [1, 2]
    assert {each.path.name for each in found.problems} == {"1.png", "1.xml"}


def test_class_names_stay_as_they_were_typed():
    ultralytics()
    write("steel.yaml", "names: [no, 007]")
    assert open_data_set(SET).classes == ("007", "no")


@pytest.mark.parametrize(
    ("name", "text", "box"),
    [
        ("a.xml", voc([(DENT, 30.5, " 20 ", 10, 5)]), [10, 5, 30.5, 20]),
        ("a.txt", "0 0.5 0.5 0.5 0.5 0.93", [20, 10, 60, 30]),
        ("a.json", {"shape_type": "circle", "points": [[20, 20], [23, 24]]}, [15, 15, 25, 25]),
        ("a.json", {"shape_type": "line", "points": [[5, 9], [30, 9]]}, [4, 8, 31, 10]),
        (
            "all.xml",
            cvat({"a.png": [(DENT, 10, 15, 30, 25)]}).replace("<box", '<box rotation="90"'),
            [15, 10, 25, 30],
        ),
    ],
)
def test_shapes_become_the_boxes_around_them(name, text, box):
    photo("a.png")
    write(name, text if isinstance(text, str) else json.dumps({"shapes": [text | {"label": "x"}]}))
    assert open_for_evaluation(SET).photos[0].boxes.tolist() == [box]


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "heeded"),
    [*((each, True) for each in range(1, 9)), *((each, False) for each in range(5, 9))],
)
def test_boxes_and_masks_lie_on_their_defect_whatever_the_exif_rotation(
    orientation, heeded, file_format
):
    stored = np.zeros((40, 80), np.uint8)
    stored[8:16, 8:32] = 255
    file = write("a.jpg", saved(stored, file_format, exif=exif(orientation), lossless=True))
    upright = read_image(file)

    def bright_box(image):
        rows, columns = np.nonzero(image > 127)
        return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]

    shown = upright if heeded else stored
    write("a.xml", voc([(DENT, *bright_box(shown))], size=shown.shape[::-1]))
    assert open_for_evaluation(SET).photos[0].boxes.tolist() == [bright_box(upright)]
    masked = Labelled(file, DENT, False, write("mask.png", saved(shown, "PNG")))
    np.testing.assert_array_equal(read_mask(masked, upright.shape), upright > 127)


@given(st.data())
def test_a_damaged_label_gives_boxes_or_a_fault_but_never_an_exception(tmp_path_factory, data):
    scene = SPLITS["train"]["a"]
    clean = [(".xml", voc(scene)), (".xml", cvat({"a": scene})), (".txt", yolo(scene))]
    clean += [(".json", labelme(scene)), (".json", coco({"a": scene}))]
    suffix, text = data.draw(st.sampled_from(clean))
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.sampled_from(["", "null", "[]", "NaN", "1e999", "-1", '"', "<", "\0"]))
    file = tmp_path_factory.getbasetemp() / f"damaged{suffix}"
    file.write_text(text[:start] + patch + text[start + data.draw(st.integers(0, 8)) :], "utf-8")
    for label in read_labels(file, lambda file: CLASSES):
        assert label.fault or np.isfinite([box for _, box in label.shapes]).all()


@pytest.mark.parametrize(
    ("name", "photos", "classes", "boxes", "measured"),
    [
        ("neu-det", 1441, 6, 3318, 359),
        ("fasteners", 90, 3, 3109, 10),
        ("label-exports/cvat-coco", 41, 12, 1037, 41),
        ("magnetic-tile", 932, 6, 0, 412),
    ],
)
def test_public_data_sets_open_as_they_are(data, name, photos, classes, boxes, measured):
    found = open_data_set(data / name)
    examples = found.train + found.validation
    assert (len(examples), len(found.classes)) == (photos, classes)
    assert sum(len(each.boxes) for each in examples) == boxes
    assert len(open_for_evaluation(data / name).photos) == measured


def test_the_tools_own_files_are_read(data):
    (primitives,) = open_for_evaluation(data / "label-exports/labelme").photos
    assert (len(primitives.boxes), primitives.boxes[0].tolist()) == (7, [32, 35, 132, 135])
    (label,) = read_labels(data / "label-exports/labelimg-voc/1.xml", lambda file: [])
    assert (label.size, label.shapes[0]) == ((5028, 2280), ("dirt", (3382, 543, 3552, 784)))
