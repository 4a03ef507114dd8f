"""Videos that differ in size, length and rate, from a folder to their answers."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import ddlearn
from ddlearn import InputError
from ddlearn.api.stores import as_clips
from ddlearn.descriptors import Martin
from ddlearn.descriptors.footage import shown_at
from ddlearn.sources import Preparation, open_entry
from tests.sources.files import encode, write_image
from tests.toys import Levels, Rows, chunk_files, toy_clips, write_clips

# Frames, height, width and rate.
CAMERAS = [(20, 32, 48, 10), (70, 240, 320, 30), (30, 200, 120, 25), (12, 20, 400, 15)]
PLAIN = {"preset": "paper", "descriptors": [Levels()]}


def footage(level, length, height=32, width=48):
    grain = np.random.default_rng(length).integers(0, 20, (length, height // 4, width // 4))
    return (level + grain).astype(np.uint8).repeat(4, axis=1).repeat(4, axis=2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("cameras")
    lines = ["file,label,Site"]
    for label, level in (("dark", 40), ("light", 170)):
        (root / label).mkdir()
        for n, (*shape, rate) in enumerate(CAMERAS):
            encode(root / label / f"{n}.mp4", footage(level, *shape), rate=rate)
            lines.append(f"{label}/{n}.mp4,{label},site {n}")
    (root / "labels.csv").write_text("\n".join(lines))
    return root


@pytest.fixture(scope="module")
def clips(folder, tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "mixed.zarr"
    return ddlearn.ingest(folder, store, labels=folder / "labels.csv", colour=True)


def test_each_item_keeps_its_shape_and_times(folder, clips):
    assert clips.sizes[:4].tolist() == [[32, 48], [112, 149], [187, 112], [20, 400]]
    stored = xr.open_zarr(clips.url, consolidated=False)
    for position, (length, *_, rate) in enumerate(CAMERAS):
        expected = (
            open_entry(folder / clips.ids[position]).read(Preparation(working_side=112)).frames
        )
        np.testing.assert_array_equal(clips.read(position), expected)
        np.testing.assert_allclose(clips.times(position), np.arange(length) / rate, atol=1e-3)
        item = stored.isel(item=position)
        box = tuple(slice(int(item[side])) for side in ("length", "height", "width"))
        np.testing.assert_array_equal(item["frames"][box], expected)
        np.testing.assert_array_equal(item["colour"][box], clips.read(position, colour=True))
        np.testing.assert_array_equal(item["times"][:length], clips.times(position))
    np.testing.assert_array_equal(clips.frames, stored["frames"])


def test_info_repeats_what_ingest_said(clips):
    notes = " ".join(ddlearn.info(clips).notes)
    assert "short side of at most 112" in notes and "--group-column" in notes


def test_ingest_again_inherits_the_working_size(folder, clips):
    assert len(ddlearn.ingest(folder, clips.url, colour=True)) == 8
    with pytest.raises(InputError, match="--working-side 112 --colour, not --size"):
        ddlearn.ingest(folder, clips.url, size=32)


@pytest.mark.parametrize("part", ["frames", "times", "colour"])
def test_any_lost_part_is_restored(folder, tmp_path, part):
    clips = ddlearn.ingest(folder, tmp_path / "s.zarr", colour=True, frames=3)
    before = vars(clips.footage(3))
    chunk_files(clips.url, f"{part}/c/3/**/*")[-1].unlink()
    assert "dark/3.mp4" in ddlearn.info(clips).unfinished[0]
    ddlearn.ingest(folder, clips.url, colour=True, frames=3)
    np.testing.assert_equal(vars(clips.footage(3)), before)


def test_a_tables_columns_select_and_group(clips):
    assert clips.select(where={"site": "site 1"}).ids.tolist() == ["dark/1.mp4", "light/1.mp4"]
    assert clips[:3].ids.tolist() == clips.ids[:3].tolist()
    result = ddlearn.evaluate(clips, group_by="site", splits="folds:2", **PLAIN)
    sites = clips.metadata["Site"]
    assert all(not set(sites[t.train]) & set(sites[t.test]) for t in result.trials)
    for bad in ({"where": {"site": "moon"}}, {"where": {"floor": 1}}, {"groups": ["a"]}):
        with pytest.raises(InputError, match=r"site|Site"):
            clips.select(**bad)


class Probe(Levels):
    def describe(self, frames):
        assert frames.dtype == np.uint8
        return np.array([frames.ndim, len(frames)])


class ColourProbe(Probe):
    wants_colour, wants_fps = True, 10


def test_only_descriptors_that_ask_get_colour_or_another_rate(clips):
    found = ddlearn.features(clips[:4], descriptors=[Probe(), ColourProbe(name="colour")]).values
    assert found.tolist() == [[3, 20, 4, 20], [3, 70, 4, 24], [3, 30, 4, 12], [3, 12, 4, 8]]


@pytest.mark.parametrize("seed", range(20))
def test_resampling_shows_the_latest_frame_at_each_tick(seed):
    times = 7 + np.cumsum(np.random.default_rng(seed).uniform(0.005, 0.12, 50))
    ticks = np.arange(times[0], times[-1] + 1e-3, 0.1)
    naive = sorted({max(i for i, t in enumerate(times) if t <= tick + 1e-3) for tick in ticks})
    assert shown_at(times, 10).tolist() == naive
    assert shown_at(times, 100).tolist() == list(range(50))


def test_martin_brings_clips_to_one_size_and_the_result_says_so(clips):
    result = ddlearn.evaluate(clips, preset="paper", splits="folds:2")
    assert any("martin saw them all resized to 50 × 50" in note for note in result.notes)
    both = ddlearn.distances(clips, descriptors=[Martin(3), Martin(5, name="five")])
    assert both["descriptor"].values.tolist() == ["martin", "five"]
    assert not np.allclose(both[..., 0], both[..., 1])


def test_a_descriptor_that_needs_one_size_is_told_the_cure(clips):
    with pytest.raises(InputError, match="--size"):
        ddlearn.distances(clips, descriptors=[Rows()])


def test_a_folder_gives_only_what_it_holds_now(folder, tmp_path):
    files = {"labels": {f"{c}/{n}.mp4": c for c in ("dark", "light") for n in range(4)}}
    options = {"store": tmp_path / "s.zarr", "splits": "folds:2", **PLAIN}
    assert len(ddlearn.evaluate(folder, **files, **options).ids) == 8
    (tmp_path / "few.csv").write_text(
        "\n".join((folder / "labels.csv").read_text().split("\n")[:-1])
    )
    assert len(ddlearn.evaluate(folder, labels=tmp_path / "few.csv", **options).ids) == 7


@pytest.mark.parametrize("size", [(48, 64), (180, 240)])
def test_a_folder_and_its_plain_store_give_the_same_features(tmp_path, size):
    (tmp_path / "t" / "red").mkdir(parents=True)
    grey = footage(60, 8, *size)
    encode(tmp_path / "t" / "red" / "0.mp4", np.stack([3 * grey, grey // 2, 200 - grey], axis=-1))
    plain = ddlearn.ingest(tmp_path / "t", tmp_path / "plain.zarr")
    direct = as_clips(tmp_path / "t", store=tmp_path / "direct.zarr")
    assert plain.frame_shape == size
    np.testing.assert_array_equal(ddlearn.features(plain), ddlearn.features(direct))


def test_a_folder_never_takes_over_a_store_of_its_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames, labels = toy_clips(6, (8, 16, 16))
    for place in ("p", "q", "r"):
        write_clips(tmp_path / place / "pile", frames, labels)
    ddlearn.compile_clips("p/pile", "pile.zarr", per_video=1, clip_size=4, choose="random")
    ddlearn.ingest("p/pile", "pile-2.zarr", frames=3)
    urls = [as_clips(source).url for source in ("p/pile", "q/pile", "p/pile")]
    assert [Path(url).name for url in urls] == ["pile-3.zarr", "pile-4.zarr", "pile-3.zarr"]
    with pytest.raises(InputError, match="holds clips cut"):
        as_clips("p/pile", store="pile.zarr")
    as_clips("p/pile", store="pile-2.zarr", labels=list("xyxyxy"))
    assert "--frames 3" in capsys.readouterr().err
    assert set(as_clips("p/pile", store="pile-2.zarr").classes) == {"x", "y"}
    assert "labels that it was given before" in capsys.readouterr().err


def test_selections_of_different_sizes_can_each_use_martin(clips):
    for site in ("site 0", "site 2"):
        found = ddlearn.distances(clips.select(where={"site": site}), descriptors=[Martin(3)])
        assert bool(found.attrs["notes"]) == (site == "site 2")


class Count(Levels):
    wants_fps = 10

    def describe(self, frames):
        return np.array([float(len(frames))])


@pytest.mark.parametrize("train_on", ["files", "arrays"])
def test_an_array_and_its_file_get_the_same_answer(tmp_path, train_on):
    arrays = [footage(90, length) for length in (30, 33, 12, 9)]
    files = [encode(tmp_path / f"{n}.mp4", frames, rate=30) for n, frames in enumerate(arrays)]
    source, labels = {"files": files, "arrays": arrays}, ["long", "long", "short", "short"]
    stores = {
        kind: ddlearn.ingest(x, tmp_path / f"{kind}.zarr", labels=labels)
        for kind, x in source.items()
    }
    for store in stores.values():
        ddlearn.features(store, descriptors=[Count()])
    model = ddlearn.fit(stores[train_on], preset="paper", descriptors=[Count()])
    for inputs in (*source.values(), *stores.values()):
        assert model.predict(inputs).tolist() == labels


def test_predict_finds_frame_folders_at_any_depth_and_passes_over_thumbnails(
    clips, tmp_path, capsys
):
    for n, frame in enumerate(footage(170, 6)):
        write_image(tmp_path / "new" / "frames" / f"{n}.png", frame)
    encode(tmp_path / "new" / "video.mp4", footage(40, 6))
    for n in range(3):
        write_image(tmp_path / "new" / f"thumbnail{n}.jpg", frame)
    table = ddlearn.fit(clips, **PLAIN).predict_table([tmp_path / "new", "no.zarr"], skip_bad=True)
    assert [(Path(f).name, label) for f, label in table.values[:, :2]] == [
        ("video.mp4", "dark"),
        ("frames", "light"),
    ]
    assert list(table.attrs["skipped"]) == ["no.zarr"] and "thumbnail0" in capsys.readouterr().err


def test_a_store_prepared_otherwise_is_judged_with_a_warning(clips, folder, tmp_path, capsys):
    model = ddlearn.fit(clips, **PLAIN)
    model.predict(clips)
    assert "not prepared as" not in capsys.readouterr().err
    model.predict(ddlearn.ingest(folder, tmp_path / "s.zarr", crop="center:8x8", frames=2))
    assert "not prepared as" in capsys.readouterr().err
    model.predict(ddlearn.ingest(folder, tmp_path / "scaled.zarr", scale=0.5))
    assert "not prepared as" in capsys.readouterr().err


@pytest.fixture(scope="module")
def long_video(tmp_path_factory):
    """2 s of dark, then 18 s of light, from a camera not seen in training."""
    frames = np.concatenate([footage(40, 40, 64, 64), footage(170, 360, 64, 64)])
    return encode(tmp_path_factory.mktemp("long") / "long.mp4", frames, rate=20)


def test_a_long_video_is_judged_whole_and_scanned_by_time(clips, long_video):
    model = ddlearn.fit(clips, **PLAIN, false_alarms=0)
    windows = model.scan(long_video)
    assert (windows.sizes["y"], windows.sizes["x"], windows.attrs["window"][0]) == (1, 1, 32)
    np.testing.assert_allclose(
        model.predict_proba(long_video)[0], windows["probability"].mean(["time", "y", "x"])
    )
    events = model.events(long_video)
    assert events["label"].tolist() == ["dark", "light"]
    np.testing.assert_allclose(events[["start", "end"]], [[0, 2], [2, 20]], atol=0.8)


def test_a_model_of_first_frames_keeps_to_them_and_warns(folder, long_video, tmp_path, capsys):
    model = ddlearn.fit(ddlearn.ingest(folder, tmp_path / "s.zarr", frames=12, size=16), **PLAIN)
    assert model.predict(folder / "dark" / "0.mp4").tolist() == ["dark"]
    assert "left out" not in capsys.readouterr().err
    assert model.predict(long_video).tolist() == ["dark"]
    assert "most of the video was left out; --whole" in capsys.readouterr().err
    assert model.predict(long_video, whole=True).tolist() == ["light"]


@pytest.mark.parametrize("call", ["predict", "events"])
def test_memory_does_not_grow_with_a_videos_length(clips, tmp_path, call):
    model, peaks = ddlearn.fit(clips, **PLAIN), []
    for length in (400, 400, 4000):
        np.save(tmp_path / "long.npy", footage(40, length, 64, 64))
        tracemalloc.start()
        getattr(model, call)(tmp_path / "long.npy")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.25 * 3600 * 64 * 64
