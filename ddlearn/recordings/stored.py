"""One recording's arrays in a store, read and written through Zarr. See docs/formats.md."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import google_crc32c
import numpy as np

from ddlearn.cells.descriptors import DESCRIPTORS
from ddlearn.cells.grid import STEP_SECONDS, Cells, Grid
from ddlearn.errors import StoreError
from ddlearn.recordings.recording import CHUNK, Log
from ddlearn.store import Location
from ddlearn.store.chunks import write_group

if TYPE_CHECKING:
    import zarr
    from zarr.abc.store import Store
    from zarr.core.metadata import ArrayV3Metadata

GROUP = "recordings"

NOT_COMPUTED = -1.0
"""The activity of a step whose cells are not in the store."""

_MISSING = 255  # Zarr's fill value, which no statistic takes
_SERIES = {"activity": ("float32", NOT_COMPUTED), "checksum": ("uint32", 0), "time": ("float64", 0)}
_SERIES_CHUNK = 240 * CHUNK
_ENDLESS = 2**31


@dataclass(frozen=True)
class IndexedRecording:
    """A recording in a store.

    Attributes
    ----------
    location : Location
    key : str
        Its group in the store.
    id, path, grid, steps
        As in `Recording`.
    seconds : float
    """

    location: Location
    key: str
    id: str
    path: str | None
    grid: Grid
    steps: int
    seconds: float

    def blocks(self, start: int, stop: float, names: Sequence[str], log: Log) -> Iterator[Cells]:
        """Read the steps from `start` to `stop` or the end, a chunk at a time."""
        arrays, stop = {name: self.array(name) for name in names}, int(min(stop, self.steps))
        log.seconds = self.seconds
        for edge in range(start - start % CHUNK, stop if start < stop else 0, CHUNK):
            steps = slice(max(edge, start), min(edge + CHUNK, stop))
            yield {name: self._read(array, name, steps) for name, array in arrays.items()}

    def take(self, steps: np.ndarray, names: Sequence[str]) -> Cells:
        """Read some steps, given in order, from any number of chunks at once."""
        taken = {}
        for name in names:
            array = self.array(name)
            try:
                taken[name] = np.asarray(array[steps])
                is_sound = (taken[name][:, 0, 0, 0] != _MISSING).all()
            except (ValueError, RuntimeError):
                is_sound = False
            if not is_sound:  # reading chunk by chunk finds which, and raises
                for chunk in np.unique(steps // CHUNK).tolist():
                    self._read(array, name, slice(chunk * CHUNK, (chunk + 1) * CHUNK))
        return taken

    def series(self, name: str) -> np.ndarray:
        """Return each step's "activity" (the share of the frame that changes) or "checksum"."""
        try:
            values = np.asarray(self.array(name)[:])
        except (ValueError, RuntimeError):  # a checksum or a decompression that failed
            raise self._damaged_array(name, 0) from None
        if (lacking := values[: self.steps] < 0).any():
            raise self._damaged(int(lacking.argmax()))
        return values

    def write(self, start: int, values: Mapping[str, np.ndarray]) -> None:
        """Store consecutive steps of some arrays, in the order given."""
        import zarr
        from zarr.storage import StorePath

        for name, own in values.items():
            # Zarr would blank what lies past the array's end, so this view of it has none.
            metadata = _metadata(name, self.grid.shape, _ENDLESS)
            place = StorePath(self._store(), f"{self.key}/{name}")
            array = zarr.Array(zarr.AsyncArray(metadata, place, {"write_empty_chunks": True}))
            try:
                array[start : start + len(own)] = own
            except (ValueError, RuntimeError):  # a chunk that is written in part is read first
                raise self._damaged_array(name, start) from None

    def record(self, start: int, activity: np.ndarray, checksums: np.ndarray) -> None:
        """Mark stored steps as done. Only the driver does, as these chunks hold many pieces."""
        self.write(start, {"checksum": checksums, "activity": activity})

    def declare(self, steps: int) -> None:
        """Make the arrays, or give them another length and keep what they hold.

        Zarr makes the metadata once for all recordings. Asking it to create or resize each array
        would take longer than decoding a short video.
        """
        from zarr.buffer import default_buffer_prototype

        about = {"file": self.id, "height": self.grid.height, "width": self.grid.width}
        write_group(self.location, GROUP)
        write_group(self.location, self.key, about)
        for name in (*DESCRIPTORS, *_SERIES):
            files = _metadata(name, self.grid.shape, steps).to_buffer_dict(
                default_buffer_prototype()
            )
            self.location.write(f"{self.key}/{name}/zarr.json", files["zarr.json"].to_bytes())

    def finish(self, steps: int) -> None:
        """Cut the arrays to their final length, and give each step its time."""
        self.declare(steps)
        self.write(0, {"time": (np.arange(steps) + 0.5) * STEP_SECONDS})

    def lost_chunks(self, steps: int) -> set[int]:
        """Return the chunks among the first `steps` steps of which some array lacks a file."""
        present = self.location.keys(self.key)
        return {
            chunk
            for chunk in range(-(-steps // CHUNK))
            if any(self._chunk_key(name, chunk) not in present for name in DESCRIPTORS)
            or self._chunk_key("activity", chunk * CHUNK // _SERIES_CHUNK) not in present
        }

    def array(self, name: str) -> "zarr.Array":
        """Open one of the arrays."""
        import zarr

        try:
            return zarr.open_array(
                self._store(), path=f"{self.key}/{name}", zarr_format=3, mode="r+"
            )
        except (FileNotFoundError, ValueError, KeyError):  # its metadata is missing or damaged
            self.location.delete(f"{self.key}/{name}")
            raise self._damaged(0) from None

    def _store(self) -> "Store":
        from ddlearn.store.zarr_store import open_zarr_store

        return open_zarr_store(self.location)

    def _read(self, array: "zarr.Array", name: str, steps: slice) -> np.ndarray:
        try:
            values = np.asarray(array[steps])
        except (ValueError, RuntimeError):
            self._drop_if_damaged(self._chunk_key(name, steps.start // CHUNK))
            raise self._damaged(steps.start) from None
        if (values[:, 0, 0, 0] == _MISSING).any():
            raise self._damaged(steps.start)
        return values

    def _drop_if_damaged(self, key: str) -> None:
        """Remove a chunk whose checksum fails, so that the next index sees the lack."""
        data = self.location.read(key)
        if data is not None and data[-4:] != google_crc32c.value(data[:-4]).to_bytes(4, "little"):
            self.location.delete(key)

    def _chunk_key(self, name: str, chunk: int) -> str:
        return f"{self.key}/{name}/c.{chunk}" + ("" if name in _SERIES else ".0.0.0")

    def _chunk_keys(self, name: str) -> list[str]:
        folder = f"{self.key}/{name}"
        return [key for key in self.location.keys(folder) if key.startswith(f"{folder}/c.")]

    def _damaged_array(self, name: str, step: int) -> StoreError:
        for key in self._chunk_keys(name):
            self._drop_if_damaged(key)
        if name == "checksum":  # only describing the steps again gives those back
            for key in self._chunk_keys("activity"):
                self.location.delete(key)
        return self._damaged(step)

    def _damaged(self, step: int) -> StoreError:
        return StoreError(
            f"{self.location} has lost the cells of {self.id} from {step * STEP_SECONDS:g} s. "
            "Run index on the footage again: it computes only what is lost."
        )


def _metadata(name: str, cells: tuple[int, int], steps: int) -> "ArrayV3Metadata":
    empty = _empty_array(name, cells)
    return empty.update_shape((steps, *empty.shape[1:]))


@functools.cache
def _empty_array(name: str, cells: tuple[int, int]) -> "ArrayV3Metadata":
    import zarr
    from zarr.codecs import Crc32cCodec, ZstdCodec

    is_series = name in _SERIES
    inner = () if is_series else (*cells, DESCRIPTORS[name].bins)
    dtype, fill = _SERIES.get(name, ("uint8", _MISSING))
    array = zarr.create_array(
        {},
        shape=(0, *inner),
        chunks=(_SERIES_CHUNK if is_series else CHUNK, *inner),
        dtype=dtype,
        fill_value=fill,
        # With "/", each chunk would get three folders, which outweigh a quiet minute on disk.
        chunk_key_encoding={"name": "default", "separator": "."},
        compressors=[ZstdCodec(level=1), Crc32cCodec()],
        dimension_names=["time"] if is_series else ["time", "y", "x", f"{name}_bin"],
        zarr_format=3,
    )
    return cast("ArrayV3Metadata", array.metadata)
