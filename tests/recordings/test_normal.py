from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import ddlearn
from benchmarks.footage import read, write
from ddlearn.cells.grid import joined
from ddlearn.detection.elementary import DISTANCES, NAMES, elementary_vectors
from ddlearn.detection.normal import lights_of, places
from ddlearn.learn.codebook import cover
from ddlearn.recordings.recording import Log
from tests.recordings.checks import assert_near


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("quiet")
    ddlearn.generated.recordings(folder / "videos", labels=(), seconds=40, seed=3)
    ddlearn.generated.recordings(folder / "new", labels=(), count=1, seconds=24, seed=4)
    return folder


@pytest.fixture(scope="module")
def detector(quiet):
    return ddlearn.fit(quiet / "videos", normal=True, store=quiet / "videos.zarr")


def test_the_unusual_is_found_placed_and_explained(yard, quiet, detector, tmp_path):
    detector.save(tmp_path / "m.model")
    found = ddlearn.load_model(tmp_path / "m.model").events(yard.new)
    pd.testing.assert_frame_equal(found, detector.events(yard.new))
    for fire in yard.truth[yard.truth["label"] == "fire"].itertuples():
        (alarm,) = found[(found["start"] < fire.end) & (fire.start < found["end"])].itertuples()
        assert_near(alarm, fire)
        assert (alarm.label, alarm.distance) == ("unusual", "colour")
    assert detector.events(quiet / "new").empty
    assert detector.events(yard.new, ignore=(0, 20, 128, 76)).empty
    result = ddlearn.evaluate(yard.index, events=yard.table, model=detector)
    assert result.events["found"] >= 8 and result.frame_auc > 0.8


def with_a_clock(frame, number):
    return cv2.putText(frame.copy(), f"{number // 10:02}", (4, 44), 0, 0.3, (255, 255, 255))


NUISANCES = {
    "a light": lambda frames, n: frames[n] // 2 if 60 < n < 150 else frames[n],
    "dusk": lambda frames, n: (frames[n] * (1 - n / 400)).astype(np.uint8),
    "repeated frames": lambda frames, n: frames[n - n % 2],
    "a stall": lambda frames, n: frames[100 if 100 < n < 118 else n],
    "a frozen picture": lambda frames, n: frames[min(n, 100)],
    "a clock": lambda frames, n: with_a_clock(frames[n], n),
}


@pytest.mark.parametrize("nuisance", NUISANCES)
def test_nuisances_that_training_never_saw_raise_no_alarm(quiet, detector, tmp_path, nuisance):
    frames, rate = read(quiet / "new" / "00.mp4")
    changed = (NUISANCES[nuisance](frames, number) for number in range(len(frames)))
    assert detector.events(write(tmp_path / "a.mp4", changed, rate)).to_dict("records") == []


def test_another_camera_or_size_gets_a_message(quiet, detector, tmp_path, capsys):
    frames, rate = read(quiet / "new" / "00.mp4", end=8)
    turned = [frame[::-1, ::-1].copy() for frame in frames]
    with pytest.raises(ddlearn.InputError, match="does not show the view"):
        detector.events(write(tmp_path / "other.mp4", turned, rate))
    assert detector.events(write(tmp_path / "moved.mp4", frames + turned, rate)).empty
    assert "At 8 s: It does not show the view" in capsys.readouterr().err
    small = write(tmp_path / "small.mp4", [frame[:64].copy() for frame in frames], rate)
    with pytest.raises(ddlearn.InputError, match=r"it is 128 × 64 pixels.*one camera of 128 × 96"):
        detector.events(small)
    with pytest.raises(ddlearn.InputError, match="learned for one camera"):
        ddlearn.fit(tmp_path, normal=True, store=tmp_path / "s.zarr")


def test_marked_events_are_kept_out_of_what_is_normal(yard):
    with_fires = ddlearn.fit(yard.index, normal=True).events(yard.new)
    without = ddlearn.fit(yard.index, normal=True, events=yard.table).events(yard.new)
    assert with_fires.empty and len(without) >= 2


def test_a_higher_rate_lowers_the_thresholds_and_a_projection_is_called_one(
    quiet, detector, capsys
):
    eager = ddlearn.fit(quiet / "videos.zarr", normal=True, per_hour=100)
    assert "projection" not in capsys.readouterr().err
    assert (eager._scorer.thresholds < detector._scorer.thresholds).all()
    ddlearn.fit(quiet / "new", normal=True, store=quiet / "new.zarr")
    assert "the threshold is a projection" in capsys.readouterr().err


def test_a_camera_that_never_saw_motion_flags_any(quiet, tmp_path):
    frames, rate = read(quiet / "new" / "00.mp4", end=8)
    still = write(tmp_path / "still.mp4", frames[:1] * 80, rate)
    trained = ddlearn.fit(still, normal=True, store=tmp_path / "s.zarr")
    assert trained.events(still).empty and len(trained.events(quiet / "new"))
    with pytest.raises(ddlearn.InputError, match=r"needs at least 3\.2 s"):
        ddlearn.fit(
            write(tmp_path / "brief.mp4", frames[:20], rate), normal=True, store=tmp_path / "b.zarr"
        )


def test_distances_equal_their_naive_twin(yard, detector):
    cells = joined(list(yard.index._recordings[0].blocks(22, 34, NAMES, Log())))
    scorer = replace(detector._scorer, lights=lights_of(cells["appearance"]))
    corners = places(scorer.grid).boxes[:, :2]
    found = scorer.distances(cells, np.ones(scorer.grid.shape, bool))
    parts = zip(
        DISTANCES, elementary_vectors(cells, places(scorer.grid)), scorer.dictionaries, strict=True
    )
    for column, (distance, (vectors, _), (words, seen)) in enumerate(parts):
        assert len(words) <= 4 * 129
        for place, corner in enumerate(corners):
            ways = np.where(seen, np.hypot(*(corners - corner).T)[:, None], 100).min(axis=0)
            gaps = np.linalg.norm(vectors[:, place, None] - words, axis=-1)
            nearest = np.hypot(gaps, distance.cost_of_a_cell * ways).min(axis=1)
            expected = [np.median(nearest[at : at + distance.steady]) for at in range(len(found))]
            np.testing.assert_allclose(
                found[:, place, column] / scorer.gains[place, column], expected, atol=0.02
            )


def test_a_dictionary_covers_a_rare_kind_of_sample():
    rng = np.random.default_rng(0)
    samples = np.vstack([rng.normal(1, 0.1, (5000, 3)), rng.normal(5, 0.1, (3, 3))])
    assert np.linalg.norm(cover(samples, 8) - 5, axis=1).min() < 0.4
    assert cover(np.zeros((9, 3)), 8).shape == (0, 3)
