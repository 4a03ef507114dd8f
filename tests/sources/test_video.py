"""Video as cameras write it. Every file is generated here, but for those of the last test."""

import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from ddlearn.errors import InputError
from ddlearn.sources import Entry, Preparation, open_entry
from ddlearn.sources.video.clock import Clock
from tests.sources.files import encode, encode_tracks, joined, noise, ramp, scene, write_image

SCENE = scene(30)
BOTH_PATHS = pytest.mark.parametrize("path", [{}, {"working_side": 112}], ids=["whole", "working"])
CODECS = {"mp4": "libx264", "mkv": "libx264", "ts": "libx264", "flv": "libx264", "avi": "mpeg4"}
CODECS |= {"webm": "libvpx", "mpg": "mpeg2video", "wmv": "wmv2", "h264.avi": "libx264"}


def read(path, segment=None, **settings):
    return Entry("a", open_entry(path).reader, segment=segment).read(Preparation(**settings))


def numbers(clip):
    """Which frames of a ramp a clip holds."""
    return np.rint(clip.frames.mean(axis=(1, 2)) / 4).astype(int).tolist()


def assert_shows(frames, expected, tolerance=2.5):
    assert frames.shape == expected.shape
    assert np.abs(frames.astype(int) - expected).mean() < tolerance


def as_released(path, fps, size):
    """The naive twin: how release 0.1 read a video."""
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)
    rate, frames = capture.get(cv2.CAP_PROP_FPS), []
    while (frame := capture.read()[1]) is not None:
        grey = cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
        frames.append(cv2.resize(grey, size[::-1], interpolation=cv2.INTER_AREA))
    shown_by = np.ceil(np.arange(len(frames) + 1) * fps / rate - 1e-6).astype(int)
    return np.repeat(frames, np.diff(shown_by), axis=0)


def matrix(a, b, c, d):
    return [a << 16, b << 16, 0, c << 16, d << 16, 0, 0, 0, 1 << 30]


ORDINARY = {f"a.{suffix}": {"codec": codec} for suffix, codec in CODECS.items()} | {
    "ntsc.mkv": {"rate": Fraction(30000, 1001)},
    "jittery.mp4": {"times": (np.arange(30) + noise(30) / 1000) / 30},
    "phone.mov": {"matrix": matrix(0, 1, -1, 0)},
    "upside-down.mov": {"matrix": matrix(-1, 0, 0, -1)},
    "pal.avi": {"codec": "mpeg4", "sample_aspect_ratio": Fraction(12, 11)},
    "webcam.avi": {"codec": "mjpeg", "pixels": "yuvj422p"},
    "full-range.mp4": {"color_range": 2},
    "hd.mp4": {"colorspace": 1},
    "ten-bit.mp4": {"pixels": "yuv420p10le"},
    "pal-colours.mp4": {"colorspace": 5, "color_primaries": 5, "color_trc": 5},
    "interlaced.mpg": {"codec": "mpeg2video", "rate": 25, "options": {"flags": "+ildct+ilme"}},
    "grey.mkv": {"codec": "ffv1", "pixels": "gray"},
}


needs_released_opencv = pytest.mark.skipif(
    (cv2.getVersionMajor(), cv2.getVersionMinor()) < (5, 1), reason="0.1 read with OpenCV 5.1"
)


@needs_released_opencv
@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_video_gives_the_frames_of_release_0_1(tmp_path, name):
    path = encode(tmp_path / name, noise(30, 48, 64, 3), **ORDINARY[name])
    for fps in (7, 10, 50):
        clip = read(path, fps=fps, size=(21, 30))
        np.testing.assert_array_equal(clip.frames, as_released(path, fps, (21, 30)))
        assert len(clip.notes) == ("interlaced" in name)


@pytest.mark.slow  # FFmpeg takes seconds to set the mapping up
@needs_released_opencv
@pytest.mark.parametrize(("primaries", "curve"), [(9, 18), (12, 1)], ids=["hlg", "p3"])
def test_a_phone_s_wide_colours_are_mapped_as_in_release_0_1(tmp_path, primaries, curve):
    tags = {"colorspace": 9, "color_primaries": primaries, "color_trc": curve}
    path = encode(tmp_path / "a.mov", noise(3, 48, 64, 3), pixels="yuv420p10le", **tags)
    clip = read(path)
    np.testing.assert_array_equal(clip.frames, as_released(path, 30, (48, 64)))
    assert "mapped to ordinary" in clip.notes[0]


def test_an_avi_that_lacks_a_few_frames_is_counted_as_in_release_0_1(tmp_path):
    slots = np.delete(np.arange(24), [1, 2, 15])
    with av.open(tmp_path / "a.avi", "w") as file:
        stream = file.add_stream("ffv1", rate=10, width=48, height=32, pix_fmt="gray")
        for slot in slots:
            frame = av.VideoFrame.from_ndarray(ramp(24)[slot], "gray")
            frame.pts = int(slot)
            file.mux(stream.encode(frame))
    clip = read(tmp_path / "a.avi", fps=5)
    assert numbers(clip) == slots[::2].tolist()
    assert "dropped a few frames" in clip.notes[0]
    assert numbers(read(tmp_path / "a.avi", fps=5, working_side=112)) == [0, 0, *range(4, 24, 2)]
    np.testing.assert_allclose(read(tmp_path / "a.avi").times, slots / 10)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_damaged_packet_costs_only_its_own_frame(tmp_path, suffix, threads):
    path = encode(tmp_path / f"a.{suffix}", scene(60))
    with av.open(path) as file:
        lost = bytes(list(file.demux())[15])
    path.write_bytes(path.read_bytes().replace(lost, bytes(len(lost)), 1))
    notes = []
    frames = list(open_entry(path).timed(Preparation(), threads=threads, notes=notes))
    assert 56 <= len(frames) < 60
    assert frames[-1].time == pytest.approx(59 / 30, abs=1e-3)
    assert notes == ["Parts of the video are damaged; the frames that could be decoded were kept."]


@BOTH_PATHS
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi", "flv"])
def test_a_cut_off_video_says_so(tmp_path, suffix, path):
    muxing = {"movflags": "faststart"} if suffix == "mp4" else {}
    file = encode(tmp_path / f"a.{suffix}", noise(40, 48, 64), codec=CODECS[suffix], muxing=muxing)
    assert read(file, **path).notes == ()
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3])
    clip = read(file, **path)
    assert 0 < len(clip.frames) < 35
    assert any("cut off" in note for note in clip.notes)


@BOTH_PATHS
def test_a_false_rate_in_the_header_is_not_believed(tmp_path, path):
    file = encode(
        tmp_path / "a.webm", ramp(60), rate=1000, times=np.arange(60) / 30, codec="libvpx"
    )
    assert len(read(file, fps=10, **path).frames) == 20
    assert read(file, **path).fps == pytest.approx(30, abs=0.1)


@BOTH_PATHS
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "flv"])
def test_a_variable_rate_keeps_the_speed_of_the_motion(tmp_path, suffix, path):
    times = np.r_[np.arange(30) / 30, 1 + np.arange(10) / 5]
    file = encode(tmp_path / f"a.{suffix}", ramp(40), times=times)
    shown = numbers(read(file, fps=10, **path))
    assert shown[:29] == [*range(0, 30, 3), *np.repeat(range(30, 40), 2)][:29]
    assert len(shown) <= 30
    np.testing.assert_allclose(read(file, **path).times, times, atol=1e-3)


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.m2v", "mpeg2video")])
def test_a_raw_stream_is_timed_by_its_own_rate(tmp_path, name, codec):
    clip = read(encode(tmp_path / name, ramp(30), rate=10, codec=codec), fps=10)
    assert numbers(clip) == list(range(30))


def test_times_count_from_the_first_frame(tmp_path):
    file = encode(tmp_path / "a.mkv", scene(100), rate=25, times=36_000 + np.arange(100) / 25)
    clip = read(file)
    np.testing.assert_allclose(clip.times, np.arange(100) / 25)
    assert clip.notes == ()


@pytest.mark.parametrize("second_start", [0, 3600])
def test_recordings_joined_end_to_end_play_on(tmp_path, second_start):
    first = encode(tmp_path / "1.ts", ramp(40)[:20], rate=10, times=np.arange(20) / 10)
    second = encode(
        tmp_path / "2.ts", ramp(40)[20:], rate=10, times=second_start + np.arange(20) / 10
    )
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    clip = read(tmp_path / "a.ts", fps=5)
    assert numbers(clip) == list(range(0, 40, 2))
    assert any("joined" in note for note in clip.notes)
    for start in (1, 2.5):
        shown = numbers(read(tmp_path / "a.ts", (start, start + 0.5)))
        assert shown == [10 * start + n for n in range(5)]


@BOTH_PATHS
@pytest.mark.parametrize(("suffix", "width"), [("mp4", 32), ("mkv", 48), ("ts", 96), ("avi", 128)])
def test_pixels_that_are_not_square_get_their_displayed_shape(tmp_path, suffix, width, path):
    aspect = Fraction(64, width)
    file = encode(tmp_path / f"a.{suffix}", scene(30, 48, width), sample_aspect_ratio=aspect)
    clip = read(file, **(path or {"short_side": 48}))
    assert_shows(clip.frames, SCENE, tolerance=4)  # the block is as wide in stored pixels
    assert open_entry(file).size() == (48, 64)
    assert "not square" in clip.notes[0]


@BOTH_PATHS
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_every_display_matrix_is_obeyed(tmp_path, quarters, mirrored, path):
    stored = np.rot90(SCENE[:3], quarters, axes=(1, 2))  # anticlockwise
    a, b, c, d = [(1, 0, 0, 1), (0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)][quarters]
    if mirrored:
        stored, a, b = stored[..., ::-1], -a, -b
    file = encode(tmp_path / "a.mov", stored, matrix=matrix(a, b, c, d))
    clip = read(file, colour=True, **path)
    assert_shows(clip.frames, SCENE[:3])
    assert_shows(clip.colour[..., 1], SCENE[:3])
    assert open_entry(file).size() == (48, 64)


@BOTH_PATHS
@pytest.mark.parametrize(
    "settings",
    [
        {"pixels": "yuv420p10le"},
        {"pixels": "yuv444p"},
        {"color_range": 2},
        {"color_range": 2, "pixels": "yuv420p10le"},
        {"colorspace": 1},
        {"colorspace": 9, "pixels": "yuv420p10le"},
        {"codec": "mjpeg", "pixels": "yuvj420p"},
        {"codec": "ffv1", "pixels": "gray"},
        {"codec": "ffv1", "pixels": "gray12le"},
        {"codec": "ffv1", "pixels": "gray16le"},
        {"codec": "ffv1", "pixels": "gbrp10le"},
        {"codec": "rawvideo", "pixels": "yuyv422"},
        {"codec": "ffv1", "pixels": "bgr0"},
    ],
    ids=str,
)
def test_every_depth_and_range_gives_the_same_grey(tmp_path, settings, path):
    assert_shows(read(encode(tmp_path / "a.mkv", SCENE[:4], **settings), **path).frames, SCENE[:4])


@BOTH_PATHS
def test_colour_is_rgb_and_leaves_grey_as_it_is(tmp_path, path):
    orange = np.broadcast_to(np.uint8([220, 120, 30]), (3, 128, 192, 3))
    file = encode(tmp_path / "a.mp4", orange)
    clip = read(file, colour=True, **path)
    np.testing.assert_allclose(clip.colour.mean(axis=(0, 1, 2)), [220, 120, 30], atol=4)
    assert clip.colour.shape == (*clip.frames.shape, 3)
    np.testing.assert_array_equal(clip.frames, read(file, **path).frames)
    assert read(file, channel=2, **path).frames.mean() == pytest.approx(30, abs=4)


@pytest.mark.parametrize("size", [(90, 120), (226, 302), (360, 638), (640, 360)])
def test_the_working_size_averages_areas_and_never_enlarges(tmp_path, size):
    frames = noise(2, *size)  # noise shows any aliasing
    shrunk = read(encode(tmp_path / "a.mkv", frames, codec="ffv1"), working_side=112).frames
    factor = min(112 / min(size), 1)
    target = round(size[1] * factor), round(size[0] * factor)
    naive = np.array([cv2.resize(frame, target, interpolation=cv2.INTER_AREA) for frame in frames])
    assert_shows(shrunk, naive, tolerance=1)


def test_interlaced_video_is_read_and_its_fields_blend_when_shrunk(tmp_path):
    combed = np.tile(np.uint8([[60], [180]]), (3, 112, 256))
    file = encode(tmp_path / "a.mp4", combed, options={"flags": "+ildct+ilme"})
    assert_shows(read(file).frames, combed)
    clip = read(file, working_side=112)
    assert_shows(clip.frames, np.full((3, 112, 128), 120))
    assert "interlaced" in clip.notes[0]


@BOTH_PATHS
def test_a_change_of_size_in_mid_stream_keeps_the_first(tmp_path, path):
    larger = SCENE.repeat(2, axis=1).repeat(2, axis=2)
    parts = [encode(tmp_path / "1.h264", SCENE[:15]), encode(tmp_path / "2.h264", larger[15:])]
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    clip = read(tmp_path / "a.h264", **path)
    assert_shows(clip.frames, SCENE)
    assert any("size changes" in note for note in clip.notes)


def write_with_sound(path, *, cover, moving):
    with av.open(path, "w") as file:
        pictures = {}
        if cover:
            stream = file.add_stream("mjpeg", width=16, height=16, pix_fmt="yuvj420p")
            stream.disposition = av.stream.Disposition.attached_pic.value
            pictures[stream] = noise(1, 16, 16)
        if moving:
            pictures[file.add_stream("libx264", rate=30, width=64, height=48)] = SCENE
        sound = file.add_stream("aac", rate=8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 24_000), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        for stream, frames in pictures.items():
            for frame in [*(av.VideoFrame.from_ndarray(f, "gray") for f in frames), None]:
                file.mux(stream.encode(frame))
        file.mux(sound.encode(silence) + sound.encode(None))
    return path


@pytest.mark.parametrize("cover", [False, True])
def test_sound_alone_is_refused(tmp_path, cover):
    file = write_with_sound(tmp_path / "a.mp4", cover=cover, moving=False)
    with pytest.raises(InputError, match="sound but no video"):
        read(file)
    assert open_entry(file).size() is None


@BOTH_PATHS
@pytest.mark.parametrize(("name", "cover"), [("a.mp4", True), ("a.mkv", False), ("a.flv", False)])
def test_cover_art_and_longer_sound_change_nothing(tmp_path, name, cover, path):
    clip = read(write_with_sound(tmp_path / name, cover=cover, moving=True), **path)
    assert_shows(clip.frames, SCENE)
    assert clip.notes == ()


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
def test_a_playlist_opens_nothing_else(tmp_path, name):
    encode(tmp_path / "other.ts", SCENE)
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/other.ts"
        for text in ["ffconcat version 1.0\nfile other.ts\n", *map(hls.format, ["other.ts", url])]:
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match="cannot be decoded"):
                read(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["concat:a.mp4", "frame%03d.mp4"])
def test_a_name_is_only_a_name(tmp_path, name):
    assert_shows(read(encode(tmp_path / "a.mp4", SCENE).rename(tmp_path / name)).frames, SCENE)


@BOTH_PATHS
@pytest.mark.parametrize("suffix", [*CODECS, "h264"])
def test_a_segment_is_that_part_of_the_whole(tmp_path, suffix, path):
    codec = CODECS.get(suffix, "libx264")
    file = encode(tmp_path / f"a.{suffix}", scene(90), codec=codec, gop_size=12)
    whole = read(file, **path)
    for start, end in [(0, 0.5), (0.2, 0.4), (1.5, 2), (2.5, None)]:
        part = read(file, (start, end), **path)
        frames = slice(round(30 * start), end and round(30 * end))
        np.testing.assert_array_equal(part.frames, whole.frames[frames])
        np.testing.assert_allclose(part.times, whole.times[frames], atol=1e-3)
        assert part.notes == whole.notes
    assert len(read(file, (1, 2), fps=10, **path).frames) == 10


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_a_late_segment_is_reached_by_seeking(tmp_path, suffix, monkeypatch):
    file = encode(tmp_path / f"a.{suffix}", scene(300), codec=CODECS[suffix], gop_size=12)
    decoded, tell = [], Clock.tell
    monkeypatch.setattr(Clock, "tell", lambda *given: decoded.append(1) or tell(*given))
    assert len(read(file, (9, 9.5)).frames) == 15
    assert len(decoded) < 60


def test_segments_that_do_not_fit(tmp_path):
    file = encode(tmp_path / "a.mp4", SCENE)
    assert read(file, (0.5, 9)).notes == ("The video ends before the end time that was given.",)
    with pytest.raises(InputError, match="ends before the stretch from 2 s"):
        read(file, (2, 3))
    with pytest.raises(InputError, match="no frame times"):
        read(SCENE, (0, 1))
    reader = open_entry(file).reader
    assert len({Entry("a", reader, segment=s).fingerprint() for s in [None, (0, 1), (0, 2)]}) == 3


def test_threads_change_no_frame(tmp_path):
    entry, working = open_entry(encode(tmp_path / "a.mp4", SCENE)), Preparation(working_side=24)
    grey, times, *_ = zip(*entry.timed(working, threads=3), strict=True)
    np.testing.assert_array_equal(grey, entry.read(working).frames)
    np.testing.assert_allclose(times, np.arange(30) / 30)


@pytest.mark.parametrize(
    ("name", "settings", "shape"),
    [
        ("bad_middle.mp4", {}, (59, 48, 64)),
        ("header_1000_fps.webm", {"fps": 10}, (20, 48, 64)),
        ("variable_rate.mp4", {"fps": 10}, (29, 48, 64)),
        ("raw_10_fps.h264", {"fps": 10}, (30, 48, 64)),
        ("uneven_delays.gif", {"fps": 10}, (20, 48, 64)),
        ("wide_pixels.mp4", {"short_side": 48}, (30, 48, 64)),
        ("mirrored.mov", {}, (30, 48, 64)),
        ("animated.png", {}, (8, 48, 64)),
        ("imagej_one_directory.tif", {}, (8, 48, 64)),
        ("two_channels_imagej.tif", {}, (8, 48, 64)),
        ("exif_6.tif", {}, (1, 48, 64)),
        ("stack_12_in_16bit.tif", {"levels": "0:4095"}, (8, 48, 64)),
        ("stack_float64.tif", {}, (3, 48, 64)),
        ("stack_float_0_255.tif", {}, (8, 48, 64)),
        ("photo_with_thumbnail.tif", {}, (1, 48, 64)),
        ("frames_by_seconds", {}, (8, 48, 64)),
    ],
)
def test_awkward_files_from_other_writers_show_the_plain_picture(data, name, settings, shape):
    frames = read(data / "awkward" / name, **settings).frames
    assert frames.shape == shape
    assert_shows(frames[0], read(data / "awkward" / "plain.mp4").frames[0])


SMALL = {"frames": noise(30, 16, 16)}
COVER = {"frames": noise(1, 96, 128), "codec": "mjpeg"}


@pytest.mark.parametrize(
    ("name", "other", "is_default", "is_noted"),
    [
        ("a.mkv", COVER, False, False),
        ("a.mkv", COVER | {"default": True}, False, False),
        ("a.mp4", COVER, False, False),
        ("a.mp4", SMALL, True, True),
        ("a.mkv", {"frames": noise(30, 96, 128)}, True, True),
        ("a.mkv", SMALL, False, True),
        ("a.ts", SMALL, False, True),
        ("a.avi", SMALL, False, True),
    ],
)
def test_the_main_track_is_read_wherever_it_stands(tmp_path, name, other, is_default, is_noted):
    clip = read(encode_tracks(tmp_path / name, other, {"frames": SCENE, "default": is_default}))
    assert_shows(clip.frames, SCENE, tolerance=4)
    assert ["several videos" in note for note in clip.notes] == [True] * is_noted


@pytest.mark.parametrize("suffix", ["wmv", "avi", "ts", "mov", "nut"])
def test_longer_sound_is_not_a_cut(tmp_path, suffix):
    clip = read(encode_tracks(tmp_path / f"a.{suffix}", {"frames": SCENE}, sound=6))
    assert (len(clip.frames), clip.notes) == (30, ())


def test_a_cover_and_a_late_picture_from_another_writer(data):
    folder = data / "awkward" / "events"
    assert len(read(folder / "cover_first" / "walk" / "cover_first.mkv").frames) == 100
    frames = read(folder / "late_picture" / "late.mp4", (6, 8)).frames
    bits = frames[:, 8, 3::6][:, :10] > 128  # ten bars spell the frame's number
    assert (bits @ 2 ** np.arange(10)).tolist() == list(range(30, 50))


@pytest.mark.parametrize(("orientation", "quarters"), [(1, 0), (6, 1)])
def test_motion_jpeg_with_a_camera_s_tags(tmp_path, orientation, quarters):
    exif = Image.Exif()
    exif[0x010F], exif[0x0112] = "a camera", orientation
    stills = [
        write_image(tmp_path / f"{n}.jpg", np.rot90(frame, quarters), exif=exif, quality=95)
        for n, frame in enumerate(SCENE[:3])
    ]
    assert_shows(read(joined(tmp_path / "a.mjpeg", stills)).frames, SCENE[:3])


@BOTH_PATHS
@pytest.mark.parametrize("pixels", ["yuv444p", "yuv420p"])
def test_ycgco_gives_its_true_colours(tmp_path, pixels, path):
    red, green, blue = 220, 120, 32
    values = [(red + 2 * green + blue) // 4, (2 * green - red - blue) // 4 + 128]
    values.append((red - blue) // 2 + 128)
    with av.open(tmp_path / "a.mkv", "w") as file:
        stream = file.add_stream("ffv1", rate=10, width=64, height=48, pix_fmt=pixels)
        frame = av.VideoFrame(64, 48, pixels)
        for target in (stream.codec_context, frame):
            target.colorspace, target.color_range = 8, 2
        for plane, value in zip(frame.planes, values, strict=True):
            plane.update(bytes([value]) * plane.buffer_size)
        file.mux(stream.encode(frame) + stream.encode(None))
    clip = read(tmp_path / "a.mkv", colour=True, **path)
    np.testing.assert_allclose(clip.colour.mean(axis=(0, 1, 2)), [red, green, blue], atol=1)


@BOTH_PATHS
@pytest.mark.parametrize("matrix", [10, 14])
def test_a_colour_matrix_that_ffmpeg_lacks_is_approximated(tmp_path, matrix, path):
    clip = read(encode(tmp_path / "a.mkv", SCENE[:2], colorspace=matrix), colour=True, **path)
    assert_shows(clip.colour[..., 0], SCENE[:2])
    assert "rare colour matrix" in clip.notes[0]
