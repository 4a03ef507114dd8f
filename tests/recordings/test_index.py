import os
import shutil
from fractions import Fraction

import dask.array
import numpy as np
import pytest
import xarray as xr
from PIL import Image

import ddlearn
from ddlearn.recordings import footage, indexing
from ddlearn.recordings.footage import FootageFile
from ddlearn.recordings.recording import Piece, cut
from ddlearn.sources import reader
from ddlearn.sources.discover import open_entry
from ddlearn.sources.reader import Reading
from ddlearn.sources.video.file import VideoFile
from tests.recordings.checks import assert_same_cells
from tests.sources.files import encode, joined


def drifting(seconds, *, first=0, size=(32, 48), seed=0):
    """Five frames a second, in which a bright square moves during every tenth second."""
    frames = np.tile(
        np.random.default_rng(seed).integers(90, 99, size, np.uint8), (5 * seconds, 1, 1)
    )
    for number, frame in enumerate(frames, start=5 * first):
        if number % 50 < 5:
            frame[8:20, 3 * (number % 50) :][:, :12] = 250
    return frames


def write(path, frames, **settings):
    path.parent.mkdir(exist_ok=True, parents=True)
    encode(path, frames, rate=5, options={"qp": "0", "g": "20"} | settings)
    return path


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    """A file of three chunks, and its index."""
    folder = tmp_path_factory.mktemp("long")
    return write(folder / "a.mp4", drifting(130)), ddlearn.index(
        folder / "a.mp4", folder / "a.zarr"
    )


def test_plain_xarray_opens_the_cells_as_dask_arrays(long):
    _, index = long
    cells = xr.open_zarr(index.to_dict()["store"], group="recordings/0", consolidated=False)
    assert cells.attrs == {"file": "a.mp4", "height": 32, "width": 48}
    assert isinstance(cells["flow"].data, dask.array.Array)
    assert cells["flow"].chunks[0] == (150, 150, 25) and cells["flow"].dtype == np.uint8
    assert cells["time"].values[[0, -1]].tolist() == pytest.approx([0.2, 129.8])
    assert set(cells["time"].values[cells["activity"].values > 0].astype(int) % 10) == {0, 1}


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_the_cells_do_not_depend_on_the_pieces(tmp_path, monkeypatch, suffix):
    file = write(tmp_path / f"a.{suffix}", drifting(70), qp="20")
    monkeypatch.setattr(indexing, "cut", lambda stretches, _: stretches)
    whole = ddlearn.index(file, tmp_path / "whole.zarr")
    monkeypatch.setattr(indexing, "cut", lambda stretches, _: cut(stretches, 8))
    assert_same_cells(ddlearn.index(file, tmp_path / "pieces.zarr"), whole, file.name)
    assert (whole.seconds, whole.computed_seconds) == (70, 70)


@pytest.mark.parametrize(
    ("name", "rate", "is_steady"),
    [("a.mp4", 30, True), ("a.mp4", 25, False), ("a.mkv", Fraction(30000, 1001), True)],
)
def test_frames_that_no_tick_sees_go_undecoded_and_change_no_cell(
    tmp_path, monkeypatch, name, rate, is_steady
):
    rng = np.random.default_rng(0)
    scene = rng.integers(256, size=(12, 60), dtype=np.uint8).repeat(4, 0).repeat(4, 1)
    frames = np.array([scene[:, shift : shift + 64] for shift in range(120)])
    times = None if is_steady else np.cumsum(rng.choice([0.01, 0.04, 0.15], len(frames)))
    options = {"x264-params": "bframes=3:b-adapt=0"}
    file = encode(tmp_path / name, frames, rate=rate, times=times, options=options)
    reading = Reading(footage.PREPARATION, is_needed=footage.is_looked_at)
    assert len(list(VideoFile(file).pictures(reading))) < 0.85 * len(frames)
    spared = ddlearn.index(file, tmp_path / "spared.zarr")
    monkeypatch.setattr(footage, "is_looked_at", None)
    assert_same_cells(spared, ddlearn.index(file, tmp_path / "all.zarr"), name)
    assert spared.cells(name)["flow"].values.any()


@pytest.mark.parametrize("kind", ["interlaced", "trimmed"])
def test_no_cell_changes_where_frames_have_fields_or_are_hidden(tmp_path, monkeypatch, kind):
    scene = np.random.default_rng(0).integers(256, size=(12, 60), dtype=np.uint8)
    frames = np.array([scene.repeat(4, 0).repeat(4, 1)[:, at : at + 64] for at in range(120)])
    options = {"x264-params": "bframes=3:b-adapt=0" + ":tff=1" * (kind == "interlaced")}
    # Frames before time 0 are hidden by an edit list, as when an MP4 is trimmed without encoding.
    times = np.arange(-7, 113) / 30 if kind == "trimmed" else None
    file = encode(tmp_path / "a.mp4", frames, times=times, options=options)
    shown = list(VideoFile(file).pictures(Reading(footage.PREPARATION)))
    assert len(shown) == (113 if kind == "trimmed" else 120)
    spared = ddlearn.index(file, tmp_path / "spared.zarr")
    monkeypatch.setattr(footage, "is_looked_at", None)
    assert_same_cells(spared, ddlearn.index(file, tmp_path / "all.zarr"), "a.mp4")


def test_pieces_share_out_evenly_and_end_at_chunks():
    assert cut([Piece(0, 0, 1500)], 2) == [Piece(0, 0, 750), Piece(0, 750, 1500)]
    assert cut([Piece(0, 40, 410)], 3) == [
        Piece(0, 40, 150),
        Piece(0, 150, 300),
        Piece(0, 300, 410),
    ]
    assert cut([Piece(0, 0, 1501)], 2) == [Piece(0, 0, 750), Piece(0, 750, 1501)]
    lengths = [stop - start for _, start, stop in cut([Piece(0, 0, 9000)], 32)]
    assert len(lengths) == 32 and set(lengths) == {150, 300}


def test_a_second_run_and_a_moved_folder_decode_nothing(tmp_path, monkeypatch):
    write(tmp_path / "cam" / "day" / "a.mp4", drifting(4))
    assert ddlearn.index(tmp_path / "cam", tmp_path / "s.zarr").files == ["day/a.mp4"]
    monkeypatch.setattr(FootageFile, "describe", None)
    assert ddlearn.index(tmp_path / "cam", tmp_path / "s.zarr").computed_seconds == 0
    (tmp_path / "cam").rename(tmp_path / "moved")
    assert ddlearn.index(tmp_path / "moved", tmp_path / "s.zarr").computed_seconds == 0
    assert ddlearn.index(tmp_path / "s.zarr").files == ["day/a.mp4"]


def test_a_grown_file_costs_only_its_new_part(tmp_path, long, monkeypatch):
    file, store = write(tmp_path / "a.mp4", drifting(100)), tmp_path / "s.zarr"
    ddlearn.index(file, store)
    shutil.copy(long[0], file)
    pieces, index_piece = [], indexing._index_piece
    monkeypatch.setattr(indexing, "_index_piece", lambda t: pieces.append(t[2]) or index_piece(t))
    grown = ddlearn.index(file, store)
    assert (grown.seconds, grown.computed_seconds) == (130, 30)
    assert min(piece.start for piece in pieces) == 245
    assert_same_cells(grown, long[1], "a.mp4")


def test_other_footage_under_the_same_name_is_indexed_afresh(tmp_path, capsys):
    file, store = write(tmp_path / "a.mp4", drifting(4)), tmp_path / "s.zarr"
    ddlearn.index(file, store)
    write(file, drifting(12, seed=1))
    replaced = ddlearn.index(file, store)
    assert replaced.computed_seconds == 12 and "indexed afresh" in capsys.readouterr().err
    assert_same_cells(replaced, ddlearn.index(file, tmp_path / "fresh.zarr"), "a.mp4")


@pytest.mark.parametrize("name", ["frames", "stack.npy"])
def test_an_edit_that_keeps_the_size_and_the_digest_is_indexed_afresh(tmp_path, name):
    path, frames = tmp_path / name, np.full((12, 900, 1200), 90, np.uint8)

    def save(second):
        if name == "frames":
            path.mkdir(exist_ok=True)
            for number, frame in enumerate(frames):
                Image.fromarray(frame).save(path / f"{number}.bmp")
        else:
            np.save(path, frames)
        for file in list(path.glob("*.bmp")) or [path]:
            os.utime(file, (second, second))
        return open_entry(path).fingerprint()

    digest, store = save(1), tmp_path / "s.zarr"
    assert not ddlearn.index(path, store).cells(name).activity.any()
    assert ddlearn.index(path, store).computed_seconds == 0
    frames[5, 520:590, 600:700] = 250
    assert save(2) == digest
    assert ddlearn.index(path, store).cells(name).activity.any()


def test_a_video_that_was_only_touched_is_not_decoded_again(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_SAMPLE_BYTES", 16)  # as for a file too large to hash whole
    file, store = write(tmp_path / "a.mp4", drifting(4)), tmp_path / "s.zarr"
    ddlearn.index(file, store)
    os.utime(file, (1, 1))
    assert ddlearn.index(file, store).computed_seconds == 0


def test_two_cameras_may_use_the_same_file_names(tmp_path, capsys):
    for seed, camera in enumerate(["door", "yard"]):
        ddlearn.index(
            write(tmp_path / camera / "a.mp4", drifting(2, seed=seed)).parent, tmp_path / "s.zarr"
        )
    assert ddlearn.index(tmp_path / "s.zarr").files == ["a.mp4", "yard/a.mp4"]
    assert "call this yard/a.mp4" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["time/c.0", "checksum/c.0", "peaks/c.2.0.0.0"])
def test_a_damaged_chunk_that_indexing_writes_to_stops_it_only_once(tmp_path, long, key):
    store = shutil.copytree(long[1].to_dict()["store"], tmp_path / "s.zarr")
    (store / "recordings/0" / key).write_bytes(b"noise")
    for chunk in store.glob("recordings/0/flow/c.*"):
        chunk.unlink()
    with pytest.raises(ddlearn.StoreError, match="Run index on the footage again"):
        ddlearn.index(long[0], store)
    assert_same_cells(ddlearn.index(long[0], store), long[1], "a.mp4")


def test_an_interrupted_run_resumes(tmp_path, long, monkeypatch):
    index_piece = indexing._index_piece

    def stopping(task):
        if task[2].start >= 150:
            raise KeyboardInterrupt
        return index_piece(task)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(indexing, "_index_piece", stopping)
        patched.setattr(indexing, "cut", lambda stretches, _: cut(stretches, 8))
        patched.setattr("ddlearn.parallel.threads.count_cores", lambda: 1)
        ddlearn.index(long[0], tmp_path / "s.zarr")
    with pytest.raises(ddlearn.StoreError, match="Run index again"):
        ddlearn.index(tmp_path / "s.zarr")
    resumed = ddlearn.index(long[0], tmp_path / "s.zarr")
    assert resumed.computed_seconds == 70
    assert_same_cells(resumed, long[1], "a.mp4")


@pytest.mark.parametrize(
    ("key", "damage", "seconds"),
    [
        ("flow/c.1.0.0.0", lambda path: path.unlink(), 60),
        ("peaks/c.1.0.0.0", lambda path: path.write_bytes(path.read_bytes()[:-9]), 60),
        ("flow/zarr.json", lambda path: path.write_text("{"), 130),
        ("activity/c.0", lambda path: path.write_bytes(b"noise"), 130),
        ("activity/c.0", lambda path: path.unlink(), 130),
    ],
)
def test_lost_cells_are_never_read_as_stillness_and_are_mended(
    tmp_path, long, key, damage, seconds
):
    file, sound = long
    store = shutil.copytree(sound.to_dict()["store"], tmp_path / "s.zarr")
    damage(store / "recordings" / "0" / key)
    with pytest.raises(ddlearn.StoreError, match=r"lost the cells of a\.mp4 from \d+ s"):
        ddlearn.search(store, like=file, end=1)
    mended = ddlearn.index(file, store)
    assert mended.computed_seconds == seconds
    assert_same_cells(mended, sound, "a.mp4")


@pytest.mark.parametrize("promised", [0, 10, 900])
def test_a_header_may_promise_any_length(tmp_path, long, monkeypatch, promised):
    monkeypatch.setattr("ddlearn.sources.video.file.VideoFile.duration", lambda _: promised)
    assert_same_cells(ddlearn.index(long[0], tmp_path / "s.zarr"), long[1], "a.mp4")


def test_damage_and_a_change_of_size_are_noted_with_their_times(tmp_path, capsys):
    parts = [write(tmp_path / f"{n}.ts", drifting(20, size=(32 * n, 48 * n))) for n in (1, 2)]
    (tmp_path / "in").mkdir()
    joined(tmp_path / "in" / "resized.ts", parts)
    data = bytearray(write(tmp_path / "in" / "damaged.mp4", drifting(40)).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 600] = bytes(600)
    (tmp_path / "in" / "damaged.mp4").write_bytes(data)
    index = ddlearn.index(tmp_path / "in", tmp_path / "s.zarr")
    said = capsys.readouterr().err
    assert "resized.ts: At 20 s: The frame size changes" in said
    assert "damaged.mp4: At 2" in said and "damaged;" in said
    assert index.seconds == pytest.approx(80, abs=0.5)


def test_a_bad_file_is_refused_before_the_work_or_skipped(tmp_path):
    write(tmp_path / "in" / "good.mp4", drifting(2))
    (tmp_path / "in" / "bad.mp4").write_text("not a video")
    with pytest.raises(ddlearn.InputError, match=r"(?s)bad\.mp4: cannot be decoded.*--skip-bad"):
        ddlearn.index(tmp_path / "in", tmp_path / "s.zarr")
    index = ddlearn.index(tmp_path / "in", tmp_path / "s.zarr", skip_bad=True)
    assert (index.files, list(index.skipped), index.computed_seconds) == (
        ["good.mp4"],
        ["bad.mp4"],
        2,
    )


def test_frames_without_times_count_ten_to_the_second(tmp_path, capsys):
    np.save(tmp_path / "a.npy", drifting(6))
    assert ddlearn.index(tmp_path / "a.npy", tmp_path / "s.zarr").seconds == 3
    assert "10 frames count as a second" in capsys.readouterr().err


def test_clips_and_recordings_keep_to_their_own_stores(long, toy_store):
    file, index = long
    with pytest.raises(ddlearn.StoreError, match="holds clips"):
        ddlearn.index(file, toy_store.url)
    for call in (ddlearn.evaluate, lambda store: ddlearn.ingest(file, store)):
        with pytest.raises(ddlearn.StoreError, match="index of recordings"):
            call(index.to_dict()["store"])
    assert ddlearn.info(index.to_dict()["store"]).to_dict()["recordings"] == 1
