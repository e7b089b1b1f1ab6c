from pathlib import Path

import pytest

from linewarden.contract.errors import InputError
from linewarden.datasets import open_data_set, open_for_evaluation

MVTEC = """train/good/0.png train/good/1.png train/crack/0.png test/good/0.png test/crack/0.png
    test/hole/0.png ground_truth/crack/0_mask.png ground_truth/hole/0.png"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Lays out empty files under the folder "set", and works from beside it."""
    monkeypatch.chdir(tmp_path)

    def lay_out(names):
        for name in names.split():
            Path("set", name).parent.mkdir(parents=True, exist_ok=True)
            Path("set", name).touch()
        return Path("set")

    return lay_out


def training_photos(data, name=None):
    return open_data_set(data, "good", good=name)


def labelled_photos(data):
    return open_for_evaluation(data).photos


def good(data, name=None):
    return [path.relative_to("set").as_posix() for path in training_photos(data, name).good]


@pytest.mark.parametrize("part", ["", "train", "train/good"])
def test_training_takes_a_data_set_a_split_or_a_class_folder(make, part):
    assert good(make(MVTEC) / part) == ["train/good/0.png", "train/good/1.png"]


def test_training_says_what_it_left_out(make):
    data = make("OK/1.png OK/rejects/2.png NG/1.png NG/2.png 3.png")
    assert good(data) == ["OK/1.png"]
    assert training_photos(data).unused == {"NG": 2, "rejects": 1, "(in no class folder)": 1}


@pytest.mark.parametrize("layout", ["{}", "wrapped/{}"])
def test_training_never_lists_the_test_split(make, monkeypatch, layout):
    data = make(" ".join(map(layout.format, MVTEC.split())))
    train = data / layout.format("train")
    (train / "good/link").symlink_to("../../test")
    listed, iterdir = [], Path.iterdir
    monkeypatch.setattr(
        Path, "iterdir", lambda self: listed.append(self.resolve()) or iterdir(self)
    )
    assert len(good(data)) == 2
    assert listed
    assert not any("test" in folder.parts for folder in listed)


@pytest.mark.parametrize("part", ["test", "test/good", "train/../test"])
def test_training_refuses_test_data(make, part):
    with pytest.raises(InputError, match="never read for training"):
        training_photos(make(MVTEC) / part)


@pytest.mark.parametrize("part", ["test", "test/good", "test/photos"])
def test_a_folder_may_happen_to_be_called_test(make, part):
    assert good(make(f"{part}/1.png") / part) == [f"{part}/1.png"]


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("Good", "Bad"),
        ("OK", "not_ok"),
        ("normal", "abnormal"),
        ("PASS", "fail"),
        ("defect-free", "defect"),
        ("0_good_parts", "划痕"),
        ("良品", "不良"),
    ],
)
def test_class_names_are_understood(make, yes, no):
    data = make(f"{yes}/1.png {no}/1.png")
    assert good(data) == [f"{yes}/1.png"]
    assert {photo.label: photo.good for photo in labelled_photos(data)} == {yes: True, no: False}


def test_lots_and_dates_are_not_classes(make):
    data = make("1.png 2026-05-01/1.png lot_a/1.png lot7/NG/1.png lot7/OK/1.png")
    assert good(data) == ["1.png", "2026-05-01/1.png", "lot7/OK/1.png", "lot_a/1.png"]


def test_numbered_classes_are_not_lots(make):
    with pytest.raises(InputError, match="which photos"):
        training_photos(make("class_001/1.png class_002/1.png"))


def test_a_data_set_may_be_named_after_defects(make):
    data = make("tile_defects/images/ok/1.png tile_defects/images/ng/1.png") / "tile_defects"
    assert good(data) == ["tile_defects/images/ok/1.png"]


@pytest.mark.parametrize("others", ["hole/1.png", "0/1.png 1/1.png", "NG/1.png", "1.png", ""])
def test_unclear_classes_are_asked_about_and_the_answer_is_taken(make, others):
    data = make(f"smooth/1.png {others}")
    with pytest.raises(InputError, match=r"which photos.*smooth.*--good NAME"):
        training_photos(data)
    assert good(data, "smooth") == ["smooth/1.png"]
    assert "smooth/1.png" in good(data, "set")
    with pytest.raises(InputError):
        training_photos(data, "smoth")


@pytest.mark.parametrize(
    ("layout", "part"),
    [
        ("NG/1.png", "NG"),
        ("broken_large/1.png", "broken_large"),
        ("NG/lot1/1.png", "NG/lot1"),
        ("good/1.png hole/1.png", "hole"),
        ("scratch/1.png dent/1.png", ""),
    ],
)
def test_a_defect_folder_is_not_good(make, layout, part):
    data = make(layout) / part
    with pytest.raises(InputError, match="no good photos"):
        training_photos(data)
    assert {photo.good for photo in labelled_photos(data)} == {False}


@pytest.mark.parametrize("part", ["", "test", "test/crack", "test/hole"])
def test_masks_are_found_from_any_level(make, monkeypatch, part):
    data = make(MVTEC).absolute()
    monkeypatch.chdir(data / part)
    masks = {photo.label: photo.mask for photo in labelled_photos(Path())}
    expected = {
        "good": None,
        "crack": data / "ground_truth/crack/0_mask.png",
        "hole": data / "ground_truth/hole/0.png",
    }
    assert masks == {label: expected[label] for label in expected if part[5:] in label}


def test_the_masks_of_the_test_split_are_not_given_to_another(make):
    assert {photo.mask for photo in labelled_photos(make(MVTEC) / "train")} == {None}


def test_masks_are_never_photos(make):
    data = make("good/solder_mask.png bad/1.jpg bad/1_mask.png bad/2.jpg masks/bad/2.png")
    assert [
        (photo.path.name, photo.mask and photo.mask.name) for photo in labelled_photos(data)
    ] == [
        ("1.jpg", "1_mask.png"),
        ("2.jpg", "2.png"),
        ("solder_mask.png", None),
    ]
    with pytest.raises(InputError, match="masks, not its photos"):
        training_photos(make(MVTEC) / "ground_truth/hole")


def test_evaluation_prefers_test_to_val_and_never_falls_back_on_train(make):
    with pytest.raises(InputError, match="no test or val split"):
        open_for_evaluation(make("train/good/1.png"))
    assert open_for_evaluation(make("Valid/good/1.png")).source == "set/Valid"
    assert open_for_evaluation(make("test/good/1.png")).source == "set/test"


def test_evaluation_refuses_a_photo_with_no_class(make):
    with pytest.raises(InputError, match="beside the class folders"):
        labelled_photos(make("good/1.png bad/1.png 2.png"))


@pytest.mark.parametrize(
    ("photo", "labels", "text"),
    [
        ("1.png", "1.xml", "<annotation><object><bndbox>"),
        ("1.png", "1.json", '{"shapes": [{"label": "a"}]}'),
        ("images/train/1.png", "labels/train/1.txt", "0 0.5 0.5 0.1 0.2\r\n"),
    ],
)
def test_photos_with_box_labels_are_not_good_but_those_with_a_cameras_notes_are(
    make, photo, labels, text
):
    data = make(f"{photo} {labels}")
    (data / labels).write_text("exposure 1200 gain 3")
    assert good((data / photo).parent) == [photo]
    (data / labels).write_text(text)
    with pytest.raises(InputError, match="box labels"):
        training_photos((data / photo).parent)


def test_public_layouts(data):
    assert len(training_photos(data / "mvtec-bottle").good) == 209
    assert len(training_photos(data / "magnetic-tile").unused) == 5
    photos = labelled_photos(data / "mvtec-bottle")
    assert (len(photos), sum(photo.mask is not None for photo in photos)) == (83, 63)
    for name in ("neu-det", "fasteners", "label-exports/cvat-coco", "label-exports/labelme"):
        with pytest.raises(InputError, match="box labels"):
            training_photos(data / name)
