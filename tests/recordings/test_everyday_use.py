"""Projects that are copied or tested on their own footage, and tables as tools save them."""

import os
import shutil
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import ddlearn
from ddlearn.detection import counting
from ddlearn.recordings import signatures
from ddlearn.recordings.marks import Mark, Marked, read_marks
from ddlearn.sources.labels.options import Columns
from tests.sources.files import encode


@pytest.fixture(scope="module")
def falls(yard):
    return yard.table[yard.table["label"] == "fall"]


@pytest.fixture(scope="module")
def detector(yard, falls):
    return ddlearn.fit(yard.index, events=falls[falls["file"] < "02"])


def test_a_model_says_when_it_is_tested_on_its_own_footage(yard, falls, detector, tmp_path):
    detector.save(model := tmp_path / "m.model")
    (note,) = ddlearn.evaluate(yard.index, events=falls, model=model).notes
    assert "trained on at least 2 of these" in note and "'00.mp4', '01.mp4'." in note
    others = ddlearn.evaluate(yard.index, events=falls[falls["file"] > "02"], model=model)
    assert "trained on" not in " ".join(others.notes)
    shutil.copy(yard.videos / "01.mp4", renamed := tmp_path / "x.mp4")
    table = pd.DataFrame({"file": ["x.mp4"], "label": [None]})
    result = ddlearn.evaluate(renamed, events=table, model=model, store=tmp_path / "s.zarr")
    assert "trained on at least 1 of these" in result.notes[-1]


def test_a_model_remembers_a_bounded_number_of_recordings(yard, monkeypatch):
    monkeypatch.setattr(signatures, "MOST_SIGNATURES", 3)
    recordings = yard.index._recordings
    kept = signatures.signatures_of(recordings)
    assert len(kept) == len(signatures.known_among(recordings, kept)) == 3


def test_a_rate_at_which_little_is_found_is_noted(yard, falls, capsys):
    ddlearn.fit(yard.index, events=falls[falls["file"] < "02"], per_hour=1e-30)
    assert "only 0 of 4 held-out events of 'fall'" in capsys.readouterr().err


def test_moments_get_a_second_and_whole_numbers_stay_whole(yard):
    rows = [("00.mp4", 1, 0.2, 0.2), ("00.mp4", 1, 5, 5), ("00.mp4", 2, 32, 32)]
    rows.append(("01.mp4", None, None, None))
    table = pd.DataFrame(rows, columns=["file", "label", "start", "end"])
    marked, notes = read_marks(table, yard.index._recordings, Columns())
    assert marked[0].marks == [Mark("1", 0, 0.7), Mark("1", 4.5, 5.5), Mark("2", 31.5, 32)]
    assert "the second around it" in notes[0]


def test_a_copied_project_and_a_renamed_file_keep_one_entry(tmp_path):
    ddlearn.generated.recordings(tmp_path / "a" / "in", count=1, seconds=8)
    ddlearn.index(tmp_path / "a" / "in", tmp_path / "a" / "s.zarr")
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert ddlearn.index(copy / "in", copy / "s.zarr").computed_seconds == 0
    (copy / "in" / "00.mp4").rename(copy / "in" / "door.mp4")
    assert ddlearn.index(copy / "in", copy / "s.zarr").computed_seconds == 0
    assert ddlearn.index(copy / "s.zarr").files == ["door.mp4"]


def test_scanned_recordings_have_a_name_each(yard, detector, tmp_path):
    other = ddlearn.index(yard.new, tmp_path / "s.zarr")
    names = list(detector.events([yard.index, other, other]).attrs["seconds"])
    ours, theirs = (f"{one.to_dict()['store']}/00.mp4" for one in (yard.index, other))
    assert names == [ours, "01.mp4", "02.mp4", "03.mp4", theirs]
    assert len(detector.events([other, other])) == len(detector.events(other)) == 2


def test_an_example_needs_real_times(yard):
    with pytest.raises(ddlearn.InputError, match="take a number of seconds"):
        ddlearn.search(yard.index, like=yard.new, start=float("nan"))


def random_track(steps, events):
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, 0.4 * steps - 5, events).round(1)
    marks = [Mark("x", at, at + rng.choice([0.1, 1.2, 4])) for at in starts]
    marked = Marked(SimpleNamespace(id="a", steps=steps, seconds=0.4 * steps), marks)
    return counting.tracks_of([marked], ["x"], [rng.normal(-4, 3, (steps, 1))])[0]


def test_alarms_match_marks_as_a_table_of_all_pairs_says():
    track = random_track(2000, 100)
    alarms, _ = track.alarms(0)
    hits = (alarms[:, :1] < track.marks[:, 1]) & (track.marks[:, 0] < alarms[:, 1:])
    is_true, was_found = track.matches(alarms)
    assert is_true.tolist() == hits.any(axis=1).tolist() and 0 < is_true.mean() < 1
    assert was_found.tolist() == hits.any(axis=0).tolist() and 0 < was_found.mean() < 1


def test_counting_a_day_of_events_takes_little_memory():
    track = random_track(216_000, 2000)
    tracemalloc.start()
    counting.average_precision([track])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 50e6


def test_events_in_which_nothing_moves_are_named(tmp_path, capsys):
    encode(tmp_path / "a.mp4", np.full((40, 64, 64), 100, np.uint8), rate=5)
    table = pd.DataFrame({"file": ["a.mp4"], "label": "x", "start": 2, "end": 3})
    trained = ddlearn.fit(tmp_path / "a.mp4", events=table, store=tmp_path / "s.zarr")
    assert "Nothing moves in 1 of the events of 'x': 'a.mp4 at 2 s'" in capsys.readouterr().err
    assert "time under alarm" in repr(trained)


def test_a_fold_without_background_is_named(yard):
    table = pd.DataFrame({"file": ["00.mp4", "01.mp4"], "label": "x"})
    with pytest.raises(ddlearn.InputError, match=r"Fold 1 trains only on '01\.mp4', where 'x' is"):
        ddlearn.evaluate(yard.index, events=table)


def test_a_bad_file_is_reported_once_when_a_scan_keeps_its_index(detector, tmp_path, capsys):
    ddlearn.generated.recordings(tmp_path / "in", count=1, seconds=8)
    (tmp_path / "in" / "bad.mp4").write_bytes(b"not a video")
    events = detector.events(tmp_path / "in", store=tmp_path / "s.zarr", skip_bad=True)
    assert len(events.attrs["skipped"]) == capsys.readouterr().err.count("Skipped") == 1


def test_another_cameras_table_is_questioned_and_that_of_a_copy_is_not(yard, tmp_path):
    shutil.copy(yard.videos / "00.mp4", copy := tmp_path / "00.mp4")
    for file, is_questioned in [(yard.new, True), (copy, False), ("D:/gone/00.mp4", False)]:
        table = pd.DataFrame([(str(file), "fall", 1, 2)], columns=["file", "label", "start", "end"])
        _, notes = read_marks(table, yard.index._recordings, Columns())
        assert any("the right table?" in note for note in notes) == is_questioned


def test_nothing_is_cut_from_footage_that_replaced_the_indexed(yard, detector, tmp_path, capsys):
    file, store = shutil.copy(yard.new, tmp_path / "a.mp4"), tmp_path / "s.zarr"
    ddlearn.index(file, store)
    os.utime(file, (1, 1))
    found = detector.events(store, cut=tmp_path / "touched")
    assert len(list((tmp_path / "touched").iterdir())) == len(found) > 0
    shutil.copy(yard.videos / "03.mp4", file)
    pd.testing.assert_frame_equal(detector.events(store, cut=tmp_path / "replaced"), found)
    assert not list((tmp_path / "replaced").iterdir())
    assert "Other footage has replaced 'a.mp4'" in capsys.readouterr().err


def test_marks_that_no_alarm_can_claim_and_unwatched_time_are_pointed_out(yard, detector):
    rows = [("03.mp4", "fall", 1, 1.3), ("03.mp4", "fall", 5, 5.4), ("03.mp4", "(watched)", 0, 9)]
    table = pd.DataFrame(rows, columns=["file", "label", "start", "end"])
    summary = repr(ddlearn.evaluate(yard.index, events=table, model=detector))
    assert "1 of the marks are too brief" in summary and "only the watched time counts" in summary


@pytest.mark.parametrize("seconds", [0.1, 0.8])
def test_a_brief_example_matches_itself(yard, falls, seconds):
    file, _, start, _ = falls.iloc[0]
    example = {"like": yard.videos / file, "start": start + 0.4, "end": start + 0.4 + seconds}
    (hit,) = ddlearn.search(yard.index, **example, n=1).itertuples()
    assert hit.file == file and hit.score > 0.99


@pytest.mark.parametrize("rate", [2, 5])
def test_few_frames_a_second_are_noted(tmp_path, capsys, rate):
    file = encode(tmp_path / "a.mp4", np.zeros((10, 32, 32), np.uint8), rate=rate)
    ddlearn.index(file, tmp_path / "s.zarr")
    assert ("under 5 frames a second" in capsys.readouterr().err) == (rate < 5)
