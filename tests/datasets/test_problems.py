"""What is wrong is named by file, and never makes a bad part good."""

import tracemalloc

import pytest

from linewarden.contract.errors import InputError
from linewarden.datasets import describe_data_set, open_data_set, open_for_evaluation
from support.labels import SET, coco, photo, voc, write

DENT = ("dent", 2, 4, 22, 14)
XML_BOMB = (
    '<!DOCTYPE a [<!ENTITY e0 "ha">'
    + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    + "]><annotation>&e9;</annotation>"
)
YAML_BOMB = "a0: &a0 [ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


def sound_set():
    for name in ("train/1", "train/2", "val/3"):
        photo(f"{name}.png")
        write(f"{name}.xml", voc([DENT]))


@pytest.mark.parametrize(
    ("file", "label", "words", "kept"),
    [
        ("x.xml", voc([("dent", 70, 4, 99, 14)]), "reaches outside the frame", [[70, 4, 80, 14]]),
        ("x.xml", voc([DENT, ("dent", 90, 4, 99, 9)]), "is outside the frame", [[2, 4, 22, 14]]),
        ("x.xml", voc([DENT, DENT]), "doubled", [[2, 4, 22, 14]]),
        ("x.xml", voc([("dent", 5, 5, 5, 9)]), "no area", None),
        ("x.xml", voc([DENT], size=(160, 80)), "160x80, but the photo is 80x40", None),
        ("x.xml", voc([DENT], size=(40, 80)), "40x80", None),
        ("x.xml", voc([("dent", "2,5", 4, 22, 14)]), "2,5", None),
        ("x.xml", voc([("", 2, 4, 22, 14)]), "no class name", None),
        ("x.xml", voc([DENT])[:-9], "line 5", None),
        ("x.xml", "", "no element", None),
        ("x.xml", XML_BOMB, "XML entities", None),
        ("x.json", '{"shapes": ' + "[" * 100_000, "nested too deeply", None),
        ("x.json", '{"shapes": [], "flags": {"NG": true}}', "flag NG", None),
        ("x.txt", "0 0.5 0.5 0.1 0.1\n0 20 20 10 10", "line 2 is not in fractions", None),
        ("x.txt", "0 0,5 0,5 0,1 0,1", "line 1", None),
        ("x.xml", voc([("划痕", 2, 4, 22, 14)]).encode("gbk"), "not saved as UTF-8", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_label_is_named(file, label, words, kept):
    sound_set()
    photo("train/x.png")
    write(f"train/{file}", label)
    found = open_data_set(SET)
    assert {problem.path.name for problem in found.problems} == {file}
    assert words in describe_data_set(found)
    assert {each.path.stem: each.boxes.tolist() for each in found.train}.get("x") == kept


def test_one_report_names_every_file():
    sound_set()
    photo("train/unlabelled.png")
    write("train/cut.png", photo("train/cut.png").read_bytes()[:200])
    photo("train/case.png")
    photo("val/copy.png", seed="train/1.png")
    for name in ("train/cut", "train/orphan", "val/copy"):
        write(f"{name}.xml", voc([DENT]))
    write("train/case.xml", voc([("Dent ", *DENT[1:])]))
    found = open_data_set(SET)
    lines = describe_data_set(found).split("5 problems:\n")[1].split("\n")
    expected = ["only by case", "unreadable", "is missing", "no label", "duplicate of set/train/1"]
    names = ["case.png", "cut.png", "orphan.xml", "unlabelled.png", "copy.png"]
    for line, name, words in zip(lines, names, expected, strict=True):
        assert name in line
        assert words in line
    assert found.classes == ("dent",)
    assert [each.path.stem for each in found.train + found.validation] == ["1", "2", "case", "3"]


def test_a_photo_with_no_label_is_good_only_in_a_good_folder():
    for name in ("NG/1", "NG/2", "NG/empty", "NG/none", "OK/1"):
        photo(f"{name}.png")
    for name, scene in (("1", [DENT]), ("2", [DENT]), ("empty", [])):
        write(f"NG/{name}.xml", voc(scene))
    found = open_for_evaluation(SET)
    assert [each.good for each in found.photos] == [False, False, True]
    assert {each.path.stem for each in found.problems} == {"empty", "none"}
    assert open_data_set(SET, "good").good == [SET / "OK/1.png"]


@pytest.mark.parametrize(
    ("file", "text"),
    [("labels.csv", "image,label\n"), ("NG/0.xml", voc([DENT]))],
    ids=["csv", "xml"],
)
def test_a_stray_label_leaves_class_folders_as_they_are(file, text):
    for number in range(6):
        photo(f"OK/{number}.png")
        photo(f"NG/{number}.png")
    write(file, text)
    assert open_data_set(SET).classes == ("NG", "OK")


def test_other_files_beside_a_folder_of_images_do_not_concern_it():
    photo("images/1.png")
    write("deployment.json", '{"annotations": {}}')
    write("annotations/2.xml", voc([DENT]))
    assert open_data_set(SET / "images").good == [SET / "images/1.png"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("1.xml", XML_BOMB),
        ("1.xml", ""),
        ("1.json", ""),
        ("labels/1.txt", "0 20 20 10 10"),
        ("_annotations.csv", "filename,class,xmin,ymin,xmax,ymax\n"),
        ("export.json", '[{"image": "1.png", "annotations": []}]'),
        ("_classes.csv", "filename, dent, hole\n"),
        ("_annotations.coco.json", ""),
        ("crash_test.json", coco({"1.png": [DENT]})),
        ("all.json", coco({"1.png": [DENT]})[:-20]),
        ("all.json", coco({"renamed.png": [DENT]})),
    ],
    ids=lambda value: value[:20],
)
def test_photos_whose_labels_cannot_be_used_are_not_taken_for_good_parts(file, text):
    photo("1.png")
    photo("2.png")
    write(file, text)
    with pytest.raises(InputError, match="at least 2 labelled photos"):
        open_data_set(SET)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (YAML_BOMB + "names: *a9", "aliases"),
        ("names: " + "[" * 50, "nested"),
        ("names: [a]\n#" + "x" * 2**20, "limit"),
        ("names: {1: a}", "number them from 0"),
    ],
    ids=lambda value: value[:12],
)
def test_a_faulty_data_yaml_is_refused_in_little_memory(text, words):
    photo("1.png")
    write("1.txt", "0 0.5 0.5 0.1 0.1")
    write("data.yaml", text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=rf"data\.yaml.*{words}"):
            open_data_set(SET)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_evaluation_keeps_an_unreadable_photo_and_names_copies_of_training_photos():
    sound_set()
    photo("test/copy.png", seed="train/2.png")
    write("test/empty.png", b"")
    for name in ("copy", "empty"):
        write(f"test/{name}.xml", voc([DENT]))
    found = open_for_evaluation(SET)
    assert [len(each.boxes) for each in found.photos] == [1, 1]
    (problem,) = found.problems
    assert (problem.path.name, "set/train/2.png" in problem.text) == ("copy.png", True)
