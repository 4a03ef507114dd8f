"""Small files that would unpack to huge things, and the manual's account of the limits."""

import io
import json
import struct
import tracemalloc
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from ddlearn import limits
from ddlearn.errors import InputError
from ddlearn.model.archive import read_archive, write_archive
from ddlearn.sources import Preparation, open_entry
from ddlearn.sources.entry import naming
from ddlearn.sources.pixels import draw
from ddlearn.sources.reader import Reading


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[1] / "docs" / "data.md").read_text("utf-8")
    section = manual.partition("## Limits")[2].partition("\n## ")[0]
    for name, value in vars(limits).items():
        if name.startswith("MAX_"):
            forms = [f"{value:,}", f"{value / 2**20:g} MiB", f"{value / 2**30:g} GiB"]
            assert any(f" {form}" in section for form in forms), name


def write_model(path, content, method=zipfile.ZIP_DEFLATED, array=b""):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        archive.writestr("model.json", json.dumps({"format": 2, "model": content}))
        archive.writestr("arrays/0.npy", array)
    return path


@pytest.mark.parametrize(
    ("limit", "content", "array"),
    [
        ("MAX_MODEL_TEXT_BYTES", " " * 2000, b""),
        ("MAX_MODEL_TEXT_PARTS", [[]] * 2000, b""),
        ("MAX_MODEL_GROWTH_BYTES", {}, bytes(5000)),
    ],
    ids=["text", "parts", "growth"],
)
def test_a_model_past_a_limit_is_refused(tmp_path, monkeypatch, limit, content, array):
    path = write_model(tmp_path / "a.model", content, array=array)
    assert read_archive(path) == content
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(InputError, match=r"a\.model passes the limit"):
        read_archive(path)


def test_a_model_that_could_not_be_read_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MODEL_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="NumPy arrays"):
        write_archive(tmp_path / "a.model", {"learned": [0.5] * 1000})
    assert not list(tmp_path.iterdir())


def test_other_ways_for_a_small_model_to_fill_the_memory(tmp_path):
    whole, claim = io.BytesIO(), io.BytesIO()
    np.save(whole, np.zeros(3))
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**40,)}
    np.lib.format.write_array_header_1_0(claim, header)
    for options in [
        {"content": [{"$array": 0}] * 2, "array": whole.getvalue()},
        {"content": {"$array": 0}, "array": claim.getvalue()},
        {"content": {}, "method": zipfile.ZIP_BZIP2},
    ]:
        with pytest.raises(InputError, match=r"a\.model is not a ddlearn model, or is damaged"):
            read_archive(write_model(tmp_path / "a.model", **options))


@pytest.mark.parametrize("side", [8900, 16_000])
def test_a_tiny_gif_with_a_huge_canvas_is_refused(tmp_path, side):
    frames = [Image.new("L", (8, 8), level) for level in (0, 90)]
    frames[0].save(tmp_path / "a.gif", save_all=True, append_images=frames[1:])
    content = bytearray((tmp_path / "a.gif").read_bytes())
    struct.pack_into("<HH", content, 6, side, side)
    (tmp_path / "a.gif").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.gif: .*limit of 40,000,000 pixels"):
        open_entry(tmp_path / "a.gif").read(Preparation())


def test_a_large_frame_is_converted_in_little_more_than_its_own_room():
    pixels = np.full((2000, 2000, 4), 30_000, np.uint16)
    tracemalloc.start()
    try:
        grey, _ = draw(pixels, Reading(Preparation()), 1, (4, 4))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (grey == 192).all()
    assert peak < 2 * pixels.nbytes


@pytest.mark.parametrize(
    "allocate",
    [lambda: np.empty(2**60, np.uint8), lambda: cv2.resize(np.zeros((2, 2)), (2**28, 2**28))],
    ids=["numpy", "opencv"],
)
def test_a_file_that_memory_cannot_hold_is_named(allocate):
    with pytest.raises(InputError, match=r"a\.png: does not fit in the memory"), naming("a.png"):
        allocate()
