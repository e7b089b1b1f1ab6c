"""Photos and masks that a command might overlook."""

import numpy as np
import pytest

from linewarden.datasets import list_problems, open_data_set, open_for_evaluation, read_mask
from support.labels import SET, photo, pixels, voc, write
from support.specimens import deep, saved


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("classes", "named"), [(["OK"], ["valid"]), (["OK", "NG"], [])])
def test_training_names_the_photos_beside_its_splits(classes, named):
    for folder in ("train", "valid", "test", "more", "ground_truth"):
        for name in (f"{folder}/{label}/{n}.png" for label in classes for n in range(5)):
            photo(name)
    photo("loose.png")
    problems = open_data_set(SET).problems
    assert [each.path.name for each in problems] == ["loose.png", "more", *named]
    assert f"outside the train split, with {5 * len(classes)} photos" in problems[1].text


def test_an_anomaly_check_on_box_labels_names_the_photos_that_have_none():
    for name, scene in (("good", []), ("bad", [("dent", 2, 4, 22, 14)])):
        photo(f"{name}.png")
        write(f"{name}.xml", voc(scene))
    photo("forgotten.png")
    photo("Unlabelled/1.png")
    found = open_data_set(SET, "good")
    assert (found.good, found.unused) == ([SET / "good.png"], {"with boxes": 1})
    assert list_problems(found.problems) == [
        "set/Unlabelled: holds photos with no labels: left out",
        "set/forgotten.png: has no label: left out",
    ]


def test_labels_and_masks_find_photos_whose_names_came_through_a_mac():
    photo("masked/NG/pie\u0300ce.png")
    mask = write("masked/NG/pi\u00e8ce_mask.png", b"")
    (found,) = open_for_evaluation(SET / "masked").photos
    assert found.mask == mask.absolute()

    photo("boxed/pie\u0300ce.png")
    write("boxed/other.xml", voc([("dent", 2, 4, 22, 14)], file="pi\u00e8ce.png"))
    assert open_for_evaluation(SET / "boxed").photos[0].box_labels == ("dent",)


@pytest.mark.parametrize(
    "save",
    [deep, lambda x: deep(x * 255), lambda x: deep(x * 65535), lambda x: saved(x, "TIFF")],
    ids=["class numbers", "255 in 16 bits", "16 bits", "1 bit"],
)
def test_a_mask_may_have_any_depth(save):
    marked = pixels(0) > 200
    photo("NG/1.png")
    write("NG/1_mask.png", save(marked))
    (found,) = open_for_evaluation(SET).photos
    np.testing.assert_array_equal(read_mask(found, marked.shape), marked)
