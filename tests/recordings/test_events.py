import json

import numpy as np
import pandas as pd
import pytest

import ddlearn
from ddlearn.recordings.footage import FootageFile
from tests.recordings.checks import assert_finds, assert_near
from tests.sources.files import encode
from tests.toys import run_cli


@pytest.fixture(scope="module")
def detector(yard):
    return ddlearn.fit(yard.index, events=yard.table)


def falls(yard):
    return yard.table[yard.table["label"] == "fall"]


def test_events_are_found_and_placed_from_times_alone(yard, detector):
    assert detector.classes.tolist() == ["fall", "fire"]
    assert_finds(detector.events(yard.new), yard.truth)
    assert "8 of 8" in repr(detector)


def test_a_saved_model_a_file_and_its_index_give_the_same_events(yard, detector, tmp_path):
    detector.save(tmp_path / "m.model")
    expected = detector.events(yard.new, scores=tmp_path / "a.csv")
    loaded = ddlearn.load_model(tmp_path / "m.model")
    found = loaded.events(yard.new, store=tmp_path / "s.zarr", scores=tmp_path / "b.csv")
    pd.testing.assert_frame_equal(found, expected)
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv")))
    assert loaded.events(tmp_path / "s.zarr")["file"].unique().tolist() == ["00.mp4"]
    assert repr(loaded) == repr(detector)


def test_zones_thresholds_and_lengths_select_events(yard, detector):
    true = next(yard.truth.itertuples())
    box = (max(true.x - 10, 0), true.y - 10, true.width + 20, true.height + 20)
    assert_near(next(detector.events(yard.new, zones=box).itertuples()), true)
    assert not (detector.events(yard.new, ignore=box)["start"] < true.end).any()
    assert detector.events(yard.new, zones=(0, 0, 128, 16)).empty
    assert detector.events(yard.new, shortest=10).empty
    assert len(detector.events(yard.new, threshold=1 - 1e-12)) < len(yard.truth)
    with pytest.raises(ddlearn.InputError, match="lies outside the frame"):
        detector.events(yard.new, zones=(200, 0, 9, 9))


def test_boxes_are_in_the_pixels_of_a_file_of_another_size(detector, tmp_path):
    truth = ddlearn.generated.recordings(tmp_path, count=1, seconds=16, size=(120, 160), seed=2)
    assert_finds(detector.events(tmp_path), truth)


def test_a_changed_table_decodes_nothing_and_labels_may_overlap(yard, monkeypatch):
    monkeypatch.setattr(FootageFile, "describe", None)
    table = pd.concat([falls(yard), yard.table.assign(label="anything")])
    trained = ddlearn.fit(yard.videos, events=table, store=yard.index.to_dict()["store"])
    monkeypatch.undo()
    found = trained.events(yard.new)
    assert found["label"].value_counts().to_dict() == {"anything": 4, "fall": 2}


def squares(path, colours, seed):
    """Every 4 s a square of each colour flickers, at the left and at the right by turns."""
    rng, frames = np.random.default_rng(seed), np.full((160, 64, 128, 3), 110, np.uint8)
    for turn, (left, right) in enumerate(colours):
        for x, colour in ((16, left), (80, right)):
            if colour is not None:
                flicker = rng.integers(-40, 40, (16, 8, 8, 1)).repeat(4, 1).repeat(4, 2)
                frames[40 * turn + 12 : 40 * turn + 28, 16:48, x : x + 32] = colour + flicker
    path.parent.mkdir(exist_ok=True)
    encode(path, frames, rate=10)


def test_colour_is_used_where_motion_cannot_tell(tmp_path):
    orange, blue = np.array([200, 100, 50]), np.array([60, 130, 210])
    for seed in range(4):
        order = [(orange, None), (blue, None), (None, orange), (None, blue)]
        squares(tmp_path / ("in" if seed else "new") / f"{seed}.mp4", order, seed)
    rows = [(f"{seed}.mp4", "orange", at + 1.2, at + 2.8) for seed in (1, 2, 3) for at in (0, 8)]
    table = pd.DataFrame(rows, columns=["file", "label", "start", "end"])
    trained = ddlearn.fit(tmp_path / "in", events=table, store=tmp_path / "s.zarr")
    assert (trained.events(tmp_path / "new")["start"] // 4).tolist() == [0, 2]
    assert "colour" in repr(trained)


def test_boxes_say_which_of_two_things_is_meant(tmp_path):
    grey = np.array([110] * 3)
    for seed in range(3):
        squares(tmp_path / "in" / f"{seed}.mp4", [(grey, grey), (None, None)] * 2, seed)
    rows = [
        (f"{n}.mp4", "x", at + 1.2, at + 2.8, 80, 16, 32, 32) for n in range(3) for at in (0, 8)
    ]
    table = pd.DataFrame(
        rows, columns=["file", "label", "start", "end", "x", "y", "width", "height"]
    )
    found = ddlearn.fit(tmp_path / "in", events=table, store=tmp_path / "s.zarr").events(
        tmp_path / "s.zarr"
    )
    assert len(found) == 6 and (found["width"] <= 48).all()


@pytest.mark.parametrize(("count", "note"), [(1, "is marked once"), (2, "only one recording")])
def test_one_recording_is_enough_to_train_but_not_to_evaluate(yard, capsys, count, note):
    table = falls(yard).head(count)
    trained = ddlearn.fit(yard.index, events=table)
    said = capsys.readouterr().err
    assert note in said and "Left out 3 recordings" in said
    assert_near(
        next(trained.events(yard.videos / "00.mp4").itertuples()), next(yard.boxes.itertuples())
    )
    with pytest.raises(ddlearn.InputError, match="needs events in at least two"):
        ddlearn.evaluate(yard.index, events=table)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("00.mp4,fall,40,41", r"line 2: the event starts at 40 s, but 00\.mp4 ends at 32 s"),
        ("00.mp4,fall,4,5,300,0,9,9", "line 2: the box 300,0,9,9 and the frame of 128 × 96"),
        ("00.mp4,fall,4,5,0.1,0.1,0.5,0.5", "line 2: the box .* in the file's pixels"),
        ("00.mp4,fall,0,32", "no background to tell it from"),
        ("00.mp4", "No event is marked"),
        ("09.mp4,fall,4,5", "line 2: .*names no recording"),
    ],
)
def test_bad_rows_are_named(yard, tmp_path, row, message):
    cells = row.split(",")
    (tmp_path / "t.csv").write_text(
        "file,label,start,end,x,y,width,height\n" + ",".join(cells + [""] * (8 - len(cells)))
    )
    with pytest.raises(ddlearn.InputError, match=message):
        ddlearn.fit(yard.index, events=tmp_path / "t.csv")


def test_settings_of_clips_and_of_recordings_do_not_mix(yard, toy_store):
    with pytest.raises(ddlearn.InputError, match="--preset goes with clips"):
        ddlearn.fit(yard.index, events=yard.table, preset="paper")
    with pytest.raises(ddlearn.InputError, match="--per-hour goes with --events or --normal"):
        ddlearn.fit(toy_store, per_hour=1)
    with pytest.raises(ddlearn.InputError, match="folds:9 needs 9 recordings, and there are 4"):
        ddlearn.evaluate(yard.index, events=yard.table, splits="folds:9")


def test_evaluating_is_fitting_without_each_group_and_scanning_it(yard, tmp_path):
    table = falls(yard).assign(
        group=lambda t: t["file"].isin(["00.mp4", "02.mp4"]), label="<b>fall"
    )
    result = ddlearn.evaluate(yard.index, events=table)
    assert result.protocol.startswith("2 blocks of groups")
    by_hand = ddlearn.fit(yard.index, events=table[~table["group"]]).events(yard.index)
    tested = (
        one[one["file"] == "02.mp4"].reset_index(drop=True) for one in (result.alarms, by_hand)
    )
    pd.testing.assert_frame_equal(*tested)
    assert result.events["found"] == 8 and result.frame_auc > result.baseline["frame_auc"]
    result.report(tmp_path / "r.html")
    assert "<b>fall" not in (tmp_path / "r.html").read_text("utf-8")


def test_the_commands_print_their_json_and_a_scan_is_an_event_table(yard, detector, tmp_path):
    model, store, table = (tmp_path / name for name in ("m.model", "s.zarr", "found.csv"))
    detector.save(model)

    def run(*arguments, **variables):
        done = run_cli(*arguments, "--json", **variables)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), done.stderr

    events, imports = run(
        "scan", model, yard.new, "--events", "--output", table, PYTHONPROFILEIMPORTTIME="1"
    )
    assert list(events[0]) == ["file", "label", "start", "end", "confidence", "box"]
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "cv2" in loaded and not loaded & {"dask", "zarr", "pandas", "matplotlib", "sklearn"}
    result, _ = run(
        "evaluate", yard.new.parent, "--events", table, "--model", model, "--store", store
    )
    assert (result["events"]["found"], result["events"]["false_alarms"]) == (4, 0)
    assert result["thresholds"][6] == {"threshold": 0.5} | {
        key: result["events"][key] for key in list(result["thresholds"][6])[1:]
    }
    index, _ = run("index", yard.new.parent, store)
    assert [index[key] for key in ("recordings", "seconds", "computed_seconds")] == [1, 32, 0]


def test_search_finds_like_events_and_decodes_only_the_example(yard, monkeypatch):
    decoded, describe = set(), FootageFile.describe
    monkeypatch.setattr(
        FootageFile, "describe", lambda f, *a, **k: decoded.add(f.path) or describe(f, *a, **k)
    )
    for true in yard.truth.head(2).itertuples():
        box = (true.x, true.y, true.width, true.height)
        hits = ddlearn.search(
            yard.index, like=yard.new, start=true.start, end=true.end, box=box, n=12
        )
        assert hits["score"].is_monotonic_decreasing and hits["score"].max() < 1
        pairs = hits.head(6).merge(yard.table, on="file", suffixes=("", "_true"))
        overlapping = pairs[
            (pairs["start"] < pairs["end_true"]) & (pairs["start_true"] < pairs["end"])
        ]
        assert overlapping["label"].tolist() == [true.label] * 6
        for _, own in hits.sort_values("start").groupby("file"):
            assert (own["start"].to_numpy()[1:] >= own["end"].to_numpy()[:-1]).all()
    assert decoded == {str(yard.new)}


def test_search_finds_a_close_up_where_it_is_small(yard, tmp_path):
    from benchmarks.footage import read

    true = yard.truth.iloc[1]
    frames, rate = read(yard.new, true.start, true.end)
    close = (
        np.array(frames)[:, true.y : true.y + 30, true.x : true.x + 28].repeat(6, 1).repeat(6, 2)
    )
    encode(tmp_path / "close.mp4", close, rate=round(rate))
    hits = ddlearn.search(yard.index, like=tmp_path / "close.mp4", n=4)
    fires = yard.table[yard.table["label"] == "fire"]
    for hit in hits.itertuples():
        assert (
            (fires["file"] == hit.file) & (fires["start"] < hit.end) & (hit.start < fires["end"])
        ).any()


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ({"start": 50, "end": 52}, "ends before 50 s"),
        ({"start": 3, "end": 2}, "must end after it starts"),
        ({"end": 90}, "can last up to 60 s"),
        ({"end": 2, "box": "0,0,16,16"}, "Nothing moves"),
    ],
)
def test_a_bad_example_is_refused(yard, example, message):
    with pytest.raises(ddlearn.InputError, match=message):
        ddlearn.search(yard.index, like=yard.new, **example)
