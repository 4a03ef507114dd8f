import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.api import learning
from ddlearn.cli import app
from ddlearn.descriptors import stills
from ddlearn.events import Zones
from ddlearn.events.merging import EventMerger
from ddlearn.model import pieces
from ddlearn.model.places import Geometry
from ddlearn.model.scorer import ClipScorer
from ddlearn.parallel import Runner
from ddlearn.sources import Preparation, list_source, open_entry
from ddlearn.sources.labels.events import read_events
from ddlearn.sources.labels.options import Columns
from tests.events.test_shots import panning
from tests.sources.files import encode

QUICK = {"options": {"preset": "ultrafast", "g": "12"}}


class Brightness:
    name, any_size = "brightness", True

    def describe(self, frames):
        return np.array([frames.mean(), frames[0].mean()])

    def to_features(self, block):
        return block


def train(folder, size, **preparation):
    """Dark against light, from videos of 8 frames at 10 a second."""
    for n in range(8):
        label, level = [("dark", 40), ("light", 200)][n % 2]
        (folder / "clips" / label).mkdir(parents=True, exist_ok=True)
        frames = np.random.default_rng(n).integers(level, level + 20 + n, (8, *size), np.uint8)
        encode(folder / "clips" / label / f"{n}.mp4", frames, rate=10, **QUICK)
    clips = ddlearn.ingest(folder / "clips", folder / "s.zarr", **preparation)
    model = learning.train(clips, "pegasos", "best", [Brightness()], None, 0, None)
    model.save(folder / "m.model")
    return model


@pytest.fixture(scope="module")
def sliding(tmp_path_factory):
    return train(tmp_path_factory.mktemp("sliding"), (32, 32), scale=0.5, crop="center:8x8")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("whole")


@pytest.fixture(scope="module")
def whole(home):
    return train(home, (32, 48), working_side=16)


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    """In a.mp4, the box 32,16,16,16 is light from 1.6 to 3.2 s, and 0,0,16,16 from 4.8 to 5.6."""
    folder, frames = tmp_path_factory.mktemp("footage"), np.full((72, 32, 48), 50, np.uint8)
    encode(folder / "b.mp4", frames[:30], rate=10, **QUICK)
    frames[16:32, 16:, 32:] = frames[48:56, :16, :16] = 210
    encode(folder / "a.mp4", frames, rate=10, **QUICK)
    return folder


def lights(events):
    found = events[events["label"] == "light"]
    return found[["start", "end", "x", "y", "width", "height"]].round(1).values.tolist()


def test_a_sliding_model_finds_each_place_in_displayed_pixels(sliding, footage):
    both = [[1.6, 3.2, 32, 16, 16, 16], [4.8, 5.6, 0, 0, 16, 16]]
    assert lights(sliding.events(footage, stride=(4, 8, 8))) == both
    assert lights(sliding.events(footage, zones="24,0,24,32")) == both[:1]
    assert lights(sliding.events(footage, ignore=[(24, 0, 24, 32)])) == both[1:]
    found = sliding.scan(footage / "a.mp4", ignore="0,0,16,16")
    assert (found["x"].values.tolist(), found["left"].values.tolist()) == ([0, 8, 16], [0, 16, 32])
    assert found["label"].fillna("").values[2].tolist() == [
        ["", "dark", "dark"],
        ["dark", "dark", "light"],
    ]
    with pytest.raises(InputError, match="no window has its middle"):
        sliding.events(footage, zones="0,0,3,3")


def test_a_model_of_whole_frames_takes_a_zone_for_its_frame(whole, footage, capsys):
    assert lights(whole.events(footage, stride="4x8x8")) == []
    assert capsys.readouterr().err.count("rows and columns are not used") == 1
    assert lights(whole.events(footage, zones="32,16,99,99")) == [[1.6, 3.2, 32, 16, 16, 16]]
    plain, changed = (whole.scan(footage / "a.mp4", ignore=box) for box in (None, "30,14,18,18"))
    assert plain["confidence"][0] > plain["confidence"][2]
    np.testing.assert_allclose(changed["probability"][0], changed["probability"][2], atol=1e-4)
    with pytest.raises(InputError, match="nothing of the frame"):
        whole.events(footage, ignore="0,0,48,32")


def test_a_store_is_scanned_as_its_files_are(whole, footage, tmp_path):
    files = sorted(footage.iterdir())
    store = ddlearn.ingest(files, tmp_path / "s.zarr", working_side=32)
    stored, direct = (whole.events(x, zones="32,16,16,16") for x in (store.url, files))
    assert stored.drop(columns="file").equals(direct.drop(columns="file"))
    store = ddlearn.ingest(files, tmp_path / "small.zarr", working_side=16)
    assert lights(whole.events(store, zones="32,16,16,16")) == lights(direct)


def test_networks_get_stills_from_a_store_and_see_nothing_that_is_ignored(whole, footage, tmp_path):
    seen = []

    class Watching(ClipScorer):
        def score(self, clips, name):
            seen.extend(clips := list(clips))
            return super().score(clips, name)

    usual = whole._scanner(Zones(ignore="0,0,18,18"), None, None)
    preparation = replace(usual.preprocessing.preparation, stills=True)
    scanner = replace(
        usual,
        scorer=Watching(**vars(usual.scorer)),
        preprocessing=replace(usual.preprocessing, preparation=preparation),
    )
    store = ddlearn.ingest([footage / "a.mp4"], tmp_path / "s.zarr", working_side=16)
    for source in (footage / "a.mp4", store):
        seen.clear()
        list(scanner.run(source, lambda scanned: list(scanned.windows)))
        brightest = np.max([stills.decode(still) for clip in seen for still in clip.stills], axis=0)
        assert brightest.shape == (32, 48, 3)
        assert brightest[:16, :16].max() < 70 < 190 < brightest[18:, 34:].min()


def test_an_index_of_recordings_stands_for_its_files(whole, footage, tmp_path):
    shutil.copytree(footage, tmp_path / "videos")
    ddlearn.index(tmp_path / "videos", tmp_path / "index.zarr")
    (tmp_path / "videos" / "b.mp4").unlink()
    found = whole.events(tmp_path / "index.zarr", zones="32,16,16,16", skip_bad=True)
    assert (set(found["file"]), lights(found)) == ({"a.mp4"}, [[1.6, 3.2, 32, 16, 16, 16]])
    assert "needs the footage" in found.attrs["skipped"]["b.mp4"]


def test_the_command_writes_events_scores_videos_and_a_plot(whole, home, footage, tmp_path, capsys):
    (tmp_path / "bad.mp4").write_text("no video")
    paths = {"output": "e.csv", "scores": "s.csv", "cut": "cuts", "plot": "p.png"}
    command = ["scan", str(home / "m.model"), str(footage), str(tmp_path / "bad.mp4"), "--json"]
    command += ["--descriptors", f"{__name__}:Brightness", "--zone", "32,16,16,16"]
    command += [
        "--events",
        "--shortest=4",
        *(f"--{flag}={tmp_path / name}" for flag, name in paths.items()),
    ]
    with pytest.raises(InputError, match=r"bad\.mp4"):
        app(command, standalone_mode=False)
    app([*command, "--skip-bad"], standalone_mode=False)
    a, b = map(str, sorted(footage.iterdir()))
    (event,) = json.loads(capsys.readouterr().out)
    assert event.pop("confidence") > 0.5
    times = {"start": 3.2, "end": 7.2}
    assert event == {"file": a, "label": "dark", **times, "box": [32, 16, 16, 16], "unknown": False}
    table, scores = (
        list(csv.DictReader((tmp_path / name).read_text().splitlines()))
        for name in ("e.csv", "s.csv")
    )
    assert [(row["file"], row["label"]) for row in table] == [(a, "dark"), (b, "")]
    marked, _ = read_events(
        tmp_path / "e.csv", list_source(sorted(footage.iterdir())).entries, Columns()
    )
    assert [(row.label, row.start, row.end) for row in marked if row.label] == [("dark", 3.2, 7.2)]
    high = [row for row in scores if row["label"] == "light" and float(row["score"]) > 0.5]
    assert [(row["time"], row["x"], row["y"]) for row in high] == [
        (time, "40.0", "24.0") for time in ("2.0", "2.4", "2.8")
    ]
    assert open_entry(tmp_path / "cuts" / "a_3.2-7.2_dark.mp4").length(Preparation()) == 40
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_frames_fed_one_at_a_time_give_the_events_of_a_scan(whole, footage):
    video, scanner = open_entry(footage / "a.mp4"), whole._scanner(Zones("32,16,16,16"), None, None)
    geometry = Geometry("feed", (32, 48), (32, 48), scanner.preprocessing.preparation)
    scan = scanner.plan(geometry, 10)
    merger, events = EventMerger(whole.classes, scan.places.boxes), []
    for slab in scan.slabs(video.timed(scan.places.preparation)):
        events += merger.add(scan.score(scanner.scorer, slab))
    assert events + merger.finish() == next(whole.find(video, zones=scanner.zones)).events


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Cuts at and near the edges of pieces, rounded and uneven times, and a short file."""
    folder, rng = tmp_path_factory.mktemp("awkward"), np.random.default_rng(0)
    lengths = [63, 9, 57, 70, 5, 51, 70]
    frames = np.concatenate([panning(seed, length) for seed, length in enumerate(lengths)])
    frames = (frames * np.linspace(0.5, 1, len(frames))[:, None, None]).astype(np.uint8)
    uneven = np.cumsum(rng.choice([0.05, 0.1, 0.1, 0.15, 3], len(frames), p=[0.2475] * 4 + [0.01]))
    encode(folder / "cuts.mp4", frames, rate=10, **QUICK)
    encode(folder / "rounded.mkv", frames, rate=12, **QUICK)
    encode(folder / "short.mp4", frames[:20], rate=10, **QUICK)
    encode(folder / "uneven.mp4", frames, rate=10, times=uneven, **QUICK)
    (folder / "spoilt.mp4").write_text("no video")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("preparation", [{"fps": 7, "skip_frames": 1}, {"working_side": 16}])
def test_workers_scan_pieces_with_the_result_of_one_pass(awkward, client, tmp_path, preparation):
    model = train(tmp_path, (40, 50), **preparation)
    before = len(client.get_task_stream())
    options = {"scores": True, "skip_bad": True, "stride": 3}
    alone, shared = (list(model.find(awkward, **options, client=x)) for x in (None, client))
    assert len(client.get_task_stream()) - before > 12
    assert [bool(one.problem) for one in shared] == [False, False, False, True, False]
    for one, other in zip(alone, shared, strict=True):
        assert (one.file, one.events) == (other.file, other.events)
        assert one.seconds == pytest.approx(other.seconds)
        if one.scores:
            np.testing.assert_allclose(one.scores.times, other.scores.times)
            np.testing.assert_array_equal(one.scores.scores, other.scores.scores)
    uneven = awkward / "uneven.mp4"
    assert model.scan(uneven, client=client).equals(model.scan(uneven))


@pytest.mark.parametrize(("name", "most"), [("still.mp4", 1), ("cuts.mp4", 2)])
def test_a_piece_is_scanned_again_only_after_a_cut(
    whole, awkward, tmp_path, monkeypatch, name, most
):
    encode(tmp_path / "still.mp4", np.array(panning(0, 300)), rate=10, **QUICK)
    video = open_entry((awkward if name == "cuts.mp4" else tmp_path) / name)
    scanner, starts = whole._scanner(Zones(), None, None), []
    geometry = Geometry(name, (40, 50), (40, 50), scanner.preprocessing.preparation)
    scan, scan_piece = scanner.plan(geometry, 10), pieces._scan_piece

    def counted(scorer, piece):
        starts.append(piece.start)
        return scan_piece(scorer, piece)

    monkeypatch.setattr(pieces, "_scan_piece", counted)
    with Runner() as runner:
        found = list(pieces.scan_pieces(pieces.divide(video, scan, 2), scanner.scorer, runner))
    firsts = [windows.first for _, piece in found for windows in piece.windows]
    assert firsts == [slab.first for slab in scan.slabs(video.timed(scan.places.preparation))]
    assert len(found) == 5
    assert max(map(starts.count, starts)) == most


def test_scanning_a_file_loads_no_heavy_library(tmp_path):
    frames, labels = ddlearn.generated.clips(per_class=2, shape=(8, 16, 16))
    ddlearn.fit(ddlearn.ingest(frames, tmp_path / "s.zarr", labels=labels)).save(tmp_path / "m")
    encode(tmp_path / "new.mp4", np.concatenate(frames[:3]), **QUICK)
    commands = ["predict m new.mp4", "scan m new.mp4 --output w.csv"]
    commands.append("scan m new.mp4 --events --output e.csv --scores s.csv --cut cuts")
    program = (
        "import sys; from ddlearn.cli import app\n"
        f"for command in {commands}: app(command.split(), standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    heavy = {"dask", "matplotlib", "numba", "pandas", "scipy", "sklearn", "xarray", "zarr"}
    assert set(run.stdout.split()) & {"cv2", *heavy} == {"cv2"}, run.stderr
