import numpy as np
import pytest

from linewarden.contract.geometry import transform
from linewarden.preprocess.decode import read_image
from linewarden.preprocess.locate import Matcher
from linewarden.preprocess.locate.pyramid import to_grey
from linewarden.training.alignment import learn_alignment
from locate.scenes import INSTANCES, errors, find_aligned, moved


def read_some(folder, count):
    files = sorted(folder.iterdir())
    return [read_image(file) for file in files[:: len(files) // count][:count]]


@pytest.mark.parametrize(("name", "count"), INSTANCES.items())
def test_every_instance_and_no_other(data, name, count):
    template = read_image(data / f"matching/{name}-template.png")
    scene = read_image(next(data.glob(f"matching/{name}-scene.*")))
    assert len(Matcher(template).find(scene, limit=None)) == count


def test_a_real_image_moved_by_known_amounts(data):
    rng, image = np.random.default_rng(0), read_image(data / "matching/leds-scene.png")
    matcher = Matcher(image[420:680, 500:800])
    trials = [moved(image, (500, 420, 300, 260), rng) for _ in range(10)]
    misses = [errors(matcher.find(scene)[0].pose, pose) for scene, pose in trials]
    assert (np.sqrt(np.mean(np.square(misses), axis=0)) < (0.1, 0.05)).all()


def test_every_screw_lies_in_the_region_the_same_way_round(data):
    screws = read_some(data / "mvtec-screw/train/good", 160)
    alignment = learn_alignment(screws[:32])
    size, heads = np.array(alignment.region[2:]), set()
    assert size.prod() < 0.4 * 512 * 512
    for screw in screws:
        dark = np.argwhere(to_grey(screw) < 120)[:, ::-1].astype(float)
        x, y = transform(np.linalg.inv(find_aligned(alignment, screw)), dark).T
        assert np.mean((x > 0) & (y > 0) & (x < size[0]) & (y < size[1])) > 0.999
        heads.add(y[x < size[0] / 2].std() > y[x > size[0] / 2].std())
    assert len(heads) == 1


@pytest.mark.parametrize(
    "folder",
    ["mvtec-bottle/train/good", "magnetic-tile/train/good", "fasteners/train/images"],
)
def test_fixed_parts_textures_and_loose_parts_are_inspected_whole(data, folder):
    assert learn_alignment(read_some(data / folder, 16)) is None
