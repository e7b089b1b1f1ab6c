import numpy as np
import pytest

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Pose, transform, translation
from linewarden.demo.render import render_empty_belt, render_mouth
from linewarden.preprocess.crop import Crop
from linewarden.recipe.card import InputSpec
from linewarden.training.alignment import alignment_from_template, draw_left_out, learn_alignment
from locate import scenes
from locate.scenes import belt, box, find_aligned, paint, photograph, polygon, somewhere

RADIUS = 80
FAINT_PINS = [*polygon(1), *((box(0.3, y, 1, y + 0.03), scenes.BELT + 12) for y in (-0.2, 0.1))]


def photos_of(part, ground=None, count=12, spread=0.0):
    rng = np.random.default_rng(0)
    ground = belt() if ground is None else ground
    sizes = 1 + rng.uniform(-spread, spread, count)
    poses = [somewhere(rng, ground, RADIUS + 40, size) for size in sizes]
    return [photograph(paint(ground, part, RADIUS, p), rng, slope=0.3) for p in poses], poses


def with_rails():
    ground = belt()
    ground[:12], ground[-20:] = 200, 20
    return ground


@pytest.mark.parametrize(
    ("part", "options"),
    [
        (polygon(2), {}),
        (polygon(2), {"spread": 0.15}),
        (polygon(2), {"ground": with_rails()}),
        (scenes.PIN, {}),
        (scenes.KEYED_GEAR, {}),
        (FAINT_PINS, {}),
    ],
)
def test_the_region_is_tight_and_holds_the_whole_part(part, options):
    photos, poses = photos_of(part, **options)
    alignment = learn_alignment(photos)
    size = np.array(alignment.region[2:])
    corners = np.vstack([points for points, _ in part]) * RADIUS
    for photo, pose in zip(photos, poses, strict=True):
        to_region = np.linalg.inv(find_aligned(alignment, photo)) @ pose.affine((1, 1))
        places = transform(to_region, corners)
        assert (places > 0).all()
        assert (places < size - 1).all()
        assert (size - np.ptp(places, axis=0) < 25).all()
    assert size[0] > 0.94 * size[1]


def test_a_damaged_part_is_found_and_an_empty_belt_is_not():
    rng, pose = np.random.default_rng(1), Pose(240, 200, 40)
    alignment = learn_alignment(photos_of(scenes.GEAR)[0])
    broken = paint(belt(), [*scenes.GEAR, (box(0.3, -1, 1, 0.4), scenes.BELT)], RADIUS, pose)
    assert find_aligned(alignment, photograph(broken, rng)) is not None
    assert find_aligned(alignment, photograph(belt(), rng)) is None


def test_bottle_mouths_are_aligned_without_being_turned():
    alignment = learn_alignment([render_mouth(seed).image for seed in range(10)])
    assert alignment.max_angle == 0
    assert all(510 < side < 600 for side in alignment.region[2:])
    assert find_aligned(alignment, render_empty_belt(0)) is None


def test_all_else_is_inspected_whole():
    rng = np.random.default_rng(0)
    moving, _ = photos_of(polygon(2))
    pinned = paint(belt(), polygon(2), RADIUS, Pose(240, 200))
    cases = {
        "texture": [scenes.clutter(belt(), rng, 300, 30) for _ in range(10)],
        "stays put": [photograph(pinned, rng) for _ in range(10)],
        "two parts": [np.hstack(moving[i : i + 2]) for i in range(10)],
        "unlike parts": [photos_of(polygon(seed), count=1)[0][0] for seed in range(10)],
        "often absent": moving + [photograph(belt(), rng)] * 3,
        "often cut off": [photo[:, 200:] for photo in moving],
        "blank": [belt()] * 10,
        "tiny": [belt(1, 1)] * 10,
    }
    assert [name for name, photos in cases.items() if learn_alignment(photos)] == []


def test_a_users_template_is_its_own_region():
    template, (photos, _) = scenes.template_of(polygon(2), RADIUS), photos_of(polygon(2))
    alignment = alignment_from_template(template, photos)
    assert alignment.region == (0, 0, *template.shape[::-1])
    assert all(find_aligned(alignment, photo) is not None for photo in photos)
    with pytest.raises(InputError, match="0 of 12 photos"):
        alignment_from_template(scenes.template_of(scenes.GEAR, RADIUS), photos)


def test_the_picture_dims_only_what_is_left_out():
    corners = Crop(translation(50, 40), 100, 60, InputSpec()).corners()
    picture = draw_left_out(np.full((200, 300), 200, np.uint8), corners)
    assert (picture[45:95, 55:145] == 200).all()
    assert picture[110:].mean() < 130
