import errno
import pickle
from pathlib import Path

import numpy as np
import pytest
import zarr

from ddlearn.errors import StoreError
from ddlearn.store import Location, Store
from ddlearn.store.zarr_store import open_zarr_store

VALUES = np.arange(1, 49, dtype=np.uint8).reshape(8, 6)


def _array_in(location, **layout):
    Store.create(location)
    array = zarr.create_array(
        open_zarr_store(location), name="a/b", shape=(8, 6), dtype="uint8", chunks=(2, 3), **layout
    )
    array[:] = VALUES
    return array


@pytest.mark.parametrize("layout", [{}, {"shards": (4, 6)}])
@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_zarr_reads_lists_and_deletes_what_it_wrote(tmp_path, scheme, layout):
    location = Location(f"{scheme}{tmp_path}/s.zarr")
    array = _array_in(location, **layout)

    assert np.array_equal(pickle.loads(pickle.dumps(array))[2:5, 1:4], VALUES[2:5, 1:4])
    assert array.nchunks_initialized > 0
    assert Store.find(location) is not None  # the root's attributes are kept
    root = zarr.open_group(open_zarr_store(location))
    assert list(root["a"].array_keys()) == ["b"]
    del root["a"]
    assert location.children() == ["zarr.json"]


def test_a_store_opened_for_reading_is_not_written(tmp_path):
    location = Location(tmp_path / "s.zarr")
    _array_in(location)
    array = zarr.open_array(open_zarr_store(location, read_only=True), path="a/b", mode="r")

    with pytest.raises(ValueError, match="read-only"):
        array[0] = 7
    assert np.array_equal(array[:], VALUES)


def test_a_lost_mount_is_neither_read_as_empty_nor_written_anew(tmp_path):
    array = _array_in(Location(tmp_path / "s.zarr"))
    (tmp_path / "s.zarr").rename(tmp_path / "away")

    with pytest.raises(StoreError, match="out of reach"):
        array[:]
    with pytest.raises(StoreError, match="out of reach"):
        array[:] = VALUES
    assert not (tmp_path / "s.zarr").exists()


def test_a_full_disk_is_named_and_leaves_the_old_chunk(tmp_path, monkeypatch):
    array = _array_in(Location(tmp_path / "s.zarr"))

    def fill_up(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(StoreError, match="is full"):
        array[:2, :3] = 9
    assert np.array_equal(array[:], VALUES)
    assert not list(tmp_path.rglob("*.partial*"))
