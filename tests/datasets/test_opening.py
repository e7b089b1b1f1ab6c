"""What kind of data set a folder is, and how it is split."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from linewarden.contract.errors import InputError
from linewarden.datasets import Example, describe_data_set, hold_out, open_data_set
from linewarden.preprocess.decode import encode_png
from support.labels import SET, photo, pixels, voc, write


def folders(**counts):
    for name, count in counts.items():
        for number in range(count):
            photo(f"{name}/{number}.png")
    return SET


def paths(examples):
    return [each.path for each in examples]


def test_class_folders_give_a_seeded_stratified_split():
    found = open_data_set(folders(OK=40, NG=20, hole=2))
    assert (found.kind, found.classes, found.good) == ("classes", ("NG", "OK", "hole"), "OK")
    assert Counter(each.label for each in found.validation) == {0: 3, 1: 6, 2: 1}
    assert all(each.good == (each.label == 1) for each in found.train)
    assert paths(open_data_set(SET).validation) == paths(found.validation)
    assert paths(open_data_set(SET, seed=1).validation) != paths(found.validation)
    assert len(open_data_set(SET, "good").good) == 40


@pytest.mark.parametrize("wrapper", ["", "unpacked/"])
def test_a_given_validation_split_is_kept(wrapper):
    counts = {"train/smooth": 5, "train/rough": 5, "valid/Rough": 2, "test/rough": 1}
    folders(**{wrapper + name: count for name, count in counts.items()})
    found = open_data_set(SET, good="smooth")
    assert (len(found.train), len(found.validation)) == (10, 2)
    assert (found.classes, found.good) == (("rough", "smooth"), "smooth")


@pytest.mark.parametrize(
    "counts",
    [{"photos": 3}, {"train/good": 3, "val/crack": 9, "test/crack": 9}, {"good": 3, "bad": 4}],
)
def test_good_photos_with_hardly_a_defect_beside_them_are_for_an_anomaly_check(counts):
    found = open_data_set(folders(**counts))
    assert (found.kind, len(found.good)) == ("good", 3)


def test_boxes_outside_the_train_split_make_no_detector():
    folders(**{"train/good": 3, "val": 1})
    write("val/0.xml", voc([("dent", 0, 0, 9, 9)]))
    assert len(open_data_set(SET).good) == 3
    with pytest.raises(InputError, match="no box in its train split"):
        open_data_set(SET, "boxes")


def test_two_good_folders_are_one_class():
    found = open_data_set(folders(good=3, OK=2, bad=5))
    assert (found.classes, found.good) == (("bad", "good"), "good")


def test_it_asks_which_class_is_good_and_none_is_an_answer():
    with pytest.raises(InputError, match="--good none"):
        open_data_set(folders(alpha=3, crack=3))
    found = open_data_set(SET, good="none")
    assert (found.classes, found.good, found.problems) == (("alpha", "crack"), None, ())
    assert "which class is good?" in describe_data_set(open_data_set(folders(beta=2, gamma=2)))


def test_a_kind_that_the_data_cannot_give_is_refused():
    folders(good=3)
    with pytest.raises(InputError, match="two classes"):
        open_data_set(SET, "classes")
    with pytest.raises(InputError, match="takes boxes"):
        open_data_set(SET, "boxes")


def test_boxes_serve_a_classifier_and_an_anomaly_check_too():
    scenes = {
        "a": [("dent", 0, 0, 9, 9), ("dent", 20, 0, 29, 9), ("hole", 0, 0, 10, 10)],
        "b": [("hole", 0, 0, 5, 5), ("ok", 0, 0, 40, 40)],
        "c": [],
        "d": [("ok", 0, 0, 40, 40)],
    }
    for name, scene in scenes.items():
        photo(f"{name}.png")
        write(f"{name}.xml", voc(scene))
    found = open_data_set(SET, "classes")
    labels = {each.path.stem: found.classes[each.label] for each in found.train + found.validation}
    assert labels == {"a": "dent", "b": "hole", "c": found.good, "d": found.good}
    assert [path.stem for path in open_data_set(SET, "good").good] == ["c", "d"]


def test_bursts_and_augmented_copies_stay_on_one_side():
    for part in range(12):
        for shot in range(3):
            noise = np.random.default_rng(shot).normal(0, 4, pixels(0).shape)
            exposed = (pixels(part) * (0.6 + 0.1 * shot) + 20 + noise).astype(np.uint8)
            write(f"good/{part}_{shot}.png", encode_png(exposed))
            photo(f"bad/{part}_png.rf.{shot:032x}.png")
    found = open_data_set(SET)
    train, validation = (
        {(each.label, each.path.stem.split("_")[0]) for each in split}
        for split in (found.train, found.validation)
    )
    assert (len(train), len(validation)) == (20, 4)
    assert not train & validation


def test_identical_photos_still_give_a_split_and_a_warning():
    for number in range(10):
        photo(f"{'good' if number % 2 else 'bad'}/{number}.png", seed=0)
    report = describe_data_set(open_data_set(SET))
    assert "8 photos to train on, and 2 to validate" in report
    assert "labelled otherwise" in report
    assert "will flatter" in report


@given(st.lists(st.tuples(st.integers(0, 12), st.lists(st.integers(0, 3), max_size=3))))
def test_holding_out_parts_no_group_and_leaves_every_class_to_train_on(photos):
    examples = [
        Example(Path(), 1, 1, np.array(labels, np.int64), group=group) for group, labels in photos
    ]
    rest, held = hold_out(examples, 0.3, seed=0)
    assert len(rest) + len(held) == len(examples)
    assert not {each.group for each in rest} & {each.group for each in held}
    assert {label for each in rest for label in each.labels} == {
        label for _, labels in photos for label in labels
    }


def test_consecutive_shots_mostly_stay_on_one_side():
    label = np.zeros(1, np.int64)
    examples = [Example(Path(f"shot{n}.png"), 1, 1, label, group=n) for n in range(600)]

    _, held = hold_out(examples, 0.15, seed=0)

    numbers = {each.group for each in held}
    assert len(numbers) == 90
    assert sum(number + 1 not in numbers for number in numbers) <= 5
