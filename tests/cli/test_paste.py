import cv2
import numpy as np
import pytest

from linewarden.contract.errors import InputError
from linewarden.datasets import open_for_evaluation, read_mask
from linewarden.preprocess.decode import encode_png, read_image
from linewarden.training.pasting import write_test_set
from support.command import run


def ring(seed, centre):
    """A bright ring on a dark belt."""
    image = np.random.default_rng(seed).integers(20, 30, (240, 320), np.uint8)
    return cv2.circle(image, centre, 70, 190, 24)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_png(image))


@pytest.fixture
def rings(tmp_path):
    """One good ring on the right, and on the left a ring with a pit and one with no mask."""
    pit = cv2.circle(np.zeros((240, 320), np.uint8), (100, 50), 7, 255, -1)
    save(tmp_path / "rings/test/good/0.png", ring(0, (210, 130)))
    save(tmp_path / "rings/test/pit/0.png", np.where(pit, 90, ring(1, (100, 120))).astype("u1"))
    save(tmp_path / "rings/ground_truth/pit/0_mask.png", pit)
    save(tmp_path / "rings/test/pit/unmasked.png", ring(2, (100, 120)))
    return tmp_path / "rings"


def test_a_defect_is_pasted_on_the_part_in_many_ways_and_masked(rings, tmp_path):
    done = run("paste", rings, "--out", tmp_path / "more", "--count", 12)
    assert done.returncode == 0, done.stderr
    assert "12 pit" in done.stdout and "unmasked.png: it has no mask" in done.stderr
    photos = open_for_evaluation(tmp_path / "more", None).photos
    labels = [photo.path.parent.name for photo in photos]
    assert [labels.count(label) for label in ("good", "pit", "pasted_pit")] == [1, 2, 12]

    good, places, areas = ring(0, (210, 130)), set(), set()
    for photo in (photo for photo in photos if photo.path.parent.name == "pasted_pit"):
        image = read_image(photo.path)
        mask = read_mask(photo, image.shape)
        near = cv2.dilate(mask.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
        np.testing.assert_array_equal(image[~near], good[~near])
        assert 65 < np.median(image[mask]) < 115 and (good[mask] == 190).mean() > 0.7
        places.add(tuple(np.argwhere(mask).mean(axis=0) // 30))
        areas.add(mask.sum())
    assert len(places) > 4 and max(areas) > 1.3 * min(areas)


def test_the_same_seed_gives_the_same_files(rings, tmp_path):
    def files(name, seed):
        write_test_set(open_for_evaluation(rings, None).photos, tmp_path / name, 2, seed=seed)
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.png"))]

    assert files("a", 1) == files("b", 1) != files("c", 2)


def test_nothing_is_written_over_and_a_failure_leaves_nothing(rings, tmp_path):
    photos = open_for_evaluation(rings, None).photos
    with pytest.raises(InputError, match="is in the way"):
        write_test_set(photos, rings, 1)
    with pytest.raises(InputError, match="defects with masks, and there are 1 and 0"):
        write_test_set([photo for photo in photos if not photo.mask], tmp_path / "more", 1)
    (rings / "test/good/0.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"0\.png"):
        write_test_set(photos, tmp_path / "more", 1)
    assert list(tmp_path.iterdir()) == [rings]
