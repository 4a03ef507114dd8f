import cv2
import numpy as np
import pytest

from ddlearn.descriptors import Change, Kinematics, Layout, Peaks, Texture, _steady
from ddlearn.descriptors._vectors import octave, sector
from tests.naive import best as naive

OF_MOTION = [Peaks(), Change(), Kinematics()]
ALL = [*OF_MOTION, Texture(), Layout()]
each = pytest.mark.parametrize("descriptor", ALL, ids=lambda d: d.name)
each_of_motion = pytest.mark.parametrize("descriptor", OF_MOTION, ids=lambda d: d.name)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def blotches(side, seed):
    smooth = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((side, side)), (0, 0), 2)
    return (128 + 40 * smooth / smooth.std()).clip(0, 255).astype(np.uint8)


def scene(step, *, start=(30, 30), pan=(0, 0), length=10):
    """A patch that moves by `step` (down, across) over a background, seen by a panning camera."""
    frames = []
    for t in range(length):
        world = blotches(160, 1)
        y, x = 24 + np.array(start) + t * np.array(step)
        world[y : y + 20, x : x + 20] = blotches(20, 2)
        y, x = 24 + t * np.array(pan)
        frames.append(world[y : y + 112, x : x + 112])
    return np.array(frames)


def apart(descriptor, a, b):
    return descriptor.distance(descriptor.describe(a)[None], descriptor.describe(b)[None]).item()


@each
def test_any_clip_gives_finite_features_of_one_width(descriptor):
    shapes = [
        (1, 1, 1),
        (1, 2, 2),
        (2, 3, 500),
        (5, 400, 2),
        (70, 9, 9),
        (3, 27, 224),
        (4, 360, 640),
    ]
    clips = [*(noise(*shape) for shape in shapes), np.zeros((6, 40, 40), np.uint8)]
    features = descriptor.to_features(np.stack([descriptor.describe(clip) for clip in clips]))
    assert features.dtype == np.float32
    assert np.isfinite(features).all()


@each
def test_a_buffer_that_is_refilled_gets_a_fresh_description(descriptor):
    buffer = scene((0, 2))
    first = descriptor.describe(buffer)
    buffer[:] = scene((3, 0))
    assert not np.allclose(descriptor.describe(buffer), first, atol=0.01)
    np.testing.assert_array_equal(descriptor.describe(np.asfortranarray(scene((0, 2)))), first)


@pytest.fixture(scope="module")
def large():
    """A clip that has to be shrunk and steadied, and in which too much changes to count it all."""
    sliding = [blotches(200, 1)[t : t + 130, 2 * t : 2 * t + 170] for t in range(6)]
    return (0.8 * np.array(sliding) + noise(6, 130, 170) // 6).astype(np.uint8)


def test_steadying_equals_sliding_each_frame_back(large):
    fine = naive.shrink(large, 112)
    path = 2 * _steady.camera_path(naive.shrink(fine, 56))
    np.testing.assert_allclose(path[-1], np.array([-10, -5]) * 112 / 130, atol=0.5)
    (part,) = _steady.stretches(large, 3)
    np.testing.assert_allclose(part.fine, naive.steady(fine, path), atol=2)
    np.testing.assert_array_equal(
        part.coarse, naive.shrink(part.fine, round(len(part.fine[0]) / 2))
    )


def test_motion_descriptors_equal_their_naive_twins(large):
    ((fine, coarse),) = _steady.stretches(large, 3)
    agree = np.isclose(Peaks().describe(large), naive.peaks(coarse), atol=1e-4)
    assert agree.mean() > 0.98  # patches can tie for the last place among the liveliest
    np.testing.assert_allclose(Change().describe(large), naive.change(fine), atol=1e-4)
    np.testing.assert_allclose(Kinematics().describe(large), naive.kinematics(coarse), atol=5e-3)


def test_stretches_hold_each_moment_of_a_long_clip_once():
    frames = noise(70, 12, 13) // 8
    np.testing.assert_allclose(Change().describe(frames), naive.change(frames), atol=1e-5)
    np.testing.assert_allclose(
        Peaks().describe(frames[:, :8]), naive.peaks(frames[:, :8]), atol=1e-5
    )


def test_texture_and_layout_equal_their_naive_twins(large):
    frames = np.concatenate([large, large[::-1], large, large[::-1], large[:2]])
    volumes = naive.pyramid(naive.shrink(frames, 112))
    texture, layout = naive.texture_and_layout(volumes, range(2, 26, 2), 30_000 / 12)
    np.testing.assert_allclose(Texture().describe(frames), texture, atol=1e-4)
    np.testing.assert_allclose(Layout().describe(frames), layout, atol=5e-3)


def test_bins_have_the_stated_edges():
    sizes = np.float32([0, 0.24, 0.25, 0.5, 0.99, 1, 900])
    assert octave(sizes, 0.25, 4).tolist() == [0, 0, 1, 2, 2, 3, 3]
    angles = np.radians(np.arange(8, dtype=np.float32) * 45 + 20)
    assert sector(np.sin(angles), np.cos(angles)).tolist() == list(range(8))


@pytest.mark.parametrize(("step", "tilt", "onward"), [((3, 0), 0, 2), ((-3, 0), 5, 6)])
def test_kinematics_reads_the_heading_of_a_patch(step, tilt, onward):
    turns = Kinematics().describe(scene(step, start=(45, 45)))[0].reshape(4, 6, 8) ** 2
    assert np.unravel_index(turns.sum(axis=0).argmax(), (6, 8)) == (tilt, onward)


@each_of_motion
def test_the_movement_counts_for_more_than_its_place_or_the_camera(descriptor):
    clip = scene((0, 3))
    other_movement = apart(descriptor, clip, scene((3, 0)))
    assert apart(descriptor, clip, scene((0, 3), start=(70, 14))) < other_movement * 0.75
    assert apart(descriptor, clip, scene((0, 3), pan=(2, 0))) < other_movement * 0.75


@pytest.mark.parametrize("descriptor", [Peaks(), Change(), Texture()], ids=lambda d: d.name)
def test_a_mirror_or_a_negative_changes_nothing(descriptor):
    frames = noise(5, 9, 9)  # odd sides, so that halving keeps the middle
    assert apart(descriptor, frames, frames[:, :, ::-1]) < 1e-4
    assert apart(descriptor, frames, 255 - frames) < 1e-4


def test_layout_tells_left_from_right():
    right, left = scene((0, 0), pan=(0, -1)), scene((0, 0), pan=(0, 1))
    assert apart(Layout(), right, left) > 3 * apart(Layout(), right, right[2:])


def test_a_brief_event_sets_the_maximum_of_a_long_clip():
    event = scene((0, 3))
    short, long = (np.pad(event, [(n, n), (0, 0), (0, 0)], "edge") for n in (3, 60))
    np.testing.assert_allclose(Peaks().describe(long)[1], Peaks().describe(short)[1], atol=1e-5)


@pytest.mark.parametrize("pan", [(0, 0), (1, -2)])
def test_the_camera_is_followed_and_not_the_patch(pan):
    path = _steady.camera_path(scene((0, 3), pan=pan))
    np.testing.assert_allclose(path, -np.outer(np.arange(10), pan[::-1]), atol=0.2)
