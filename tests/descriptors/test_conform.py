import colorsys

import cv2
import numpy as np
import pytest

from ddlearn.descriptors import Colour, Layout, Texture, _steady, stills
from ddlearn.descriptors.blocks import describe_clip
from ddlearn.descriptors.conform import conformed, moments, picture_box
from ddlearn.descriptors.footage import Footage
from ddlearn.methods.pegasos_settings import PRESETS
from tests.descriptors.test_best_descriptors import blotches, noise
from tests.naive import best as naive

*OF_GREY, COLOUR = PRESETS["best"].resolve(None)
each = pytest.mark.parametrize("descriptor", OF_GREY, ids=lambda d: d.name)


def filmed(rate, speed=20, seconds=1.6):
    """A patch that moves at `speed` pixels a second, filmed at `rate` frames a second."""
    times = np.arange(round(seconds * rate) + 1) / rate
    ground, patch, mask = blotches(80, 1), blotches(80, 2), np.zeros((80, 80), np.float32)
    mask[20:60, 4:24] = 1
    frames = []
    for time in times:
        move = np.float32([[1, 0, speed * time / 2], [0, 1, 0]])
        shown, cover = (cv2.warpAffine(image, move, (80, 80)) for image in (patch, mask))
        frames.append(cover * shown + (1 - cover) * ground)
    return Footage(np.rint(frames).astype(np.uint8), times)


def features(descriptor, clip):
    (values,) = describe_clip(descriptor, clip, "a clip").values()
    return values


def apart(descriptor, a, b):
    return np.linalg.norm(features(descriptor, a) - features(descriptor, b))


@each
@pytest.mark.parametrize("rate", [12.5, 30, 60])
def test_the_frame_rate_counts_for_less_than_the_speed(descriptor, rate):
    clip = filmed(25)
    assert apart(descriptor, clip, filmed(rate)) < 0.6 * apart(descriptor, clip, filmed(25, 40))


@each
@pytest.mark.parametrize("bars", [[(15, 15), (0, 0)], [(0, 0), (24, 24)], [(9, 10), (12, 12)]])
def test_black_bars_change_nothing_but_the_outermost_pixels(descriptor, bars):
    clip = filmed(10, seconds=0.6)
    boxed = np.pad(np.maximum(clip.frames, 30), [(0, 0), *bars], constant_values=16)
    inside = np.maximum(clip.frames, 30)[:, *(slice(1, -1) if a else slice(None) for a, _ in bars)]
    assert apart(descriptor, Footage(boxed, clip.times), Footage(inside, clip.times)) == 0


def test_a_picture_that_bars_made_small_gets_its_size_back():
    boxed = np.pad(noise(2, 84, 140) | 64, [(0, 0), (14, 14), (0, 0)])
    assert conformed(boxed, None).shape == (2, 112, 191)


def test_dark_ground_is_no_bar():
    flame, corner = np.zeros((2, 3, 60, 60), np.uint8)
    flame[:] = cv2.circle(np.zeros((60, 60), np.uint8), (30, 30), 20, 200, -1)
    corner[:, 4:30, 4:30] = 200
    for frames in (flame, corner, 0 * flame):
        assert picture_box(frames) == (slice(0, 60), slice(0, 60))


@each
def test_a_brief_event_anywhere_in_a_long_clip_is_seen(descriptor):
    event = filmed(10, speed=60, seconds=1).frames[:, 30:54, :48]
    times = np.arange(300) / 10
    event[-1] = event[0]
    still = Footage(event[:1].repeat(300, axis=0), times)
    for start in (14, 140):
        frames = np.pad(event, [(start, 300 - len(event) - start), (0, 0), (0, 0)], "edge")
        assert apart(descriptor, still, Footage(frames, times)) > 0.05


def test_frames_are_blended_at_the_ticks():
    def levels(view, times):
        frames = np.array([40 + 100 * time for time in times], np.uint8)[:, None, None]
        return view(frames.repeat(4, 1).repeat(4, 2), np.array(times))[..., 0, 0].tolist()

    assert levels(conformed, [0, 0.25, 0.3, 0.5]) == [40, 50, 60, 70, 80, 90]
    assert levels(conformed, [0, 0.5, 1, 1.5, 2]) == [40, 90, 140, 190, 240], "a time lapse"
    assert levels(conformed, [0, 0.01, 0.02]) == [40, 41, 42], "too short"
    assert levels(moments, [0, 0.25, 0.5, 0.75]) == [[61, 65, 69], [86, 90, 94]]


@each
def test_any_clip_and_any_times_give_features_of_one_shape(descriptor):
    clips = [
        Footage(noise(1, 1, 1), np.zeros(1)),
        Footage(noise(2, 3, 500)),
        Footage(noise(5, 400, 2), np.array([0, 3, 3, 1, 9e4])),
        Footage(np.zeros((9, 130, 130), np.uint8), np.arange(9) / 25),
    ]
    assert len({features(descriptor, clip).shape for clip in clips}) == 1


def test_texture_and_layout_equal_their_naive_twins():
    frames = noise(4, 60, 50) // 6 + 30
    blurred = naive.blur(frames.astype(float), np.exp(-np.array([1, 0, 1]) / (2 * 0.8**2)))
    texture, layout = naive.texture_and_layout(naive.pyramid(blurred), [1, 2], 2400, noise=1)
    np.testing.assert_allclose(Texture(conform=True).describe(frames), texture, atol=5e-3)
    np.testing.assert_allclose(Layout(conform=True).describe(frames), layout, atol=5e-3)


def test_a_long_clip_is_steadied_once_for_all_descriptors(monkeypatch):
    followed = []
    monkeypatch.setattr(_steady, "camera_path", lambda part: followed.append(part) or np.zeros(2))
    clip = Footage(noise(32 * 20, 8, 8))
    for descriptor in OF_GREY[:2]:
        features(descriptor, clip)
    assert len(followed) == 20


def with_stills(pictures):
    grey = np.full((len(pictures), 20, 20), 99, np.uint8)
    return Footage(grey, stills=tuple(map(stills.encode, pictures)))


def test_colour_equals_a_vote_by_every_pixel():
    frames = noise(3, 7, 9, 3)
    value, counts = frames.max(axis=3).astype(float), np.zeros((2, 3, 12))
    changes = np.clip(abs(value - np.median(value, axis=0)) - 8, 0, 40)
    for at in np.ndindex(value.shape):
        hue = 12 * colorsys.rgb_to_hsv(*frames[at].tolist())[0]
        chroma = int(np.ptp(frames[at]))
        votes = np.clip((chroma - 8) / 16, 0, 1) * np.array([1, changes[at]])
        for centre in (int(hue), int(hue) + 1):
            counts[:, naive.bin_of(chroma, [40, 96]), centre % 12] += votes * (
                1 - abs(hue - centre)
            )
    expected = counts.reshape(2, -1) / [[value.size], [changes.sum() + 160]]
    np.testing.assert_allclose(Colour().describe(frames) ** 2, expected, atol=1e-5)


def test_grey_has_no_colour():
    tinted = noise(3, 20, 20, 1) // 2 + np.uint8([0, 2, 3])
    for clip in (Footage(noise(40, 9, 9)), with_stills(tinted)):
        assert not features(COLOUR, clip).any()


def test_a_small_thing_that_moves_fills_the_second_histogram():
    def room(colour):
        pictures = np.full((3, 224, 224, 3), (40, 120, 40), np.uint8)
        for step, picture in enumerate(pictures):
            picture[96:128, 64 * step : 64 * step + 32] = colour
        return features(COLOUR, with_stills(pictures))

    of_all, of_change = np.linalg.norm(room((250, 130, 0)) - room((0, 130, 250)), axis=1)
    assert of_all < 0.3
    assert of_change > 1
