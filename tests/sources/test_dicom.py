import io
import sys

import numpy as np
import pydicom
import pytest
from PIL import Image

from ddlearn.errors import InputError
from ddlearn.sources import Preparation, list_source, open_entry
from tests.sources.files import noise, scene

CLIP = noise(6, 10, 14)


def write(path, frames, model="MONOCHROME2", bits=8, change=lambda _: None, **tags):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SOPInstanceUID = pydicom.uid.UltrasoundMultiFrameImageStorage, "2.25.1"
    data.set_pixel_data(frames, model, bits)
    data.update(tags)
    change(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def ingested(folder, **settings):
    listing = list_source(folder)
    (entry,) = listing.entries
    return entry.read(listing.resolve(Preparation(**settings)))


def palette(entries):
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = entries.astype("<u2").tobytes()
    return {"frames": 255 - CLIP, "model": "PALETTE COLOR", **tags}


def syntax(uid):
    return {"change": lambda data: setattr(data.file_meta, "TransferSyntaxUID", uid)}


TWELVE = np.rint(CLIP * (4095 / 255)).astype(np.uint16)
FORMS = {
    "plain": {},
    "white is zero": {"frames": 255 - CLIP, "model": "MONOCHROME1"},
    "12 bits": {"frames": TWELVE, "bits": 12},
    "12 bits, white is zero": {"frames": 4095 - TWELVE, "bits": 12, "model": "MONOCHROME1"},
    "rescaled": {"frames": TWELVE + 1024, "bits": 16, "RescaleIntercept": -1024},
    "rgb": {"frames": np.stack([CLIP] * 3, -1), "model": "RGB"},
    "ybr": {"frames": np.stack([CLIP, *[np.full_like(CLIP, 128)] * 2], -1), "model": "YBR_FULL"},
    "palette": palette(257 * np.arange(256)[::-1]),
    "narrow palette": palette(np.arange(256)[::-1]),
    "run lengths": {"change": lambda data: data.compress(pydicom.uid.RLELossless)},
    "deflated": syntax(pydicom.uid.DeflatedExplicitVRLittleEndian),
    "implicit": syntax(pydicom.uid.ImplicitVRLittleEndian),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_back_the_clip(tmp_path, form):
    write(tmp_path / "normal" / "a.dcm", **{"frames": CLIP} | FORMS[form])
    np.testing.assert_array_equal(ingested(tmp_path).frames, CLIP)


def test_a_loop_of_colour_jpegs(tmp_path):
    frames = np.stack([scene(4), scene(4) // 2, 255 - scene(4)], -1)

    def compress(data):
        buffers = [io.BytesIO() for _ in frames]
        for frame, buffer in zip(frames, buffers, strict=True):
            Image.fromarray(frame).save(buffer, "JPEG", quality=95, subsampling=1)
        data.PixelData = pydicom.encaps.encapsulate([buffer.getvalue() for buffer in buffers])
        data.PhotometricInterpretation = "YBR_FULL_422"
        data.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit

    write(tmp_path / "a.dcm", frames, "RGB", change=compress)
    assert np.abs(ingested(tmp_path, colour=True).colour.astype(int) - frames).mean() < 3


@pytest.mark.parametrize(
    ("tags", "times"),
    [
        ({"FrameTime": 40}, np.arange(6) / 25),
        ({"CineRate": 20}, np.arange(6) / 20),
        ({"FrameTimeVector": [0, 10, 10, 30, 10, 40]}, [0, 0.01, 0.02, 0.05, 0.06, 0.1]),
    ],
)
def test_a_loop_is_timed_by_its_header(tmp_path, tags, times):
    np.testing.assert_allclose(
        open_entry(write(tmp_path / "a.dcm", CLIP, **tags)).read(Preparation()).times, times
    )


@pytest.mark.parametrize("name", ["IM_0001", "1.2.840.17", "A.DCM"])
def test_a_scanner_s_names_are_known(tmp_path, name):
    file = write(tmp_path / "normal" / name, CLIP)
    (file.parent / "DICOMDIR").write_bytes(file.read_bytes()[:200])
    (file.parent / "README").write_text("stray")
    np.testing.assert_array_equal(ingested(tmp_path).frames, CLIP)


def test_single_frames_are_put_in_the_order_of_their_numbers(tmp_path):
    for name, number in enumerate([3, 0, 5, 1, 4, 2]):
        write(tmp_path / "normal" / "heart" / f"IM{name}", CLIP[number], InstanceNumber=number + 1)
    np.testing.assert_array_equal(ingested(tmp_path).frames, CLIP)


def test_what_cannot_be_read_says_why(tmp_path, monkeypatch):
    def refuses(path, cause):
        with pytest.raises(InputError, match=rf"{path.name}: .*{cause}"):
            open_entry(path).read(Preparation())

    def as_movie(data):
        data.PixelData = pydicom.encaps.encapsulate([b"\0\0"])
        data.file_meta.TransferSyntaxUID = pydicom.uid.MPEG4HP41

    refuses(write(tmp_path / "report.dcm", CLIP, change=lambda d: d.pop("Rows")), "no picture")
    refuses(write(tmp_path / "movie.dcm", CLIP, change=as_movie), "compressed as MPEG-4")
    refuses(write(tmp_path / "huge.dcm", CLIP, Rows=60_000, Columns=60_000), "limit")
    file = write(tmp_path / "a.dcm", CLIP)
    for length in (100, 150, -100):
        (tmp_path / "cut.dcm").write_bytes(file.read_bytes()[:length])
        refuses(tmp_path / "cut.dcm", "(damaged|no picture)")
    monkeypatch.setitem(sys.modules, "pydicom", None)
    refuses(file, r"ddlearn\[dicom\]")


def test_a_loop_from_another_writer(data):
    clip = ingested(data / "awkward" / "events" / "dicom")
    assert (clip.frames.shape, clip.fps) == ((20, 48, 64), pytest.approx(25))
