"""The frames of a store."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ddlearn.descriptors import stills
from ddlearn.descriptors.footage import Footage
from ddlearn.store.catalog import Extent
from ddlearn.store.chunks import ChunkedArray, Index, LostChunkError, compress, power_of_two_below
from ddlearn.store.location import Location

_CHUNK_BYTES = 32 << 20
_TIMES_IN_CHUNK = 1024
_STILL_BYTES_IN_CHUNK = 256 << 10


def frame_chunk_for(shape: Sequence[int]) -> list[int]:
    """Choose the (time, height, width) of a chunk from a typical clip's shape."""
    length, height, width = shape
    whole_clip = power_of_two_below(2 * length - 1)
    return [min(whole_clip, power_of_two_below(_CHUNK_BYTES / (height * width))), height, width]


@dataclass(frozen=True)
class Frames:
    """Reads and writes clips of any shape, each in the corner of its row of a padded array.

    No two clips share a chunk, so any worker may write any clip.
    """

    location: Location
    chunk: tuple[int, ...]

    def array(self, name: str, shape: tuple[int, ...] = (0, 0, 0, 0)) -> ChunkedArray:
        """Return "frames", "colour" or "times" for this (item, time, y, x), or "stills"."""
        axes: tuple[str, ...] = ("item", "time", "y", "x")
        chunks = (1, *self.chunk)
        if name == "times":
            return ChunkedArray(
                self.location, name, shape[:2], (1, _TIMES_IN_CHUNK), "float64", axes[:2]
            )
        if name == "stills":
            chunks, axes = (1, _STILL_BYTES_IN_CHUNK), ("item", "byte")
            return ChunkedArray(self.location, name, shape[:2], chunks, "uint8", axes, 1)
        if name == "colour":
            shape, chunks, axes = (*shape, 3), (*chunks, 3), (*axes, "channel")
        return ChunkedArray(self.location, name, shape, chunks, "uint8", axes, 1)

    def write(self, slot: int, clip: Footage) -> None:
        """Store a clip."""
        parts = {"frames": clip.frames, "times": clip.times, "colour": clip.colour}
        parts["stills"] = stills.pack(clip.stills) if clip.stills else None
        for name, values in parts.items():
            if values is not None:
                array = self.array(name)
                for index, span in _pieces(array, values.shape):
                    piece = values[span]
                    spare = np.subtract(array.chunks[1:], piece.shape)
                    array.write((slot, *index), np.pad(piece, [(0, n) for n in spare]))

    def read(self, extent: Extent, *, colour: bool = False) -> Footage:
        """Return a clip, with its colour and stills if they are asked for and were kept."""
        parts = {
            name: self._read(name, extent.slot, shape)
            for name, shape in _shapes(extent).items()
            if colour or name in ("frames", "times")
        }
        if "times" not in parts and extent.fps:
            parts["times"] = np.arange(extent.shape[0]) / extent.fps
        taken = stills.unpack(parts["stills"]) if "stills" in parts else None
        return Footage(parts["frames"], parts.get("times"), parts.get("colour"), taken)

    def lost(self, extents: Sequence[Extent]) -> list[int]:
        """Return the slots of those clips that have a missing or damaged chunk."""
        lost = []
        for extent in extents:
            try:
                for name, shape in _shapes(extent).items():
                    for index, _ in _pieces(array := self.array(name), shape):
                        array.fetch((extent.slot, *index))
            except LostChunkError:
                lost.append(extent.slot)
        return lost

    def _read(self, name: str, slot: int, shape: tuple[int, ...]) -> np.ndarray:
        array = self.array(name)
        values = np.empty(shape, array.dtype)
        for index, span in _pieces(array, shape):
            try:
                chunk = array.read((slot, *index))[0]
            except LostChunkError:
                raise LostChunkError(
                    f"The frames under {name}/c/{slot} in {self.location} are missing or damaged. "
                    "Run the ingest or compile command that made them again, to restore them."
                ) from None
            values[span] = chunk[tuple(map(slice, values[span].shape))]
        return values


def _shapes(extent: Extent) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {"frames": extent.shape}
    if extent.has_times:
        shapes["times"] = extent.shape[:1]
    if extent.has_colour:
        shapes["colour"] = (*extent.shape, 3)
    if extent.still_bytes:
        shapes["stills"] = (extent.still_bytes,)
    return shapes


def _pieces(array: ChunkedArray, shape: Sequence[int]) -> Iterator[tuple[Index, tuple[slice, ...]]]:
    """Yield the index of each chunk that a clip of `shape` reaches, and its part of the clip."""
    steps = array.chunks[1:]
    counts = [range(-(-side // step)) for side, step in zip(shape, steps, strict=True)]
    for index in itertools.product(*counts):
        yield index, tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, steps, strict=True))


def digest_of(frames: np.ndarray) -> str:
    """Return a digest that is the same for the same frames."""
    content = hashlib.sha256(str(frames.shape).encode())
    content.update(np.ascontiguousarray(frames).data)
    return content.hexdigest()[:24]


def stored_size(frames: np.ndarray) -> int:
    """Return about how many bytes a clip takes in a store."""
    return len(compress(np.ascontiguousarray(frames), 1))
