import pickle
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.io
from PIL import Image

from ddlearn import limits
from ddlearn.errors import InputError
from ddlearn.sources import Preparation, open_entry
from tests.sources.files import noise, ramp, write_image, write_video

CLIP = noise(12, 16, 24)


def read(item, **settings):
    return open_entry(item).read(Preparation(**settings)).frames


def write_frames(folder, frames):
    for index, frame in enumerate(frames):
        write_image(folder / f"frame{index}.png", frame)


def write_pages(path, frames):
    write_image(path, frames[0], save_all=True, append_images=map(Image.fromarray, frames[1:]))


WRITERS = {
    "é clip.AVI": write_video,
    "frames": write_frames,
    "a.gif": write_pages,
    "a.tif": write_pages,
    "a.npy": np.save,
    "a.mat": lambda path, clip: scipy.io.savemat(path, {"v": clip.transpose(1, 2, 0), "fps": 9}),
    "rgb.mat": lambda path, clip: scipy.io.savemat(
        path, {"v": np.stack([clip] * 3).transpose(2, 3, 0, 1) / 255}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_back_the_clip(tmp_path, name):
    WRITERS[name](tmp_path / name, CLIP)
    entry = pickle.loads(pickle.dumps(open_entry(tmp_path / name)))
    np.testing.assert_array_equal(entry.read(Preparation()).frames, CLIP)
    np.testing.assert_array_equal(list(entry.stream(Preparation())), CLIP)
    assert entry.length(Preparation()) == len(CLIP)
    assert not entry.is_image


@pytest.mark.parametrize("name", ["a.mp4", "a.mov"])
def test_lossy_video(tmp_path, name):
    video = write_video(tmp_path / name, ramp(10), fps=12, codec="mp4v")
    frames, fps, *_ = open_entry(video).read(Preparation())
    np.testing.assert_allclose(frames.astype(int), ramp(10), atol=5)
    assert fps == 12


@pytest.mark.parametrize("name", WRITERS)
def test_fingerprint_follows_content_not_place(tmp_path, name):
    altered = CLIP.copy()
    altered[6, 8, 8] ^= 128
    for folder, clip in [("first", CLIP), ("altered", altered)]:
        (tmp_path / folder).mkdir()
        WRITERS[name](tmp_path / folder / name, clip)
    shutil.copytree(tmp_path / "first", tmp_path / "copy", copy_function=shutil.copyfile)
    first, copy, other = (
        open_entry(tmp_path / folder / name).fingerprint()
        for folder in ("first", "copy", "altered")
    )
    assert first == copy != other


GREY = CLIP[0]
IMAGES = {
    "grey.png": GREY,
    "colour.bmp": np.dstack([GREY] * 3),
    "opaque.png": np.dstack([GREY] * 3 + [np.full_like(GREY, 255)]),
    "ink-on-transparent.png": np.dstack([np.zeros_like(GREY), 255 - GREY]),
    "deep.png": GREY.astype(np.uint16) * 257,
    "deep.tif": GREY.astype(np.uint16) * 257,
    "deep.pgm": GREY.astype(np.uint16) * 257,
    "float.tif": GREY.astype(np.float32) / 255,
}


@pytest.mark.parametrize("name", IMAGES)
def test_every_image_mode_gives_the_same_grey(tmp_path, name):
    np.testing.assert_array_equal(read(write_image(tmp_path / name, IMAGES[name])), [GREY])


def test_colour_is_rgb_with_luma_weights(tmp_path):
    primaries = np.tile(255 * np.eye(3, dtype=np.uint8), (5, 2, 1))
    for item in (primaries, write_image(tmp_path / "a.png", primaries)):
        assert list(read(item)[0, 0, :3]) == [76, 150, 29]


def test_exif_rotation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was turned; show the picture a quarter turn clockwise
    path = write_image(tmp_path / "a.png", np.rot90(GREY), exif=exif)
    np.testing.assert_array_equal(read(path), [GREY])


@pytest.mark.parametrize("suffix", ["mp4", "avi", "gif", "jpg", "tif", "npy", "mat"])
@pytest.mark.parametrize("content", [b"", b"not what it claims to be" * 20], ids=["empty", "junk"])
def test_unreadable_files_are_named(tmp_path, suffix, content):
    path = tmp_path / f"bad.{suffix}"
    path.write_bytes(content)
    entry = open_entry(path)
    assert entry.frame_rate() is None
    with pytest.raises(InputError, match=rf"bad\.{suffix}: .*; "):
        entry.read(Preparation())


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.npy", "a.mat"])
def test_truncated_files_are_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS.get(name, write_image)(path, CLIP if name in WRITERS else noise(64, 64))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_frames_of_two_sizes_need_a_size(tmp_path):
    write_frames(tmp_path, [noise(8, 8), noise(8, 9)])
    with pytest.raises(InputError, match=r"number 2 is 8 × 9; use --size"):
        read(tmp_path)
    assert read(tmp_path, size="6x6").shape == (2, 6, 6)


def test_mat_file_with_two_clips_lists_them(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"left": CLIP, "right": CLIP})
    with pytest.raises(InputError, match=r"left .* right"):
        read(tmp_path / "a.mat")


def test_decoders_keep_off_stderr(tmp_path):
    damaged = write_video(tmp_path / "damaged.avi", noise(20, 64, 64), codec="XVID")
    damaged.write_bytes(damaged.read_bytes()[:-9000])
    (tmp_path / "junk.mp4").write_bytes(b"junk" * 100)
    script = (
        "from ddlearn.sources import Preparation, open_entry;"
        "open_entry('junk.mp4').frame_rate();"
        "print(len(open_entry('damaged.avi').read(Preparation()).frames))"
    )
    script = f"import sys; sys.path[:] = {sys.path};{script}"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert run.stderr == b""
    assert 0 < int(run.stdout) < 20


@pytest.mark.parametrize("shape", [(2, 9000, 9000), (100_001, 8, 8), (3000, 1000, 1000)])
def test_oversized_arrays_are_refused_before_memory_is_spent(shape):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read(np.broadcast_to(np.uint8(0), shape))
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 12000, 30000])
def test_oversized_images_are_refused_by_their_header(tmp_path, side):
    (tmp_path / "a.pgm").write_text(f"P5 {side} {side} 255 no pixels follow")
    with pytest.raises(InputError, match="limit of 80,000,000 pixels"):
        read(tmp_path / "a.pgm")


def test_a_video_over_the_clip_limit_can_still_be_shortened_or_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CLIP_FRAMES", 10)
    video = write_video(tmp_path / "a.avi", CLIP)
    with pytest.raises(InputError, match="12 frames pass the limit"):
        read(video)
    assert len(read(video, frames=10)) == 10
    assert len(list(open_entry(video).stream(Preparation()))) == 12


def test_reading_a_video_imports_no_other_decoder(tmp_path):
    script = (
        f"import sys; sys.path[:] = {sys.path};"
        "from ddlearn.sources import Preparation, open_entry;"
        f"open_entry({str(write_video(tmp_path / 'a.avi', CLIP))!r}).read(Preparation());"
        "print(sorted({'PIL', 'pandas', 'scipy', 'tifffile'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
