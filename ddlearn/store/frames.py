"""The frames of a store."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numcodecs import Zstd

from ddlearn.store.chunks import ChunkedArray, LostChunkError, power_of_two_below
from ddlearn.store.location import Location

_CHUNK_BYTES = 32 << 20


def frame_chunk_for(shape: Sequence[int]) -> list[int]:
    """Choose the (time, height, width) of a chunk from the first clip's shape."""
    length, height, width = shape
    whole_clip = power_of_two_below(2 * length - 1)
    return [min(whole_clip, power_of_two_below(_CHUNK_BYTES / (height * width))), height, width]


@dataclass(frozen=True)
class Frames:
    """Reads and writes clips. No two clips share a chunk, so any worker may write any clip."""

    location: Location
    chunk: tuple[int, ...]

    def array(self, n_slots: int = 0, longest: int = 0) -> ChunkedArray:
        """Return the Zarr array, shape (item, time, y, x)."""
        shape = (n_slots, longest, *self.chunk[1:])
        dimensions = ("item", "time", "y", "x")
        return ChunkedArray(
            self.location, "frames", shape, (1, *self.chunk), "uint8", dimensions, 1
        )

    def write(self, slot: int, frames: np.ndarray) -> None:
        """Store a clip of shape (time, height, width)."""
        step = self.chunk[0]
        for part in self._parts(len(frames)):
            piece = frames[part * step : (part + 1) * step]
            self.array().write(
                (slot, part), np.pad(piece, [(0, step - len(piece)), (0, 0), (0, 0)])
            )

    def read(self, slot: int, length: int) -> np.ndarray:
        """Return a clip, shape (length, height, width)."""
        try:
            parts = [self.array().read((slot, part))[0] for part in self._parts(length)]
        except LostChunkError:
            raise LostChunkError(
                f"The frames under frames/c/{slot} in {self.location} are missing or damaged. "
                "Run the ingest or compile command that made them again, to restore them."
            ) from None
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[:length]

    def lost(self, clips: np.ndarray) -> list[int]:
        """Return the slots, among rows of (slot, length), whose frames are missing or damaged."""
        lost = []
        for slot, length in clips.tolist():
            try:
                for part in self._parts(length):
                    self.array().fetch((slot, part))
            except LostChunkError:
                lost.append(slot)
        return lost

    def _parts(self, length: int) -> range:
        return range(-(-length // self.chunk[0]))


def digest_of(frames: np.ndarray) -> str:
    """Return a digest that is the same for the same frames."""
    content = hashlib.sha256(str(frames.shape).encode())
    content.update(np.ascontiguousarray(frames).data)
    return content.hexdigest()[:24]


def stored_size(frames: np.ndarray) -> int:
    """Return about how many bytes a clip takes in a store."""
    return len(Zstd(level=1).encode(np.ascontiguousarray(frames)))
