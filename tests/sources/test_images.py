"""Orientation, animations and folders of frames."""

import cv2
import numpy as np
import pytest
from PIL import Image

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source, open_entry
from tests.sources.files import noise, ramp, write_image

GREY = noise(10, 14)
# What a camera stores, for each EXIF orientation.
STORED = [GREY, GREY[:, ::-1], GREY[::-1, ::-1], GREY[::-1]]
STORED += [GREY.T, np.rot90(GREY), GREY.T[::-1, ::-1], np.rot90(GREY, -1)]


def read(path, **settings):
    return open_entry(path).read(Preparation(**settings))


def write_animation(path, frames, **options):
    rest = [Image.fromarray(frame) for frame in frames[1:]]
    return write_image(path, frames[0], save_all=True, append_images=rest, lossless=True, **options)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "lzw.tif"])
def test_every_orientation_comes_out_upright(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"compression": "tiff_lzw"} if name == "lzw.tif" else {"lossless": True}
    path = write_image(tmp_path / name, STORED[orientation - 1], exif=exif, **options)
    np.testing.assert_array_equal(read(path).frames, [GREY])
    assert open_entry(path).size() == GREY.shape


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp"])
def test_an_animation_is_timed_by_its_delays(tmp_path, name):
    path = write_animation(tmp_path / name, ramp(8), duration=[100] * 7 + [1300])
    np.testing.assert_array_equal(read(path).frames, ramp(8))
    assert list(read(path, fps=10).frames[:, 0, 0] // 4) == [*range(7), *[7] * 13]


def test_the_still_of_an_animated_png_is_not_a_frame(tmp_path):
    path = write_animation(tmp_path / "a.png", ramp(5), default_image=True)
    np.testing.assert_array_equal(read(path).frames, ramp(5)[1:])


def test_an_animation_among_images_gives_its_first_frame_and_says_so(tmp_path):
    write_animation(tmp_path / "a.png", ramp(3))
    for name in ("b.png", "c.png"):
        write_image(tmp_path / name, GREY)
    clip = list_source(tmp_path).entries[0].read(Preparation())
    assert len(clip.frames) == 1
    assert "only its first" in clip.notes[0]


@pytest.mark.parametrize(
    "stems",
    [
        ["0", "0.25", "0.5", "0.75", "1", "10.5"],
        ["cam2_t0.0s", "cam2_t0.125s", "cam2_t0.25s", "cam2_t1.0s"],
        ["take1.1", "take1.2", "take1.9", "take1.10", "take1.11"],
        ["12.00.09", "12.00.10", "12.01.00"],
        ["a_1", "a_2", "b_3", "b_4"],
    ],
)
def test_frames_are_put_in_order_of_time(tmp_path, stems):
    for stem, frame in zip(stems, ramp(len(stems)), strict=True):
        write_image(tmp_path / f"{stem}.png", frame)
    np.testing.assert_array_equal(read(tmp_path).frames, ramp(len(stems)))


def test_several_series_in_one_folder_are_named(tmp_path):
    for series in ("img", "flow_x", "flow_y"):
        for index in range(4):
            write_image(tmp_path / "run" / "clip" / f"{series}_{index:05}.png", GREY)
    for entry in (open_entry(tmp_path / "run" / "clip"), *list_source(tmp_path).entries):
        with pytest.raises(InputError, match=r"3 series of frames \(flow_x_#, flow_y_#, img_#\)"):
            entry.read(Preparation())


@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("name", ["a.png", "alpha.png", "a.ppm", "a.jp2"])
def test_colour_of_more_than_8_bits_keeps_its_contrast(tmp_path, name, bits):
    colours = noise(40, 48, 3)
    deep = np.rint(colours[..., ::-1] * ((2**bits - 1) / 255)).astype(np.uint16)
    if name == "alpha.png":
        deep = np.dstack([deep, np.full((40, 48), 65535, np.uint16)])
    lossless = [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] if name == "a.jp2" else []
    assert cv2.imwrite(str(tmp_path / name), deep, lossless)
    listing = list_source(tmp_path)
    clip = listing.entries[0].read(listing.resolve(Preparation(scale=1, colour=True)))
    np.testing.assert_array_equal(clip.colour, [colours])
    assert clip.notes == ()
