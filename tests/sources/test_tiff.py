import numpy as np
import pytest
import tifffile
from PIL import Image

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source, open_entry
from tests.sources.files import noise, write_image

CLIP, OTHER = noise(6, 10, 14), noise(6, 10, 14, seed=1)
TWO = np.stack([CLIP, OTHER], axis=1)
RGB = np.stack([CLIP, OTHER, 255 - CLIP], axis=-1)


def read(path, **settings):
    return open_entry(path).read(Preparation(**settings))


def write(tmp_path, pixels, **options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    return tmp_path / "a.tif"


def named(axes, **options):
    return {"metadata": {"axes": axes}, **options}


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (CLIP, {}),
        (CLIP, {"metadata": None}),
        (CLIP, {"compression": "zlib", "predictor": True}),
        (CLIP, {"tile": (16, 16), "bigtiff": True}),
        (CLIP, named("TYX", imagej=True, truncate=True)),
        (CLIP, named("ZYX", imagej=True)),
        (CLIP, {"imagej": True}),
        (CLIP, named("TYX", ome=True)),
        (CLIP.transpose(1, 2, 0), named("YXT")),
        (CLIP[:, None, None], named("TZCYX", imagej=True)),
        (CLIP * np.uint16(257), {"byteorder": ">"}),
        (CLIP.astype(np.int16), {}),
        (CLIP / 255, {}),
        (CLIP.astype(np.float32), {}),
        (CLIP.astype(np.float16), {}),
        (255 - CLIP, {"photometric": "miniswhite"}),
        (255 - CLIP, {"colormap": np.tile(257 * np.arange(256, dtype="u2")[::-1], (3, 1))}),
    ],
    ids=lambda value: str(value.dtype if isinstance(value, np.ndarray) else [*value]),
)
def test_every_layout_gives_back_the_clip(tmp_path, pixels, options):
    entry = open_entry(write(tmp_path, pixels, **options))
    np.testing.assert_array_equal(entry.read(Preparation()).frames, CLIP)
    assert (entry.size(), entry.is_image) == ((10, 14), False)


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits"])
@pytest.mark.parametrize("pixels", [CLIP, CLIP * np.uint16(257), np.float32(CLIP / 255)])
def test_compressed_stacks(tmp_path, pixels, compression):
    pages = {"save_all": True, "append_images": map(Image.fromarray, pixels[1:])}
    path = write_image(tmp_path / "a.tif", pixels[0], compression=compression, **pages)
    np.testing.assert_array_equal(read(path).frames, CLIP)


def test_a_stack_written_page_by_page(tmp_path):
    for frame in CLIP:
        path = write(tmp_path, frame, append=True)
    np.testing.assert_array_equal(read(path).frames, CLIP)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (TWO, named("TCYX", imagej=True)),
        (TWO, named("TCYX", imagej=True, truncate=True)),
        (TWO, {"imagej": True}),
        (TWO, {}),
        (TWO, named("TCYX", ome=True, compression="zlib")),
        (TWO.swapaxes(0, 1), named("CTYX", ome=True)),
        (TWO, {"photometric": "minisblack", "planarconfig": "separate"}),
        (np.moveaxis(TWO, 1, -1), {"photometric": "minisblack", "planarconfig": "contig"}),
        (np.moveaxis(TWO, 1, -1), named("TYXC")),
        (np.stack([TWO // 2, TWO, TWO // 3], axis=1), named("TZCYX", imagej=True)),
        (np.stack([TWO // 2, TWO]).transpose(2, 0, 1, 3, 4), named("CZTYX", ome=True)),
    ],
    ids=lambda value: str(getattr(value, "shape", value)),
)
def test_channels_do_not_become_frames(tmp_path, pixels, options):
    path = write(tmp_path, pixels, **options)
    first, second = read(path), read(path, channel=1)
    np.testing.assert_array_equal(first.frames, CLIP)
    np.testing.assert_array_equal(second.frames, OTHER)
    assert ["--channel" in " ".join(clip.notes) for clip in (first, second)] == [True, False]
    assert ("maximum projection" in " ".join(first.notes)) == (pixels.ndim == 5)
    with pytest.raises(InputError, match="no channel 2, only 2"):
        read(path, channel=2)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (RGB, {}),
        (RGB, {"imagej": True}),
        (RGB * np.uint16(257), {}),
        (np.moveaxis(RGB, -1, 1), {"planarconfig": "separate"}),
        (np.concatenate([RGB, np.full_like(RGB[..., :1], 255)], axis=-1), {}),
        (np.concatenate([RGB, RGB[..., :1]], axis=-1), {"extrasamples": ["unspecified"]}),
    ],
)
def test_colour_stacks(tmp_path, pixels, options):
    path = write(tmp_path, pixels, photometric="rgb", **options)
    clip = read(path, colour=True)
    np.testing.assert_array_equal(clip.colour, RGB)
    np.testing.assert_array_equal(clip.frames, read(RGB).frames)
    np.testing.assert_array_equal(read(path, channel=1).frames, OTHER)


@pytest.mark.parametrize("marked", [0, 1])
@pytest.mark.parametrize("thumbnail_first", [False, True])
def test_a_thumbnail_is_not_a_frame(tmp_path, thumbnail_first, marked):
    pages = [(CLIP[0], 0), (CLIP[0, ::2, ::2], marked)]
    for pixels, kind in pages[:: -1 if thumbnail_first else 1]:
        path = write(tmp_path, pixels, subfiletype=kind, metadata=None, append=True)
    clip = read(path)
    np.testing.assert_array_equal(clip.frames, CLIP[:1])
    assert open_entry(path).is_image
    assert "thumbnails" in clip.notes[0]


def test_positions_of_a_microscope_are_not_strung_together(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for position in (CLIP, OTHER):
            file.write(position, **named("TYX"))
    clip = read(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(clip.frames, CLIP)
    assert "other series" in clip.notes[0]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, named("TYX", imagej=True)])
def test_a_cut_off_stack_is_not_taken_for_a_shorter_one(tmp_path, options):
    path = write(tmp_path, noise(6, 40, 40), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut off"):
        read(path)


def test_a_sound_page_whose_header_speaks_of_more_gets_a_note(tmp_path):
    path = write(tmp_path, noise(6, 40, 40), **named("TYX", imagej=True, truncate=True))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut off" in read(path).notes[0]


def ingested(folder, **settings):
    listing = list_source(folder)
    return listing.entries[0].read(listing.resolve(Preparation(**settings)))


def in_bits(pixels, bits):
    return np.rint(pixels * ((2**bits - 1) / 255)).astype(np.uint8 if bits == 8 else np.uint16)


@pytest.mark.parametrize("byteorder", "<>")
@pytest.mark.parametrize("compression", [None, "lzw", "zstd", "packbits"])
@pytest.mark.parametrize("bits", [8, 12, 16])
def test_depth_compression_and_byte_order_change_no_pixel(tmp_path, bits, compression, byteorder):
    options = {"compression": compression, "byteorder": byteorder}
    opaque = np.full_like(in_bits(RGB, bits)[..., :1], 255 if bits == 8 else 65535)
    for predictor in {False, compression == "lzw"}:
        write(tmp_path, in_bits(CLIP, bits), predictor=predictor, **options)
        np.testing.assert_array_equal(ingested(tmp_path).frames, CLIP)
    for pixels in (in_bits(RGB, bits), np.concatenate([in_bits(RGB, bits), opaque], axis=-1)):
        write(tmp_path, pixels, photometric="rgb", **options)
        clip = ingested(tmp_path, colour=True)
        np.testing.assert_array_equal(clip.colour, RGB)
        assert clip.notes == ()


@pytest.mark.parametrize("dtype", [">f4", "<f4", ">f8", ">i2"])
def test_lzw_pages_of_other_numbers(tmp_path, dtype):
    write(tmp_path, TWO.astype(dtype), compression="lzw", predictor=True, **named("TCYX"))
    np.testing.assert_array_equal(ingested(tmp_path, channel=1).frames, OTHER)


@pytest.mark.parametrize("compression", [None, "lzw"])
@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (255 - CLIP, {}),
        (in_bits(255 - CLIP, 16), {}),
        (in_bits(255 - CLIP, 16), {"byteorder": ">"}),
        (in_bits(255 - CLIP, 12), {"extratags": [(281, "H", 1, 4095, False)]}),
        (np.float32(1 - CLIP / 255), {}),
    ],
)
def test_white_is_zero_is_inverted_at_any_depth(tmp_path, pixels, options, compression):
    write(tmp_path, pixels, photometric="miniswhite", compression=compression, **options)
    np.testing.assert_array_equal(ingested(tmp_path).frames, CLIP)
