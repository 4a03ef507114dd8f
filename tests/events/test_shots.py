from itertools import cycle, islice

import cv2
import numpy as np
import pytest

import ddlearn
from ddlearn.events.shots import shots
from ddlearn.sources import Frame


def panning(seed, length, speed=1):
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 5), dtype=np.uint8)
    scene = cv2.resize(coarse, (50, 40), interpolation=cv2.INTER_CUBIC)
    return [np.roll(scene, speed * time, axis=1) for time in range(length)]


def divided(pictures, shortest=5):
    frames = (Frame(picture, float(index), None) for index, picture in enumerate(pictures))
    found = [(first, [frame.time for frame in shot]) for first, shot in shots(frames, shortest)]
    assert all(times == list(range(first, first + len(times))) for first, times in found)
    return [(first, first + len(times)) for first, times in found]


WHITE = [np.full((40, 50), 255, np.uint8)]
NOISE = list(np.random.default_rng(0).integers(0, 256, (40, 40, 50), dtype=np.uint8))
CASES = {
    "nothing": ([], []),
    "one frame": (WHITE, [(0, 1)]),
    "cuts": (panning(0, 20) + panning(1, 15) + WHITE * 5, [(0, 20), (20, 35), (35, 40)]),
    "a flash": (panning(0, 20) + WHITE + panning(0, 40)[21:], [(0, 40)]),
    "a spoilt frame at a cut": (panning(0, 20) + WHITE + panning(1, 19), [(0, 20), (21, 40)]),
    "shots too short": (WHITE * 4 + panning(0, 32) + WHITE * 4, [(0, 40)]),
    "repeated frames": (np.repeat(panning(0, 10, speed=3), 4, axis=0), [(0, 40)]),
    "noise": (NOISE, [(0, 40)]),
    "a slight jump in a still scene": (WHITE * 20 + [WHITE[0] - 2] * 20, [(0, 40)]),
}


@pytest.mark.parametrize("case", CASES)
def test_frames_are_divided_at_cuts_and_nowhere_else(case):
    pictures, expected = CASES[case]
    assert divided(pictures) == expected


def test_shots_stream():
    endless = (Frame(picture, None, None) for picture in cycle(panning(0, 20) + panning(1, 30)))
    assert [first for first, _ in islice(shots(endless, 5), 4)] == [0, 20, 50, 70]


@pytest.mark.parametrize("preset", ["best", pytest.param("best-0.1", marks=pytest.mark.slow)])
def test_events_take_no_cut_for_motion_and_end_at_the_cuts(tmp_path, preset):
    speeds = [0, 2] * 8
    frames = np.array([panning(seed, 16, speed) for seed, speed in enumerate(speeds)])
    model = ddlearn.fit(ddlearn.ingest(frames, tmp_path / "s.zarr", labels=speeds), preset=preset)
    video = np.concatenate([panning(seed, 19, speeds[seed]) for seed in (0, 2, 4, 1, 3)])
    events = model.events(video)
    assert events[["label", "start", "end"]].to_numpy().tolist() == [[0, 0, 57], [2, 57, 95]]
