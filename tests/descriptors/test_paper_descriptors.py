import dataclasses
import json

import cv2
import numpy as np
import pytest

from ddlearn.descriptors.lbp import LBP
from ddlearn.descriptors.martin import Martin
from ddlearn.descriptors.phog import PHOG
from ddlearn.errors import InputError
from tests.naive import distances as naive


def describe(descriptor, clips):
    found = [descriptor.describe(clip) for clip in clips]
    if isinstance(found[0], dict):
        return {field: np.stack([one[field] for one in found]) for field in found[0]}
    longest = max(map(len, found))
    return np.stack([one[np.minimum(np.arange(longest), len(one) - 1)] for one in found])


def distances(descriptor, clips):
    block = describe(descriptor, clips)
    return descriptor.distance(block, block)


def noise(*shape, levels=256):
    return np.random.default_rng(shape).integers(0, levels, shape, np.uint8)


def read(path, scale, most):
    video, frames = cv2.VideoCapture(str(path)), []
    while len(frames) < most and (frame := video.read()[1]) is not None:
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        frames.append(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    return np.stack(frames)


@pytest.fixture(scope="module", params=["traffic", "textures"])
def real_clips(request, data):
    if request.param == "traffic":
        paths = sorted(data.glob("traffic/video/*.avi"))[::43]
        return [read(path, 0.25, 60)[1:, 12:60, 32:80] for path in paths]
    names = ["boiling", "flag", "fountain", "river", "straw", "waves"]
    paths = [next(data.glob(f"textures/{name}/*")) for name in names]
    return [read(path, 0.75, 50)[:, 100:150, 100:150] for path in paths]


@pytest.mark.parametrize("ground", ["unit", "line", "hamming"])
def test_lbp_on_real_clips(real_clips, ground):
    clips = [clip[::11] for clip in real_clips[:4]]
    costs = {"unit": naive.UNIT, "line": naive.LINE, "hamming": naive.hamming_costs()}[ground]
    histograms = [naive.lbp(clip) for clip in clips]
    expected = naive.pairwise(naive.least_emd, histograms, histograms, costs)
    np.testing.assert_allclose(distances(LBP(ground), clips), expected, rtol=1e-9, atol=1e-14)


def test_phog_on_real_clips(real_clips):
    clips = [clip[::11] for clip in real_clips[:4]]
    histograms = [naive.phog(clip) for clip in clips]
    expected = naive.pairwise(naive.least_circular_emd, histograms, histograms)
    np.testing.assert_allclose(distances(PHOG(), clips), expected, rtol=1e-5, atol=1e-14)


def test_martin_on_real_clips(real_clips):
    systems = [naive.lds(clip, 25) for clip in real_clips]
    expected = naive.pairwise(naive.martin, systems, systems)
    np.testing.assert_allclose(distances(Martin(), real_clips), expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("levels", [2, 4, 256])  # few levels make many ties
@pytest.mark.parametrize("size", [(4, 4), (10, 70), (36, 6)])
def test_histograms_match_scikit_image(size, levels):
    frames = noise(3, *size, levels=levels)
    np.testing.assert_array_equal(LBP().describe(frames), naive.lbp(frames))
    np.testing.assert_allclose(PHOG().describe(frames), naive.phog(frames), atol=1e-6)


def test_odd_sides_split_before_the_middle():
    frames = np.zeros((1, 7, 9), np.uint8)
    frames[0, 4, 5] = 255
    cells = PHOG().describe(frames)[0]
    assert (cells[1:4] == 1 / 8).all()
    assert cells[0].tolist() == cells[4].tolist() == [0.5, 0, 0, 0, 0.5, 0, 0, 0]


@pytest.mark.parametrize(
    ("shape", "order"),
    [((16, 20, 20), 5), ((6, 9, 9), 5), ((70, 4, 5), 8), ((9, 500, 500), 3)],
    ids=["tiny", "shortest", "more frames than pixels", "large"],
)
def test_martin_on_generated_clips(shape, order):
    clips = noise(3, *shape, levels=128) + noise(*shape, levels=128)
    systems = [naive.lds(clip, order) for clip in clips]
    expected = naive.pairwise(naive.martin, systems, systems)
    np.testing.assert_allclose(distances(Martin(order), clips), expected, rtol=1e-3, atol=1e-6)


def test_unstable_dynamics_are_scaled_down():
    growth = np.array([0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128], np.uint8)[:, None, None]
    found = Martin(1).describe(growth * noise(5, 5, levels=2))
    assert found["transition"][0, 0] == pytest.approx(0.99)


def awkward_clips():
    moving = noise(30, 12, 12)
    time = np.arange(30, dtype=np.uint8)[:, None, None]
    still = [0 * moving, 0 * moving + 255, moving[[0] * 30]]
    low_rank = [moving[[0, 1] * 15], moving[[0] * 29 + [1]], moving[[1] + [0] * 29]]
    fade, dot = 0 * moving + time, 255 * np.eye(30, 144, dtype=np.uint8).reshape(moving.shape)
    return [*still, *low_rank, fade, dot, dot[:, ::-1], moving, moving.copy()]


@pytest.mark.parametrize("descriptor", [LBP(), LBP("hamming"), PHOG(), Martin()], ids=str)
def test_awkward_clips_give_finite_distances(descriptor):
    clips = awkward_clips()
    found = descriptor.distance(describe(descriptor, clips), describe(descriptor, clips))
    assert np.isfinite(found).all()
    assert found.min() == found.diagonal().max() == found[0, 1] == found[-1, -2] == 0
    assert found[0, -1] > 0
    np.testing.assert_allclose(found, found.T, rtol=1e-6)


def test_low_rank_clips_are_near_their_like():
    a, b, c = noise(3, 12, 12, levels=200)
    flicker = [np.stack([a, other] * 15) for other in (b, b + c // 50, c)]
    found = distances(Martin(), [*flicker, np.stack([a] * 30), np.stack([b] * 30)])
    assert found[0, 1] < found[0, 2] / 10
    assert found[3, 4] == 0 < found[0, 3]


def test_counts_of_large_frames_do_not_overflow():
    flat = np.zeros((1, 300, 300), np.uint8)
    clips = [flat, noise(1, 300, 300)]
    assert LBP().describe(flat).max() == 298**2
    expected = naive.least_emd(*map(naive.lbp, clips), naive.UNIT)
    assert distances(LBP(), clips)[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("descriptor", "shape", "message"),
    [
        (Martin(), (25, 9, 9), "--set lds_order=24"),
        (Martin(), (50, 4, 4), "--set lds_order=16"),
        (Martin(), (1, 9, 9), "single image"),
        (LBP(), (5, 2, 9), "3 x 3"),
        (PHOG(), (5, 9, 2), "3 x 3"),
    ],
)
def test_clips_that_are_too_small_are_refused(descriptor, shape, message):
    with pytest.raises(InputError, match=message):
        descriptor.check(shape)
    with pytest.raises(InputError, match=message):
        descriptor.describe(noise(*shape))


@pytest.mark.parametrize(
    ("kind", "setting"),
    [(Martin, 0), (Martin, 2.5), (Martin, "5"), (LBP, "ring"), (LBP, np.eye(3)), (LBP, [["a"]])],
)
def test_bad_settings_are_refused(kind, setting):
    with pytest.raises(InputError, match=r"lds_order|ground"):
        kind(setting)


def test_a_ground_matrix_is_a_plain_value():
    uphill = LBP(naive.LINE + np.triu(naive.UNIT))
    assert LBP(**json.loads(json.dumps(dataclasses.asdict(uphill)))) == uphill
    assert LBP(naive.LINE).symmetric
    assert not uphill.symmetric
    clips = noise(2, 2, 9, 9)
    histograms = [naive.lbp(clip) for clip in clips]
    expected = naive.pairwise(naive.least_emd, histograms, histograms, uphill.ground)
    np.testing.assert_allclose(distances(uphill, clips), expected, atol=1e-14)
