"""Zarr 3 arrays, read and written one whole chunk at a time.

This bypasses the Zarr library, which still reads all that is written here. Clips have many small
chunks, and Zarr 3.1 takes 2 to 20 times as long over each (``benchmarks/plumbing.py``). It also
gives the fill value for a missing chunk, and uint8 frames have no value to spare for that.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import google_crc32c
import numpy as np

from ddlearn.errors import StoreError
from ddlearn.store.location import Location

Index = tuple[int, ...]

# The CRC-32C of any bytes followed by their own CRC-32C.
_CRC_RESIDUE = 0x48674BC7
# Floats hardly compress. This level still squeezes out padding, at the speed of a copy.
FASTEST = -5


class LostChunkError(StoreError):
    """A chunk that is missing or damaged."""


def read_node(location: Location, path: str) -> dict[str, Any] | None:
    """Return the metadata of a Zarr group or array, or None if it is missing or damaged."""
    data = location.read(f"{path}/zarr.json".lstrip("/"))
    try:
        return None if data is None else json.loads(data)
    except ValueError:
        return None


def write_group(location: Location, path: str, attributes: Mapping[str, Any] | None = None) -> None:
    """Write the metadata of a Zarr group."""
    location.write(f"{path}/zarr.json".lstrip("/"), group_metadata(attributes))


def group_metadata(attributes: Mapping[str, Any] | None = None) -> bytes:
    """Return the zarr.json of a group."""
    node = {"zarr_format": 3, "node_type": "group", "attributes": attributes or {}}
    return json.dumps(node).encode()


@dataclass(frozen=True)
class ChunkedArray:
    """One array in a store. Its `dtype` is a NumPy name, or "string"."""

    location: Location
    path: str
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: str
    dimensions: tuple[str, ...]
    level: int = FASTEST

    @classmethod
    def open(cls, location: Location, path: str) -> Self | None:
        """Return the array at `path`, or None if there is none."""
        node = read_node(location, path)
        if node is None:
            return None
        return cls(
            location,
            path,
            tuple(node["shape"]),
            tuple(node["chunk_grid"]["configuration"]["chunk_shape"]),
            node["data_type"],
            tuple(node["dimension_names"]),
            node["codecs"][1]["configuration"]["level"],
        )

    def save(self, attributes: Mapping[str, Any] | None = None) -> None:
        """Write the array's metadata."""
        is_text = self.dtype == "string"
        node = {
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape,
            "data_type": self.dtype,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": "" if is_text else {"f": "NaN", "b": False}.get(self.dtype[0], 0),
            "codecs": [
                {"name": "vlen-utf8", "configuration": {}}
                if is_text
                else {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "zstd", "configuration": {"level": self.level, "checksum": False}},
                {"name": "crc32c"},
            ],
            "dimension_names": self.dimensions,
            "attributes": attributes or {},
        }
        self.location.write(f"{self.path}/zarr.json", json.dumps(node).encode())

    def key(self, index: Index) -> str:
        """Return the key of a chunk. Trailing zeros of `index` may be left out."""
        padded = (*index, *[0] * (len(self.shape) - len(index)))
        return f"{self.path}/c/" + "/".join(map(str, padded))

    def write(self, index: Index, values: np.ndarray) -> bytes:
        """Write a whole chunk, and return its checksum."""
        from numcodecs import VLenUTF8

        if self.dtype == "string":
            plain = VLenUTF8().encode(values.astype(object))
        else:
            plain = np.ascontiguousarray(values, dtype=self.dtype).reshape(self.chunks)
        packed = compress(plain, self.level)
        checksum = google_crc32c.value(packed).to_bytes(4, "little")
        self.location.write(self.key(index), packed + checksum)
        return checksum

    def fetch(self, index: Index) -> bytes:
        """Return a chunk's stored bytes, which end in their checksum."""
        data = self.location.read(self.key(index))
        if data is None or len(data) <= 4 or google_crc32c.value(data) != _CRC_RESIDUE:
            state = "missing" if data is None else "damaged"
            raise LostChunkError(
                f"{self.key(index)} in {self.location} is {state}. "
                "Run the same command again to make it anew."
            )
        return data

    def decode(self, data: bytes, out: np.ndarray | None = None) -> np.ndarray:
        """Turn what `fetch` returned into an array of the chunk's shape, in `out` if given."""
        from numcodecs import VLenUTF8, Zstd

        if self.dtype == "string":
            return VLenUTF8().decode(Zstd().decode(data[:-4]))
        values = np.empty(self.chunks, self.dtype) if out is None else out
        Zstd().decode(memoryview(data)[:-4], out=values)
        return values

    def read(self, index: Index) -> np.ndarray:
        """Return a whole chunk, or raise `LostChunkError`."""
        return self.decode(self.fetch(index))


def compress(plain: Any, level: int) -> bytes:
    """Compress a buffer with Zstandard."""
    from numcodecs import Zstd

    return bytes(Zstd(level=level).encode(plain))


def read_attributes(location: Location, path: str) -> dict[str, Any]:
    """Return the attributes of a Zarr group; none if it is missing or damaged."""
    return (read_node(location, path) or {}).get("attributes", {})


def by_chunk(slots: np.ndarray, size: int) -> dict[int, np.ndarray]:
    """Map each chunk of `size` items to the positions in `slots` that fall in it."""
    chunk_of = np.asarray(slots) // size
    order = np.argsort(chunk_of, kind="stable")
    chunks, starts = np.unique(chunk_of[order], return_index=True)
    return dict(zip(chunks.tolist(), np.split(order, starts[1:]), strict=False))


def power_of_two_below(limit: float) -> int:
    """Return the greatest power of two that is at most `limit`, and at least 1."""
    return 1 << max(int(limit).bit_length() - 1, 0)
