"""Items held as arrays: in memory, in Dask or xarray, or in .npy and .mat files."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ddlearn.errors import InputError
from ddlearn.limits import MAX_MATLAB_VALUES, check_frame_size
from ddlearn.npy import map_array
from ddlearn.sources.levels import white_of
from ddlearn.sources.matlab import list_variables, load_variable
from ddlearn.sources.names import some
from ddlearn.sources.pixels import CHANNEL_COUNTS, is_deep, one_channel, picture_of
from ddlearn.sources.reader import (
    Picture,
    Reader,
    Reading,
    Size,
    check_file,
    digest,
    file_sample,
)

_SLAB_VALUES = 2**25  # how much of a lazy or mapped array is in memory at once


class ArrayReader(Reader):
    """An array of shape ([time,] height, width[, channels])."""

    @abstractmethod
    def array(self) -> Any:
        """Return the array, mapped or lazy where it can be."""

    def shape(self) -> tuple[int, ...]:
        """Return the array's shape."""
        return tuple(self.array().shape)

    def pictures(self, reading: Reading) -> Iterator[Picture]:
        """Yield the frames, loading a bounded slab at a time."""
        reading.promised = clip_shape(self.shape())[0]
        white = white_of(self, reading)
        for slab in self._slabs():
            for frame in slab:
                yield picture_of(frame, reading, white)

    def size(self) -> Size:
        """Return the height and width."""
        _, height, width, *_ = clip_shape(self.shape())
        return height, width

    def may_hold_floats(self) -> bool:
        """Return True: any array may."""
        return True

    def deep_samples(self, channel: int | None) -> Iterator[np.ndarray]:
        """Yield every frame, unless the array has 8 bits."""
        if is_deep(self.array().dtype):
            yield from (one_channel(frame, channel) for slab in self._slabs() for frame in slab)

    def _slabs(self) -> Iterator[np.ndarray]:
        array = self.array()
        shape = clip_shape(array.shape)
        check_frame_size(*shape[1:3])
        if len(shape) > array.ndim:
            yield _computed(array)[np.newaxis]
            return
        step = max(_SLAB_VALUES // math.prod(shape[1:]), 1)
        for start in range(0, shape[0], step):
            yield _computed(array[start : start + step])


class MemoryArray(ArrayReader):
    """A NumPy array, or a lazy one that is computed only when read."""

    def __init__(self, array: Any, *, white: float | None = None) -> None:
        self.path = None
        self._array = array
        self.white = white
        self.is_image = clip_shape(array.shape)[0] == 1

    def array(self) -> Any:
        """Return the array as given."""
        return self._array

    def may_hold_floats(self) -> bool:
        """Tell by the array's type, so that a lazy array of integers is not computed."""
        return np.dtype(self._array.dtype).kind == "f"

    def fingerprint(self) -> str:
        """Hash the values; of a Dask array, the name, which Dask derives from its inputs."""
        if _is_dask(self._array):
            return digest([self._array.name.encode()])
        header = f"{self.shape()}{self._array.dtype}".encode()
        return digest([header, *(digest([slab.tobytes()]).encode() for slab in self._slabs())])


@dataclass
class NpyFile(ArrayReader):
    """A ``.npy`` file, or with ``index`` one item along its first axis."""

    path: Path
    index: int | None = None

    def array(self) -> np.ndarray:
        """Map the file into memory."""
        check_file(self.path)
        try:
            array = map_array(self.path)
        except ValueError as error:
            raise InputError(
                "is damaged or is not an array of numbers; write it again with numpy.save"
            ) from error
        return array if self.index is None else array[self.index]

    def fingerprint(self) -> str:
        """Hash a sample of the file, or the values of the one item."""
        if self.index is None:
            return digest(file_sample(self.path))
        return MemoryArray(self.array()).fingerprint()


@dataclass
class MatFile(ArrayReader):
    """A ``.mat`` file with one array of height × width [× channels] × time."""

    path: Path
    white: float | None = None

    def array(self) -> np.ndarray:
        """Load the array and put time first."""
        name, shape = self._variable()
        if math.prod(shape) > MAX_MATLAB_VALUES:
            raise InputError(
                f"{name!r} passes the limit of {MAX_MATLAB_VALUES:,} values in a MATLAB array, "
                "which can only be loaded whole; split it, or save it as .npy"
            )
        array = load_variable(self.path, name)
        return array if array.ndim == 2 else np.moveaxis(array, -1, 0)

    def shape(self) -> tuple[int, ...]:
        """Return the shape, time first, from the header."""
        shape = self._variable()[1]
        return shape if len(shape) == 2 else (shape[-1], *shape[:-1])

    def _variable(self) -> tuple[str, tuple[int, ...]]:
        variables = list_variables(self.path)
        shapes = {
            name: shape
            for name, shape, kind in variables
            if kind not in ("cell", "struct", "char", "sparse", "object") and min(shape[:2]) > 1
        }
        clips = [name for name, shape in shapes.items() if len(shape) > 2] or list(shapes)
        if "subv" in clips:
            clips = ["subv"]
        if len(clips) != 1:
            found = some(f"{name} {shape}" for name, shape, _ in variables) or "nothing"
            raise InputError(
                f"must hold one array of height × width × time, but holds {found}; "
                "save the clip alone, or name it 'subv'"
            )
        return clips[0], shapes[clips[0]]


def clip_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Return an item's shape as (time, height, width[, channels]). An image has time 1."""
    coloured = len(shape) > 2 and shape[-1] in CHANNEL_COUNTS
    coloured |= len(shape) == 4 and shape[-1] == 2
    axes = len(shape) - coloured
    if axes not in (2, 3):
        raise InputError(
            f"an array of shape {tuple(shape)} is not one clip or image; give "
            "(time, height, width) or (height, width), with any colour channels last"
        )
    return (1, *shape) if axes == 2 else tuple(shape)


def _is_dask(array: Any) -> bool:
    return hasattr(array, "dask") and hasattr(array, "compute")


def _computed(array: Any) -> np.ndarray:
    if not _is_dask(array):
        return np.asarray(array)
    from distributed import futures_of

    # Compute here, since a task must not wait for others, unless the data lives on a cluster.
    persisted = futures_of(array)
    return np.asarray(array.compute(scheduler=persisted[0].client if persisted else "synchronous"))
