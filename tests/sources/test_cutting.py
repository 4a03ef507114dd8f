import json
from collections import Counter
from dataclasses import replace

import cv2
import numpy as np
import pytest

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, cutting, open_entry
from ddlearn.sources.cutting import (
    Candidate,
    Recipe,
    choose_windows,
    cut_windows,
    flow_energy,
    score_video,
    window_id,
)
from tests.sources.files import noise, write_video

AS_IS = Preparation()
SMALL = Recipe(per_video=5, clip_size=(6, 16, 20), candidates=200)
TEXTURE = cv2.normalize(cv2.GaussianBlur(noise(80, 96), (0, 0), 1.5), None, 0, 255, cv2.NORM_MINMAX)


@pytest.fixture(scope="module")
def frames():
    """A still texture whose lower right quarter starts to drift at frame 10."""
    video = np.tile(TEXTURE, (21, 1, 1))
    for time in range(10, 21):
        video[time, 40:, 48:] = np.roll(TEXTURE, 2 * (time - 9), axis=1)[40:, 48:]
    return video


def test_flow_energy_is_squared_speed():
    assert np.median(flow_energy(TEXTURE, np.roll(TEXTURE, 2, axis=1))) == pytest.approx(4, rel=0.1)
    assert flow_energy(noise(3, 200), noise(3, 200)).max() == 0


def test_scores_match_a_naive_mean_with_one_flow_per_pair(frames, monkeypatch):
    energy = np.array([flow_energy(frames[t], frames[t + 1]) for t in range(20)], float)
    calls = []
    monkeypatch.setattr(cutting, "flow_energy", lambda *pair: calls.append(1) or flow_energy(*pair))
    windows = score_video(open_entry(frames), AS_IS, SMALL)
    naive = [energy[w.start :, w.top :, w.left :][:5, :16, :20].mean() for w in windows]
    np.testing.assert_allclose([window.score for window in windows], naive, atol=1e-9)
    assert len(calls) == 20
    assert len({(w.start, w.top, w.left) for w in windows}) == 200


def test_the_kept_clips_are_those_that_move(frames):
    entry = open_entry(frames)
    (kept,) = choose_windows([entry], [score_video(entry, AS_IS, SMALL)], SMALL)
    assert len(kept) == 5
    assert all(w.start >= 8 and w.top >= 36 and w.left >= 44 for w in kept)


def test_cut_clips_are_the_slices_that_their_windows_name(tmp_path):
    video = noise(30, 32, 40)
    entry = open_entry(write_video(tmp_path / "a.avi", video))
    skipping = Preparation(skip_frames=2)
    windows = score_video(entry, skipping, replace(SMALL, choose="random"))
    clips = dict(cut_windows(entry, skipping, SMALL, windows))
    slices = [video[2 + w.start :, w.top :, w.left :][:6, :16, :20] for w in windows]
    np.testing.assert_array_equal([clips[position].frames for position in range(200)], slices)
    with pytest.raises(InputError, match="shorter than when it was scored"):
        list(cut_windows(entry, skipping, SMALL, [Candidate(25, 0, 0, 0)]))


@pytest.mark.parametrize(
    ("time_range", "first", "last"),
    [((0, 0.5), 0, 10), ("50%:", 10, 21), ("0.5,1", 10, 21), ("0.4s:1.5s", 4, 15), (":9s", 0, 21)],
)
def test_time_ranges(tmp_path, time_range, first, last):
    entry = open_entry(write_video(tmp_path / "a.avi", noise(21, 16, 20), fps=10))
    windows = score_video(entry, AS_IS, replace(SMALL, time_range=time_range, choose="random"))
    assert sorted(window.start for window in windows) == list(range(first, last - 5))
    assert len({window_id(entry, window) for window in windows}) == len(windows)


def test_the_draw_depends_on_the_seed(frames):
    first, again, other = (
        score_video(open_entry(frames), AS_IS, replace(SMALL, choose="random", seed=seed))
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_class_is_shared_evenly_among_its_videos(frames):
    entries = [
        replace(open_entry(frames, name=name), label=name[0]) for name in ["a1", "a2", "a3", "b"]
    ]
    scores = [range(100, 110), range(10), [5], range(10)]
    candidates = [[Candidate(n, 0, 0, score) for n, score in enumerate(each)] for each in scores]
    kept = choose_windows(entries, candidates, Recipe(per_class=6))
    assert [[window.score for window in windows] for windows in kept] == [
        [107, 108, 109],
        [8, 9],
        [5],
        [4, 5, 6, 7, 8, 9],
    ]
    with pytest.raises(InputError, match="class 'b' has 10 candidate clips and 11 are wanted"):
        choose_windows(entries, candidates, Recipe(per_class=11))
    candidates[2] = []
    kept = choose_windows(entries, candidates, Recipe(per_video=2))
    assert Counter(map(len, kept)) == {2: 3, 0: 1}


def test_a_video_too_small_for_a_clip_is_named(frames):
    with pytest.raises(InputError, match=r"^short: has 21 frames of 80 × 96 .*--clip-size"):
        score_video(open_entry(frames, name="short"), AS_IS, Recipe())
    with pytest.raises(InputError, match="has no frame rate"):
        score_video(open_entry(frames), AS_IS, replace(SMALL, time_range="0s:1s"))


def test_recipe_survives_json():
    recipe = Recipe(clip_size="16x20x24", time_range=(0.1, "3s"))
    assert (recipe.per_class, recipe.clip_size, recipe.time_range) == (100, (16, 20, 24), "10%:3s")
    assert Recipe.from_dict(json.loads(json.dumps(recipe.to_dict()))) == recipe


@pytest.mark.parametrize(
    "settings",
    [
        {"per_class": 0},
        {"per_class": 1, "per_video": 1},
        {"per_video": 1001},
        {"clip_size": "50x50"},
        {"choose": "best"},
        {"time_range": "2:10"},
        {"time_range": "0.6:0.5"},
        {"time_range": "half"},
    ],
)
def test_bad_recipes_name_the_setting(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Recipe(**settings)
