"""`watch` gives the events of `scan`, from every kind of source that ends."""

import gc
import itertools
import os
import threading
import time
import tracemalloc

import av
import numpy as np
import pytest

import ddlearn
from ddlearn import InputError
from ddlearn.cells.grid import length_of
from ddlearn.detection.scoring import FOREIGN, Scores
from ddlearn.events import Zones
from ddlearn.events.tables import event_records
from ddlearn.sources.feeds import connection
from tests.feeds.cameras import broadcast, content, ended, http_camera
from tests.model.test_scan import train
from tests.sources.files import encode, scene


def scanned(model, source, **options):
    records = event_records(model.find(source, **options))
    return ended(record | {"state": "ended"} for record in records)


def frames_of(video):
    with av.open(video) as file:
        return np.array([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])


def piped(folder, data):
    os.mkfifo(pipe := folder / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    return pipe


def test_each_event_begins_and_then_ends_soon_after_it_happens(detector, video, expected):
    notices = list(ddlearn.watch(detector, video))
    assert ended(notices) == expected
    assert [n["state"] for n in notices] == ["began", "ended"] * len(expected)
    for began, end in zip(notices[::2], notices[1::2], strict=True):
        assert began["id"] == end["id"]
        assert (
            began["start"] < began["position"] <= end["start"] + (detector._scorer.reach + 3) * 0.4
        )


@pytest.mark.parametrize(
    "muxing",
    [{}, {"format": "matroska"}, {"format": "mp4", "movflags": "frag_keyframe+delay_moov"}],
    ids=["transport stream", "matroska", "fragments"],
)
def test_a_pipe_is_never_skipped(detector, video, expected, tmp_path, monkeypatch, muxing):
    monkeypatch.setattr(connection, "MOST_LAG", 0)
    assert ended(ddlearn.watch(detector, piped(tmp_path, content(video, **muxing)))) == expected


def test_a_recording_on_a_server_is_read_whole_and_once(detector, video, expected, monkeypatch):
    monkeypatch.setattr(connection, "MOST_LAG", 0)
    data = content(video)
    with http_camera(lambda _: (200, {"Content-Length": len(data)}, [data])) as url:
        assert ended(ddlearn.watch(detector, url)) == expected


def test_a_growing_file_is_followed_and_so_is_its_successor(detector, video, expected, tmp_path):
    path, pieces = tmp_path / "now.ts", list(broadcast(video))
    early = [data for seconds, data in pieces if seconds < expected[0]["end"] + 6]
    path.write_bytes(b"".join(early))
    stop = threading.Event()
    notices = ddlearn.watch(detector, path, wait=600, stop=stop)
    found = list(itertools.islice(notices, 2))
    with path.open("ab") as file:
        file.writelines(data for _, data in pieces[len(early) :])
    path.rename(tmp_path / "before.ts")
    path.write_bytes(content(video))
    found += itertools.islice(notices, 2 * len(expected))
    stop.set()
    *first, again = ended(found)
    assert first == expected
    assert again["confidence"] == expected[0]["confidence"] and again["start"] > 16
    assert not list(notices)


def test_a_file_that_no_longer_grows_ends(detector, video, expected, tmp_path):
    (tmp_path / "now.ts").write_bytes(content(video))
    os.utime(tmp_path / "now.ts", (time.time() + 60,) * 2)  # recent, however slow the machine
    assert ended(ddlearn.watch(detector, tmp_path / "now.ts", wait=0.1)) == expected


def test_frames_may_come_in_one_buffer_that_is_filled_again(detector, video):
    frames = frames_of(video)
    buffer = np.empty_like(frames[0])

    def camera():
        for frame in frames:
            buffer[:] = frame
            yield buffer

    events = ended(ddlearn.watch(detector, camera(), fps=10))
    assert events and events == ended(ddlearn.watch(detector, frames))
    slower = ended(ddlearn.watch(detector, np.repeat(frames, 2, axis=0), fps=20))
    assert slower == events


@pytest.mark.parametrize(
    "options",
    [{"threshold": 1e-3}, {"shortest": 2}, {"zones": "0,0,64,96"}, {"ignore": "0,0,64,96"}],
    ids=lambda options: next(iter(options)),
)
def test_settings_mean_what_they_do_in_scan(detector, video, expected, options):
    where = Zones(options.get("zones"), options.get("ignore"))
    others = {key: x for key, x in options.items() if key not in ("zones", "ignore")}
    notices = list(ddlearn.watch(detector, video, **options))
    assert ended(notices) == scanned(detector, video, zones=where, **others) != expected
    assert len(notices) == 2 * len(ended(notices))


def test_stopping_ends_the_event_that_is_open(detector, video, expected):
    stop = threading.Event()
    notices = ddlearn.watch(detector, video, stop=stop)
    began = next(notices)
    stop.set()
    (last,) = notices
    assert (last["state"], last["id"]) == ("ended", began["id"])
    assert last["position"] < began["position"] + 1


def test_another_view_is_said_once(detector, video, capsys, monkeypatch):
    def foreign(scorer, cells, allowed):
        scores = Scores.blank(length_of(cells) - 2 * scorer.reach, len(scorer.labels))
        return scores._replace(causes=scores.causes + FOREIGN)

    monkeypatch.setattr(type(detector._scorer), "score", foreign)
    assert not list(ddlearn.watch(detector, video))
    assert capsys.readouterr().err.count("does not show the view") == 1


@pytest.mark.before_release
def test_memory_does_not_grow_with_the_footage(detector, video, tmp_path):
    held = {}
    tracemalloc.start()
    try:
        for notice in ddlearn.watch(detector, piped(tmp_path, content(video, repeats=8))):
            gc.collect()
            held[notice["position"] // 16] = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held[6] - held[2] < 100_000


def test_the_model_may_refuse_the_frames_size(detector, video, monkeypatch):
    def refuse(scorer, grid, name):
        raise InputError(f"{name} is {grid.width} wide")

    monkeypatch.setattr(type(detector._scorer), "check", refuse)
    with pytest.raises(InputError, match="frames is 48 wide"):
        next(ddlearn.watch(detector, frames_of(video)[:, :, :48]))


@pytest.mark.parametrize(
    "preparation", [{"working_side": 16}, {"scale": 0.5, "crop": "center:8x8"}]
)
def test_a_model_of_clips_gives_the_events_of_scan(tmp_path, preparation):
    model = train(tmp_path, (32, 48), **preparation)
    levels = np.repeat([45, 205, 45, 205], [25, 31, 9, 20]).astype(np.uint8)[:, None, None]
    video = encode(tmp_path / "a.mp4", levels + scene(85, 32, 48) // 16, rate=10)
    notices = list(ddlearn.watch(model, piped(tmp_path, content(video))))
    assert ended(notices) == scanned(model, video)
    assert {notice["label"] for notice in notices} == {"dark", "light"}
    states = sorted((notice["id"], notice["state"]) for notice in notices)
    assert states == [(n + 1, s) for n in range(len(notices) // 2) for s in ("began", "ended")]


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("nothing.ts", {}, "no such file"),
        (3, {}, "not a int"),
        ([np.zeros(5, np.uint8)], {}, "a frame has the shape"),
        ([np.zeros((96, 128), np.uint8), np.zeros((8, 8), np.uint8)], {}, "follows those of"),
        ([], {"threshold": 80}, "between 0 and 1"),
        ([], {"stride": 4}, "a model of clips"),
        ([], {"fps": 0}, "above 0"),
    ],
)
def test_bad_input_is_refused(detector, source, options, message):
    with pytest.raises(InputError, match=message):
        list(ddlearn.watch(detector, source, **options))


def test_a_pipe_of_something_else_says_what_can_be_piped(detector, tmp_path):
    with pytest.raises(InputError, match="MPEG-TS"):
        list(ddlearn.watch(detector, piped(tmp_path, b"no video\n" * 100)))
