from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linewarden.contract.errors import InputError
from linewarden.contract.geometry import Pose, transform
from linewarden.preprocess.locate import Matcher
from locate import scenes
from locate.scenes import belt, errors, paint, photograph, polygon, somewhere, template_of

RADIUS = 70
seeds = st.integers(0, 10_000)
some = settings(max_examples=20)


def matcher_of(part, **options):
    return Matcher(cv2.GaussianBlur(template_of(part, RADIUS), (0, 0), 0.7), **options)


def shot(part, rng, pose=None, ground=None, **light):
    ground = belt() if ground is None else ground
    pose = pose or somewhere(rng, ground, RADIUS)
    return photograph(paint(ground, part, RADIUS, pose), rng, **light), pose


def assert_at(match, pose, pixels=0.2, degrees=0.25, period=360.0):
    shift, turn = errors(match.pose, pose, period)
    assert shift < pixels
    assert turn < degrees


@given(seeds)
def test_a_part_is_found_once_at_any_pose(seed):
    scene, pose = shot(polygon(seed), np.random.default_rng(seed))
    [match] = matcher_of(polygon(seed)).find(scene, limit=None)
    assert_at(match, pose)
    assert match.score > 0.95


def test_angles_are_counter_clockwise_about_the_centre_of_the_template():
    template = template_of(polygon(1), RADIUS)
    turned = np.pad(np.rot90(template), ((30, 9), (50, 9)), mode="edge")
    centre = (len(template) - 1) / 2
    assert_at(Matcher(template).find(turned)[0], Pose(50 + centre, 30 + centre, 90), 0.02, 0.02)


@some
@given(seeds, st.floats(0.3, 1.3), st.floats(0.6, 1.6), st.floats(0, 0.5))
def test_lighting_does_not_matter(seed, gain, gamma, slope):
    rng = np.random.default_rng(seed)
    scene, pose = shot(polygon(seed), rng, gain=gain, gamma=gamma, slope=slope)
    assert_at(matcher_of(polygon(seed)).find(scene)[0], pose, 0.3, 0.4)


@some
@given(seeds)
def test_a_third_of_the_outline_may_be_hidden_among_clutter(seed):
    rng, part = np.random.default_rng(seed), polygon(seed)
    matcher, pose = matcher_of(part), somewhere(rng, belt(), RADIUS)
    scene = paint(scenes.clutter(belt(), rng, 50, 50), part, RADIUS, pose)
    outline = transform(pose.affine(template_of(part, RADIUS).shape), matcher.outline)
    scene = photograph(scenes.hide(scene, outline, 1 / 3, rng.uniform(0, 7)), rng)
    [match] = matcher.find(scene, limit=None)
    assert_at(match, pose, 0.6, 0.6)
    assert match.score < 0.85


@some
@given(seeds, st.floats(0.6, 1.8))
def test_scale_is_found_within_its_range(seed, scale):
    rng = np.random.default_rng(seed)
    scene, pose = shot(polygon(seed), rng, somewhere(rng, belt(), RADIUS, scale))
    [match] = matcher_of(polygon(seed), scale=(0.6, 1.8)).find(scene, limit=None)
    assert_at(match, pose, 0.3, 0.4)
    assert match.pose.scale == pytest.approx(scale, abs=0.01)


def test_angles_and_scales_beyond_the_range_are_not_found():
    rng, matcher = np.random.default_rng(0), matcher_of(polygon(1), max_angle=20)
    assert matcher.find(shot(polygon(1), rng, Pose(240, 200, -18))[0])
    assert not matcher.find(shot(polygon(1), rng, Pose(240, 200, 70))[0])
    assert not matcher.find(shot(polygon(1), rng, Pose(240, 200, 0, 1.4))[0])


@some
@given(seeds)
def test_a_round_part_has_angle_zero(seed):
    scene, pose = shot(scenes.RING, np.random.default_rng(seed))
    [match] = matcher_of(scenes.RING).find(scene, limit=None)
    assert match.pose.angle == 0
    assert errors(match.pose, pose)[0] < 0.1


@pytest.mark.parametrize(("part", "period"), [(scenes.GEAR, 30), (scenes.PLATE, 180)])
@some
@given(seed=seeds)
def test_a_symmetric_part_gives_one_match_that_is_turned_least(part, period, seed):
    scene, pose = shot(part, np.random.default_rng(seed))
    [match] = matcher_of(part).find(scene, limit=None)
    assert_at(match, pose, 0.3, period=period)
    assert abs(match.pose.angle) < period / 2 + 0.5


@pytest.mark.parametrize("part", [scenes.PRINTED_RING, scenes.KEYED_GEAR, scenes.NOTCHED_PLATE])
@some
@given(seed=seeds)
def test_a_small_mark_gives_a_symmetric_part_its_angle(part, seed):
    scene, pose = shot(part, np.random.default_rng(seed))
    [match] = matcher_of(part).find(scene, limit=None)
    assert_at(match, pose, 0.3, 1.0)


def test_instances_come_best_first_even_where_they_overlap():
    poses = [Pose(100, 100, 10), Pose(370, 110, -120), Pose(200, 290, 60), Pose(290, 300, 170)]
    scene = belt()
    for pose in poses:
        scene = paint(scene, polygon(3), RADIUS, pose)
    matcher = matcher_of(polygon(3))
    matches = matcher.find(photograph(scene, np.random.default_rng(0)), limit=None)
    assert [match.score for match in matches] == sorted((m.score for m in matches), reverse=True)
    by_x = sorted(matches, key=lambda match: match.pose.x)
    for match, pose in zip(by_x, sorted(poses, key=lambda pose: pose.x), strict=True):
        assert_at(match, pose, 0.4, 0.4)
    assert len(matcher.find(scene, limit=2)) == 2


def test_a_part_that_is_cut_off_is_not_found():
    scene, _ = shot(scenes.RING, np.random.default_rng(0), Pose(RADIUS - 15, 200))
    assert matcher_of(scenes.RING).find(scene) == []


def test_edges_outside_the_mask_are_not_used():
    template = template_of(scenes.PRINTED_RING, RADIUS)
    mask = cv2.circle(np.full_like(template, 255), (len(template) // 2,) * 2, 36, 0, cv2.FILLED)
    scene, _ = shot(scenes.PRINTED_RING, np.random.default_rng(0), Pose(240, 200, 50))
    assert Matcher(template, mask).find(scene)[0].pose.angle == 0


@pytest.mark.parametrize("radius", [12, 30, RADIUS])
def test_nothing_is_found_where_there_is_nothing(radius):
    rng, matcher = np.random.default_rng(0), Matcher(template_of(polygon(1), radius))
    noise = rng.integers(0, 256, (400, 480), np.uint8)
    empty = [photograph(belt(), rng, slope=0.5), belt() * 0, noise, photograph(noise, rng, blur=2)]
    for scene in [*empty, noise[:1, :1], noise[:3], noise[:9, :9]]:
        assert matcher.find(scene, limit=None) == []


def test_colour_views_and_threads_give_the_same_matches():
    scene, _ = shot(polygon(1), np.random.default_rng(0))
    forms = [scene, np.dstack([scene] * 3), np.asfortranarray(scene)] * 4
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(matcher_of(polygon(1)).find, forms)
    assert first
    assert all(other == first for other in others)


@given(seeds, st.lists(st.integers(1, 70), min_size=4, max_size=4))
def test_any_pixels_give_matches_or_a_refusal(seed, sides):
    rng = np.random.default_rng(seed)
    template = scenes.clutter(belt(*sides[:2]), rng, 4, 20)
    try:
        matcher = Matcher(template, max_angle=45, scale=(0.8, 1.2))
    except InputError:
        return
    for scene in (template, scenes.clutter(belt(*sides[2:]), rng, 9, 20)):
        for match in matcher.find(scene, limit=None):
            assert 0 < match.score <= 1
            assert abs(match.pose.angle) <= 45.001
            assert 0.8 <= match.pose.scale <= 1.2


@pytest.mark.parametrize(
    ("template", "options", "message"),
    [
        (belt(), {}, "no usable edges"),
        (belt(1, 1), {}, "no usable edges"),
        (template_of(scenes.RING, 30), {"mask": belt(5, 5)}, "mask is 5x5"),
        (template_of(scenes.RING, 30), {"max_angle": float("nan")}, "largest angle"),
        (template_of(scenes.RING, 30), {"scale": (1.2, 0.8)}, "range of scale"),
    ],
)
def test_bad_input_is_named(template, options, message):
    with pytest.raises(InputError, match=message):
        Matcher(template, **options)


def test_small_parts_are_found_all_over_a_large_frame():
    """Its search goes in bands, and takes the upper and the lower half together."""
    part, scene = polygon(1), belt(1280, 700)
    poses = [Pose(40 + 75 * i, 30 + 40 * i, 23 * i) for i in range(17)]
    for pose in poses:
        scene = paint(scene, part, 24, pose)
    matches = Matcher(template_of(part, 24)).find(scene, limit=None)
    for match, pose in zip(sorted(matches, key=lambda match: match.pose.x), poses, strict=True):
        assert_at(match, pose, 0.3, 1.0)
