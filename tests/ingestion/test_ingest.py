import shutil

import dask.array as da
import numpy as np
import pytest
import xarray as xr

import ddlearn
from ddlearn import InputError, StoreError
from tests.toys import Levels, chunk_files, toy_clips, write_clips


def stamps(store):
    return {path: path.stat().st_mtime_ns for path in chunk_files(store, "frames/c/**/*")}


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array, xr.DataArray, list])
def test_arrays_come_back_as_given(tmp_path, wrap):
    frames, labels = toy_clips(6)
    clips = ddlearn.ingest(wrap(frames), tmp_path / "s.zarr", labels=labels)
    np.testing.assert_array_equal(clips.frames, frames)
    np.testing.assert_array_equal(ddlearn.open_store(f"file://{clips.url}").labels, labels)


def test_xarray_reads_clips_of_unequal_length(tmp_path):
    frames = [toy_clips(1, (length, 8, 8))[0][0] for length in (3, 11, 4)]
    ddlearn.ingest(frames, tmp_path / "s.zarr", labels=[7, 8, 7])
    stored = xr.open_zarr(tmp_path / "s.zarr", consolidated=False)
    assert stored["frames"].dims == ("item", "time", "y", "x")
    assert stored["label"].values.tolist() == [7, 8, 7]
    for clip, length, expected in zip(
        stored["frames"], stored["length"].values, frames, strict=True
    ):
        np.testing.assert_array_equal(clip[:length], expected)


def test_running_again_writes_no_frames(tmp_path, toy_store):
    before = stamps(toy_store.url)
    moved = shutil.move(tmp_path / "clips", tmp_path / "moved")
    assert len(ddlearn.ingest(moved, toy_store.url)) == 30
    assert stamps(toy_store.url) == before


def test_other_settings_new_files_and_changed_files_are_refused(tmp_path, toy_store):
    source = tmp_path / "clips"
    with pytest.raises(InputError, match=r"none, not --scale 0\.5"):
        ddlearn.ingest(source, toy_store.url, scale=0.5)
    write_clips(source, *toy_clips(1, seed=1), start=99)
    with pytest.raises(InputError, match=r"99\.npy.*--append"):
        ddlearn.ingest(source, toy_store.url)
    write_clips(source, *toy_clips(1, seed=2))
    with pytest.raises(InputError, match=r"dark/0\.npy.*changed"):
        ddlearn.ingest(source, toy_store.url, append=True)
    assert ddlearn.info(toy_store.url).unfinished == []
    assert len(ddlearn.open_store(toy_store.url)) == 30


def test_append_inherits_the_preparation_and_keeps_namesakes_apart(tmp_path):
    first, second = toy_clips(3), toy_clips(3, seed=1)
    ddlearn.ingest(first[0], tmp_path / "s.zarr", labels=first[1], crop="center:4x4")
    for _ in range(2):
        clips = ddlearn.ingest(second[0], tmp_path / "s.zarr", labels=second[1], append=True)
    assert clips.ids.tolist() == ["0", "1", "2", "0~2", "1~2", "2~2"]
    np.testing.assert_array_equal(clips.read("1~2"), second[0][1, :, 2:6, 2:6])


def test_given_labels_outlast_the_folders_names(tmp_path, toy_store):
    source, given = tmp_path / "clips", ["odd", "even"] * 15
    ddlearn.ingest(source, toy_store.url, labels=given)
    assert ddlearn.ingest(source, toy_store.url).labels.tolist() == given
    write_clips(source, *toy_clips(1, seed=1), start=99)
    assert ddlearn.ingest(source, toy_store.url, append=True).labels.tolist() == [*given, None]


def test_a_bad_file_is_named_and_discards_nothing(tmp_path):
    source, store = write_clips(tmp_path / "clips", *toy_clips()), tmp_path / "s.zarr"
    (source / "grey" / "bad.avi").touch()
    with pytest.raises(InputError, match=r"(?s)bad\.avi.*30 items are kept.*--skip-bad"):
        ddlearn.ingest(source, store)
    with pytest.raises(StoreError, match="unfinished"):
        ddlearn.open_store(store)
    assert "bad.avi" in ddlearn.info(store).unfinished[0]

    before = stamps(store)
    clips = ddlearn.ingest(source, store, skip_bad=True)
    assert (len(clips), list(clips.skipped), stamps(store)) == (30, ["grey/bad.avi"], before)
    (source / "grey" / "bad.avi").unlink()
    assert ddlearn.ingest(source, store).skipped == {}


def test_a_dead_link_is_skipped(tmp_path):
    source = write_clips(tmp_path / "clips", *toy_clips(3))
    (source / "grey" / "gone.avi").symlink_to(tmp_path / "nothing")
    clips = ddlearn.ingest(source, tmp_path / "s.zarr", skip_bad=True)
    assert (len(clips), list(clips.skipped)) == (3, ["grey/gone.avi"])


def test_a_failed_append_leaves_the_store_usable(tmp_path, toy_store):
    extra = write_clips(tmp_path / "more", *toy_clips(2, seed=1), start=50)
    np.save(extra / "dark" / "wide.npy", np.zeros((6, 8, 9), complex))
    with pytest.raises(InputError, match=r"wide\.npy: holds complex"):
        ddlearn.ingest(extra, toy_store.url, append=True)
    assert len(ddlearn.open_store(toy_store.url)) == 30
    (extra / "dark" / "wide.npy").unlink()
    assert len(ddlearn.ingest(extra, toy_store.url, append=True)) == 32
    assert ddlearn.info(toy_store.url).unfinished == []


def test_a_crop_that_suits_no_file_leaves_no_store(tmp_path):
    with pytest.raises(InputError, match="outside the frame"):
        ddlearn.ingest(toy_clips(3)[0], tmp_path / "s.zarr", crop=(0, 0, 9, 9))
    assert not (tmp_path / "s.zarr").exists()


@pytest.mark.parametrize("name", ["notes.txt", "zarr.json", ""])
def test_a_path_that_holds_something_else_is_left_alone(tmp_path, name):
    file = tmp_path / "place" / name
    file.parent.mkdir(exist_ok=True)
    file.write_text("{}")
    with pytest.raises(StoreError, match="not a ddlearn store"):
        ddlearn.ingest(toy_clips(3)[0], tmp_path / "place")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [file]


def test_duplicates_are_reported(tmp_path, capsys):
    frames, _ = toy_clips(4)
    write_clips(tmp_path / "d" / "train", frames[[0, 1, 2]], ["a", "b", "b"])
    write_clips(tmp_path / "d" / "test", frames[[0, 3, 2]], ["a", "b", "a"])
    clips = ddlearn.ingest(tmp_path / "d", tmp_path / "s.zarr")
    assert len(clips.duplicates) == 2
    said = capsys.readouterr().err
    assert "straddle an official split: 2" in said
    assert "disagree on their label: 1" in said


def test_a_url_with_a_password_is_refused_unprinted():
    with pytest.raises(InputError) as raised:
        ddlearn.open_store("memory://user:hunter2@place/s.zarr")
    assert "hunter2" not in str(raised.value)


def test_compile_cuts_resumes_and_appends(tmp_path):
    videos, labels = toy_clips(6, (24, 32, 32))
    source, store = write_clips(tmp_path / "videos", videos, labels), tmp_path / "s.zarr"
    options = {"per_class": 4, "clip_size": 8, "candidates": 20, "scale": 1}
    clips = ddlearn.compile_clips(source, store, time_range=(0, 0.5), **options)
    assert clips.classes == {"dark": 4, "grey": 4, "light": 4}
    assert np.unique(clips.videos, return_counts=True)[1].tolist() == [2] * 6
    t, y, x = clips.items[0].window
    assert clips.ids[0] == f"dark/0.npy@t{t}y{y}x{x}"
    np.testing.assert_array_equal(clips.read(0), videos[0, t : t + 8, y : y + 8, x : x + 8])

    chunk_files(store, "frames/c/**/*")[0].unlink()
    again = ddlearn.compile_clips(source, store, time_range=(0, 0.5), **options)
    np.testing.assert_array_equal(again.read(0), videos[0, t : t + 8, y : y + 8, x : x + 8])
    both = ddlearn.compile_clips(source, store, time_range=(0.5, 1), append=True, **options)
    assert [item.window[0] >= 12 for item in both.items] == [False] * 12 + [True] * 12


def test_views_select_and_relabel(toy_store):
    view = toy_store.select(labels=["dark", "light"]).relabel(
        {"dark": "night", "light/2.npy": None}
    )
    assert view.classes == {"light": 9, "night": 10}
    assert toy_store.select(["grey/1.npy", "dark/0.npy"]).labels.tolist() == ["grey", "dark"]
    for bad in (["nowhere"], [0, 0], [], [99]):
        with pytest.raises(InputError):
            toy_store.select(bad)
    assert "&lt;b&gt;" in toy_store.relabel({"dark": "<b>"})._repr_html_()


def test_training_names_blank_and_one_frame_clips(tmp_path, capsys):
    frames, labels = toy_clips(12)
    given = [frames[0] // 100, frames[1][:1], *frames[2:]]
    clips = ddlearn.ingest(given, tmp_path / "s.zarr", labels=labels)
    ddlearn.fit(clips, descriptors=[Levels()])
    notes = " ".join(ddlearn.evaluate(clips, descriptors=[Levels()], trials=1).notes)
    for said in (capsys.readouterr().err, notes):
        assert "are blank: 1 ('0')" in said and "only one frame: 1 ('1')" in said
    ddlearn.fit(ddlearn.label(clips, remove=["0", "1"]), descriptors=[Levels()])
    assert "label --remove" not in capsys.readouterr().err
