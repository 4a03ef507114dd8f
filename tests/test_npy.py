import ast
import io
import zipfile

import numpy as np
import pytest

from ddlearn.model.archive import read_archive, write_archive
from ddlearn.npy import map_array, read_member
from ddlearn.sources import Preparation, open_entry

ARRAYS = {
    "plain": np.arange(24, dtype=np.uint8).reshape(2, 3, 4),
    "fortran": np.asfortranarray(np.arange(24.0).reshape(2, 3, 4)),
    "big-endian": np.arange(6, dtype=">u2"),
    "scalar": np.array(2.5),
    "flags": np.array([True, False]),
    "text": np.array(["sea", "fire"]),
    "dates": np.array(["2020-01-01"], "M8[ms]"),
    "empty": np.zeros((0, 3), np.float32),
    "records": np.ones(2, [("a", "f4"), ("b", "u1", 3)]),
}


def saved(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def from_zip(content, _):
    with zipfile.ZipFile(io.BytesIO(), "w") as archive:
        archive.writestr("a.npy", content)
        return read_member(archive, "a.npy")


def from_file(content, folder):
    (folder / "a.npy").write_bytes(content)
    return map_array(folder / "a.npy")


@pytest.mark.parametrize("read", [from_zip, from_file])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("name", ARRAYS)
def test_arrays_come_back_as_numpy_wrote_them(tmp_path, name, version, read):
    array = read(saved(ARRAYS[name], version), tmp_path)
    np.testing.assert_array_equal(array, ARRAYS[name], strict=True)


@pytest.mark.parametrize("read", [from_zip, from_file])
def test_pickles_and_damage_are_refused(tmp_path, read):
    whole = saved(ARRAYS["plain"])
    pickles = [saved(np.array([None])), saved(np.zeros(1, [("a", object)]))]
    for content in [*pickles, whole[:-1], whole[:20], whole.replace(b"u1", b"u7"), b"no array"]:
        with pytest.raises(ValueError):
            read(content, tmp_path)


def test_clips_and_models_are_read_without_ast(tmp_path, monkeypatch):
    frames = np.zeros((2, 8, 8), np.uint8)
    np.save(tmp_path / "a.npy", frames)
    write_archive(tmp_path / "model", {"frames": frames})
    with monkeypatch.context() as patch:
        patch.delattr(ast, "parse")  # it is not thread-safe on Python 3.11
        clip = open_entry(tmp_path / "a.npy").read(Preparation())
        model = read_archive(tmp_path / "model")
    assert clip.frames.shape == model["frames"].shape == frames.shape
