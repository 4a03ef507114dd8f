"""The stored descriptions of one descriptor."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import google_crc32c
import numpy as np

from ddlearn.descriptors.blocks import Block, Fields, padded, rows_of
from ddlearn.errors import InputError
from ddlearn.store.chunks import (
    ChunkedArray,
    LostChunkError,
    by_chunk,
    power_of_two_below,
    read_attributes,
    write_group,
)
from ddlearn.store.location import Location

_MARKS = "_described"
_CHUNK_BYTES = 16 << 20
_CHUNK_FRAME_BYTES = 64 << 20  # keeps the task that describes a chunk short
_CHUNK_ITEMS = (16, 128)


def chunk_for(example: Fields, n_items: int, clip_bytes: int) -> int:
    """Choose how many items share a chunk, from a description and the size of a long clip."""
    item_bytes = sum(values.nbytes for values in example.values())
    spread = np.clip(n_items / 8, *_CHUNK_ITEMS)
    return power_of_two_below(
        min(_CHUNK_BYTES / item_bytes, _CHUNK_FRAME_BYTES / clip_bytes, spread)
    )


@dataclass(frozen=True)
class Descriptions:
    """One array per field, and an array of marks that says which items they hold.

    An item's mark is a seal, made from the checksums of the field chunks that it lies in, and the
    length of each of its fields. So a field chunk from another, interrupted write is never trusted.
    A per-frame description that outgrows its field's chunk goes on in the next along that axis.
    """

    path: str
    fields: dict[str, ChunkedArray]
    marks: ChunkedArray

    @classmethod
    def open(cls, location: Location, key: str) -> Self | None:
        """Return the descriptions stored under `key`, or None if there are none."""
        path = f"descriptors/{key}"
        if not (about := read_attributes(location, path)):
            return None
        arrays: dict[str, Any] = {
            name: ChunkedArray.open(location, f"{path}/{name}")
            for name in (*about["fields"], _MARKS)
        }
        if None in arrays.values():
            return None
        marks = arrays.pop(_MARKS)
        return cls(path, arrays, marks)

    @classmethod
    def create(cls, location: Location, key: str, example: Fields, *, chunk: int) -> Self:
        """Lay out empty arrays for descriptions like `example`."""
        path = f"descriptors/{key}"

        def array(name: str, shape: tuple[int, ...], dtype: str) -> ChunkedArray:
            axes = ("item", *(f"{name.lstrip('_')}_{axis}" for axis in range(len(shape))))
            return ChunkedArray(
                location, f"{path}/{name}", (0, *shape), (chunk, *shape), dtype, axes
            )

        location.delete(path)
        fields = {name: array(name, v.shape, v.dtype.name) for name, v in example.items()}
        return cls(path, fields, array(_MARKS, (1 + len(fields),), "uint32"))

    def expecting(self, slots: np.ndarray, n_slots: int) -> Self:
        """Make room for `n_slots` items, and put on record that `slots` were asked for."""
        asked = np.zeros(max(n_slots, self.marks.shape[0]), bool)
        asked[self.asked()] = asked[slots] = True
        *fields, marks = (
            replace(array, shape=(len(asked), *array.shape[1:]))
            for array in (*self.fields.values(), self.marks)
        )
        for array in (*fields, marks):
            array.save()
        packed = base64.b64encode(np.packbits(asked).tobytes()).decode()
        write_group(marks.location, self.path, {"fields": list(self.fields), "asked": packed})
        return replace(self, fields=dict(zip(self.fields, fields, strict=True)), marks=marks)

    def asked(self) -> np.ndarray:
        """Return the slots that some run has set out to describe."""
        packed = base64.b64decode(read_attributes(self.marks.location, self.path).get("asked", ""))
        return np.flatnonzero(np.unpackbits(np.frombuffer(packed, np.uint8)))

    def lengthened(self, rows: np.ndarray) -> Self:
        """Let other readers see this many rows of each field."""
        fields = dict(self.fields)
        for (name, array), most in zip(self.fields.items(), rows, strict=True):
            if len(array.shape) > 1 and most > array.shape[1]:
                fields[name] = replace(array, shape=(array.shape[0], int(most), *array.shape[2:]))
                fields[name].save()
        return replace(self, fields=fields)

    @property
    def chunk(self) -> int:
        """How many items share a chunk."""
        return self.marks.chunks[0]

    @property
    def item_bytes(self) -> int:
        """The size of one description."""
        arrays = self.fields.values()
        return sum(int(np.prod(a.shape[1:])) * np.dtype(a.dtype).itemsize for a in arrays)

    def missing(self, slots: np.ndarray) -> np.ndarray:
        """Return those of `slots` that have no sound description."""
        held = np.zeros(len(slots), bool)
        for chunk, positions in by_chunk(slots, self.chunk).items():
            try:
                marks, _ = self._fetch(chunk)
            except LostChunkError:
                continue
            held[positions] = marks[slots[positions] % self.chunk, 0] != 0
        return slots[~held]

    def add(self, described: Mapping[int, Fields]) -> None:
        """Store descriptions by slot. They must lie in one chunk, which has one writer."""
        chunk = next(iter(described)) // self.chunk
        try:
            marks, stored = self._fetch(chunk)
            values = {name: _joined(array, stored[name]) for name, array in self.fields.items()}
        except LostChunkError:
            marks = np.zeros(self.marks.chunks, np.uint32)
            values = {name: np.zeros(a.chunks, a.dtype) for name, a in self.fields.items()}
        for slot, description in described.items():
            marks[slot % self.chunk] = [1, *rows_of(description)]
        checksums = []
        for (name, array), n_parts in zip(self.fields.items(), self._parts(marks), strict=True):
            rows = n_parts * _rows_in_chunk(array)
            field = _with_rows(values[name], rows)
            for slot, description in described.items():
                field[slot % self.chunk] = padded(description[name], rows)
            for part, piece in enumerate(np.split(field, n_parts, axis=min(field.ndim - 1, 1))):
                checksums.append(array.write((chunk, part)[: field.ndim], piece))
        marks[marks[:, 0] != 0, 0] = _seal(checksums)
        self.marks.write((chunk,), marks)

    def check_fits(self, description: Fields, name: str, item: str, *, per_frame: bool) -> None:
        """Raise unless `description` has the shape and type of the others."""
        free = int(per_frame)
        if description.keys() == self.fields.keys() and all(
            values.ndim == len(array.shape) - 1
            and values.shape[free:] == array.chunks[1 + free :]
            and np.can_cast(values.dtype, array.dtype)
            for values, array in ((description[field], a) for field, a in self.fields.items())
        ):
            return
        found = [(values.shape, values.dtype.name) for values in description.values()]
        wanted = [(array.chunks[1:], array.dtype) for array in self.fields.values()]
        raise InputError(
            f"The descriptor {name!r} gave {found} for {item}, and {wanted} for another clip. "
            "Shapes and types must agree. If the first axis grows with a clip's length, set "
            "per_frame = True on the descriptor. For frames of one size, ingest with --size."
        )

    def block(self, slots: np.ndarray) -> Block:
        """Return the descriptions of `slots`, in that order."""
        slots = np.asarray(slots)
        fields = {n: np.empty((len(slots), *a.chunks[1:]), a.dtype) for n, a in self.fields.items()}
        rows = np.empty((len(slots), len(fields)), np.int64)
        for chunk, positions in by_chunk(slots, self.chunk).items():
            marks, stored = self._fetch(chunk)
            inside = slots[positions] % self.chunk
            if not marks[inside, 0].all():
                raise self._unfinished(chunk)
            rows[positions] = marks[inside, 1:]
            span = slice(positions[0], positions[0] + self.chunk)
            is_whole = np.array_equal(slots[span], chunk * self.chunk + np.arange(self.chunk))
            for name, array in self.fields.items():
                fits = len(stored[name]) == 1 and fields[name].shape[1:] == array.chunks[1:]
                if fits and is_whole and len(positions) == self.chunk:
                    array.decode(stored[name][0], out=fields[name][span])
                    continue
                values = _joined(array, stored[name])[inside]
                if not fits:
                    most = max(values.shape[1], fields[name].shape[1])
                    values, fields[name] = _with_rows(values, most), _with_rows(fields[name], most)
                fields[name][positions] = values
        return Block(fields, rows).take(np.arange(len(slots)))

    def read(self, slots: np.ndarray) -> Any:
        """Return the descriptions of `slots` as an array or a dict of arrays, shape (n, ...)."""
        return self.block(slots).value

    def _parts(self, marks: np.ndarray) -> list[int]:
        """Count the chunks, along each field's first axis, that the marked items reach."""
        longest = zip(marks[:, 1:].max(axis=0).tolist(), self.fields.values(), strict=True)
        return [max(-(-rows // _rows_in_chunk(array)), 1) for rows, array in longest]

    def _fetch(self, chunk: int) -> tuple[np.ndarray, dict[str, list[bytes]]]:
        marks = self.marks.read((chunk,))
        stored = {
            name: [array.fetch((chunk, part)[: len(array.shape)]) for part in range(n_parts)]
            for (name, array), n_parts in zip(self.fields.items(), self._parts(marks), strict=True)
        }
        if marks[:, 0].max() != _seal([data[-4:] for parts in stored.values() for data in parts]):
            raise self._unfinished(chunk)
        return marks, stored

    def _unfinished(self, chunk: int) -> LostChunkError:
        return LostChunkError(
            f"Chunk {chunk} of {self.path} in {self.marks.location} is unfinished. "
            "Run the same command again to make it anew."
        )


def _rows_in_chunk(array: ChunkedArray) -> int:
    return array.chunks[1] if len(array.chunks) > 1 else 1


def _joined(array: ChunkedArray, parts: list[bytes]) -> np.ndarray:
    decoded = [array.decode(data) for data in parts]
    return decoded[0] if len(decoded) == 1 else np.concatenate(decoded, axis=1)


def _with_rows(values: np.ndarray, rows: int) -> np.ndarray:
    """Cut or pad each of the stacked descriptions (n, rows, ...) to this many rows."""
    if values.ndim == 1 or values.shape[1] == rows:
        return values
    return values.take(np.arange(rows), axis=1, mode="clip")


def _seal(checksums: list[bytes]) -> int:
    return google_crc32c.value(b"".join(checksums)) or 1
