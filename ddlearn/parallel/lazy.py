"""Dask arrays over a store. They raise at a missing or damaged chunk, where Zarr would fill in."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial

import dask.array as da
import numpy as np

from ddlearn.store import Descriptions, Frames, Matrix

_CHUNK_BYTES = 32 << 20
_MOST_CHUNKS_A_SIDE = 128


class _Source:
    """An array-like whose slices come from `read`, which takes one slice per axis."""

    def __init__(self, read: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: str) -> None:
        self.read, self.shape, self.ndim, self.dtype = read, shape, len(shape), np.dtype(dtype)

    def __getitem__(self, slices: tuple[slice, ...]) -> np.ndarray:
        return self.read(*slices)

    def chunked(self, name: str, chunks: Sequence[int]) -> da.Array:
        return da.from_array(
            self,
            chunks=(*chunks, *self.shape[len(chunks) :]),
            name=f"read-{name}-0{uuid.uuid4().hex[:31]}",
            getitem=_get,
            meta=np.empty((0,) * self.ndim, self.dtype),
        )


def _get(source: _Source, slices: tuple[slice, ...]) -> np.ndarray:
    """Stand in for Dask's own getter, so that no user's index is fused into the read."""
    return source[slices]


def lazy_distances(matrices: Sequence[Matrix], rows: np.ndarray, columns: np.ndarray) -> da.Array:
    """Return distances between slots, shape (query, reference, descriptor)."""
    shape = (len(rows), len(columns), len(matrices))
    side = 1024 * -(-max(shape) // (1024 * _MOST_CHUNKS_A_SIDE))
    read = partial(_read_distances, matrices, rows, columns)
    return _Source(read, shape, "float32").chunked("distances", (side, side, 1))


def lazy_frames(frames: Frames, slots: np.ndarray, lengths: np.ndarray) -> da.Array:
    """Return clips, shape (item, time, y, x). Shorter ones end in zeros."""
    shape = (len(slots), int(lengths.max()), *frames.chunk[1:])
    read = partial(_read_frames, frames, slots, lengths, shape[1:])
    count = max(_CHUNK_BYTES // int(np.prod(shape[1:])), 1)
    return _Source(read, shape, "uint8").chunked("frames", (count,))


def lazy_field(descriptions: Descriptions, name: str, slots: np.ndarray) -> da.Array:
    """Return one field of stored descriptions, shape (item, ...)."""
    array = descriptions.fields[name]
    read = partial(_read_field, descriptions, name, slots)
    source = _Source(read, (len(slots), *array.shape[1:]), array.dtype)
    return source.chunked("descriptions", (descriptions.chunk,))


def _read_distances(
    matrices: Sequence[Matrix], rows: np.ndarray, columns: np.ndarray, *slices: slice
) -> np.ndarray:
    rectangle = (rows[slices[0]], columns[slices[1]])
    return np.stack([matrix.read([rectangle])[0] for matrix in matrices[slices[2]]], axis=-1)


def _read_frames(
    frames: Frames, slots: np.ndarray, lengths: np.ndarray, shape: tuple[int, ...], *slices: slice
) -> np.ndarray:
    slots, lengths = slots[slices[0]], lengths[slices[0]]
    clips = np.zeros((len(slots), *shape), np.uint8)
    for clip, slot, length in zip(clips, slots, lengths, strict=True):
        clip[:length] = frames.read(slot, length)
    return clips


def _read_field(
    descriptions: Descriptions, name: str, slots: np.ndarray, *slices: slice
) -> np.ndarray:
    values = descriptions.block(slots[slices[0]]).fields[name]
    if values.ndim == 1:
        return values
    rows = np.arange(descriptions.fields[name].shape[1])
    return values[:, np.minimum(rows, values.shape[1] - 1)]
