"""A long video is decoded in pieces, which must agree with one pass over the whole."""

import itertools
from fractions import Fraction

import av
import numpy as np
import pytest

from ddlearn.sources import Entry, Preparation, open_entry
from ddlearn.sources.reader import Reading
from ddlearn.sources.video import decoding
from tests.sources.files import encode, encode_tracks, joined, noise, scene

WORKING = Preparation(working_side=24, colour=True)
FRAMES = scene(150)
TIMINGS = {
    "ntsc": {"rate": Fraction(30000, 1001)},
    "jittery": {"times": (np.arange(150) + noise(150) / 400) / 30},
    "drifting": {"times": np.arange(150) / 29.8},
    "gap": {"times": np.delete(np.arange(153), [135, 136, 137]) / 30},
}


def piece(path, start=0.0, count=None):
    """Return the times and pixels from `start` on, and the reading."""
    reading = Reading(WORKING, start=start)
    pictures = (p for p in open_entry(path).reader.pictures(reading) if p.time >= start)
    shown = [(p.time, p.draw((24, 32))[0].tobytes()) for p in itertools.islice(pictures, count)]
    return shown, reading


def assert_pieces_agree(path, starts):
    whole, _ = piece(path)
    for start in starts:
        assert piece(path, start, 20)[0] == [frame for frame in whole if frame[0] >= start][:20]
    return np.array([time for time, _ in whole])


@pytest.mark.parametrize("timing", TIMINGS)
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi", "h264"])
def test_a_picture_has_one_time_however_it_is_reached(tmp_path, suffix, timing):
    path = encode(tmp_path / f"a.{suffix}", FRAMES, gop_size=12, **TIMINGS[timing])
    assert len(assert_pieces_agree(path, [4.3, 0.01, 2, 4.9, 9])) == 150


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.ogv", "libvpx"), ("a.m2ts", "libx264"), ("a.mpg", "mpeg2video"), ("a.wmv", "wmv2")],
)
def test_pieces_of_other_containers(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(decoding, "_RUN_UP", 2000)
    path = encode(tmp_path / name, noise(150, 48, 64), codec=codec, gop_size=12)
    assert len(assert_pieces_agree(path, [4.3, 2, 3.1, 1.2])) == 150
    assert open_entry(path).reader.duration() == pytest.approx(5, abs=0.2)


def test_only_joined_recordings_are_read_through_for_their_length(tmp_path, monkeypatch):
    path = encode(tmp_path / "a.ts", FRAMES, gop_size=12)
    monkeypatch.delattr(decoding.Decoding, "_survey")
    assert open_entry(path).reader.duration() == pytest.approx(5, abs=0.1)


def test_the_rounding_of_a_container_changes_no_time(tmp_path):
    paths = [encode(tmp_path / f"a.{suffix}", FRAMES[:40]) for suffix in ("mp4", "mkv", "ts")]
    for path in paths:
        assert [time for time, _ in piece(path)[0]] == [n / 30 for n in range(40)]


def parts(folder, *settings, suffix="ts"):
    """Join recordings of 5 s."""
    usual = {"frames": FRAMES[::3], "rate": 10, "gop_size": 8}
    files = [encode(folder / f"{n}.{suffix}", **usual | own) for n, own in enumerate(settings)]
    return joined(folder / f"all.{suffix}", files)


JOINS = {
    "from zero again": {},
    "an hour later": {"times": 3600 + np.arange(50) / 10},
    "another id": {"muxing": {"mpegts_start_pid": "300"}},
}


@pytest.mark.parametrize("join", JOINS)
def test_joined_recordings_are_one_undamaged_video(tmp_path, join):
    path = parts(tmp_path, {}, JOINS[join], {})
    times = assert_pieces_agree(path, [12.3, 4.9, 5, 5.1, 7, 10, 14.9])
    lost = 2 * (join == "another id")  # FFmpeg keeps the last packet of an id that ends
    assert len(times) == 150 - lost
    assert times[-1] == pytest.approx(14.9, abs=lost / 10 + 1e-9)
    assert open_entry(path).reader.duration() == pytest.approx(times[-1] + 0.1)
    reading = piece(path)[1]
    (note,) = reading.notes
    assert "joined" in note
    assert reading.incidents == [(pytest.approx(t, abs=lost / 9), note) for t in (5, 10)]
    assert piece(path, 7)[1].incidents == reading.incidents[1:]


@pytest.mark.parametrize("table", ["mpegts_pmt_start_pid", "mpegts_service_id"])
def test_a_transport_stream_is_followed_into_another_programme(tmp_path, table):
    larger = FRAMES[::3].repeat(2, axis=1).repeat(2, axis=2)
    path = parts(
        tmp_path, {}, {"frames": larger, "muxing": {"mpegts_start_pid": "300", table: "77"}}
    )
    np.testing.assert_allclose(assert_pieces_agree(path, [4, 7]), np.arange(100) / 10)
    assert open_entry(path).read(Preparation()).frames.shape == (100, 48, 64)
    assert open_entry(path).reader.duration() == pytest.approx(10)


def test_a_part_that_opens_between_key_frames_is_timed_alike(tmp_path):
    whole = encode(tmp_path / "1.ts", FRAMES, gop_size=12).read_bytes()
    (tmp_path / "a.ts").write_bytes(whole + whole[188 * 50 :] + whole)
    assert_pieces_agree(tmp_path / "a.ts", [11, 5.2, 7])


def test_a_transport_stream_is_searched_once(tmp_path, monkeypatch):
    path = parts(tmp_path, *[{}] * 20)
    monkeypatch.setattr(decoding, "_RUN_UP", 2000)
    assert piece(path, 90, 1)[0][0][0] == 90
    read, packets = [], decoding.Decoding._packets
    monkeypatch.setattr(
        decoding.Decoding, "_packets", lambda self: (read.append(1) or p for p in packets(self))
    )
    for start in (92, 60):
        read.clear()
        assert piece(path, start, 1)[0][0][0] == start
        assert len(read) < 250  # of 1,000, and 128 of them to check the rate


def test_a_change_of_size_has_its_time(tmp_path):
    larger = {"frames": FRAMES[::3].repeat(2, axis=1).repeat(2, axis=2)}
    reading = piece(parts(tmp_path, {}, larger, {}, suffix="h264"))[1]
    assert [time for time, text in reading.incidents if "size" in text] == [5, 10]
    assert len(reading.notes) == 2  # and that it has no timestamps


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_damage_has_its_time(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", noise(60, 48, 64), rate=10, gop_size=20)
    with av.open(path) as file:
        lost = list(file.demux())[30]
        start, size = (lost.pos, lost.size) if suffix == "mp4" else (lost.pos + 376, 188)
    content = path.read_bytes()
    path.write_bytes(content[:start] + bytes(size * (suffix == "mp4")) + content[start + size :])
    for start in (0, 2.2):
        reading = piece(path, start)[1]
        assert reading.incidents
        assert all(2.4 < time < 4 and "damaged" in text for time, text in reading.incidents)
    assert piece(path, 4.5)[1].incidents == []


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv", "wmv"])
def test_times_are_a_player_s_when_the_picture_starts_after_the_sound(tmp_path, suffix):
    frames = scene(50)
    path = encode_tracks(tmp_path / f"a.{suffix}", {"frames": frames, "first": 30}, sound=9)
    times = assert_pieces_agree(path, [1, 3.5, 6])
    np.testing.assert_allclose(times, 3 + np.arange(50) / 10, atol=0.07)
    reader = open_entry(path).reader
    clip = Entry("a", reader, segment=(4.97, 5.97)).read(Preparation())
    assert np.abs(clip.frames.astype(int) - frames[20:30]).max() < 60  # the block is in place
    assert clip.notes == ()
    assert len(open_entry(path).read(Preparation(fps=5)).frames) == 25
    if suffix in ("mp4", "mkv", "ts"):
        assert reader.duration() == pytest.approx(8, abs=0.15)
