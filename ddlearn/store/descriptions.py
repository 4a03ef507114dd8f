"""The stored descriptions of one descriptor."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import google_crc32c
import numpy as np

from ddlearn.descriptors.blocks import Block, Fields, padded, rows_of
from ddlearn.errors import InputError
from ddlearn.store.chunks import ChunkedArray, LostChunkError, by_chunk, read_node, write_group
from ddlearn.store.location import Location

_MARKS = "_described"


@dataclass(frozen=True)
class Descriptions:
    """One array per field, and an array of marks that says which items they hold.

    An item's mark is a seal, made from the checksums of the field chunks that it lies in, and the
    length of each of its fields. So a field chunk from another, interrupted write is never trusted.
    """

    path: str
    fields: dict[str, ChunkedArray]
    marks: ChunkedArray
    longest: int

    @classmethod
    def open(cls, location: Location, key: str) -> Self | None:
        """Return the descriptions stored under `key`, or None if there are none."""
        path = f"descriptors/{key}"
        if (node := read_node(location, path)) is None:
            return None
        about = node["attributes"]
        arrays: dict[str, Any] = {
            name: ChunkedArray.open(location, f"{path}/{name}")
            for name in (*about["fields"], _MARKS)
        }
        if None in arrays.values():
            return None
        marks = arrays.pop(_MARKS)
        return cls(path, arrays, marks, about["longest"])

    @classmethod
    def create(
        cls, location: Location, key: str, example: Fields, *, chunk: int, longest: int
    ) -> Self:
        """Lay out empty arrays for descriptions like `example`, which has `longest` frames."""
        path = f"descriptors/{key}"

        def array(name: str, shape: tuple[int, ...], dtype: str) -> ChunkedArray:
            axes = ("item", *(f"{name.lstrip('_')}_{axis}" for axis in range(len(shape))))
            return ChunkedArray(
                location, f"{path}/{name}", (0, *shape), (chunk, *shape), dtype, axes
            )

        location.delete(path)
        fields = {name: array(name, v.shape, v.dtype.name) for name, v in example.items()}
        return cls(path, fields, array(_MARKS, (1 + len(fields),), "uint32"), longest)

    def grown(self, n_slots: int) -> Self:
        """Make room for `n_slots` items."""
        if n_slots <= self.marks.shape[0]:
            return self
        *fields, marks = (
            replace(array, shape=(n_slots, *array.shape[1:]))
            for array in (*self.fields.values(), self.marks)
        )
        for array in (*fields, marks):
            array.save()
        about = {"fields": list(self.fields), "longest": self.longest}
        write_group(marks.location, self.path, about)
        return replace(self, fields=dict(zip(self.fields, fields, strict=True)), marks=marks)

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
            values = {name: array.decode(stored[name]) for name, array in self.fields.items()}
        except LostChunkError:
            marks = np.zeros(self.marks.chunks, np.uint32)
            values = {name: np.zeros(a.chunks, a.dtype) for name, a in self.fields.items()}
        for slot, description in described.items():
            marks[slot % self.chunk] = [1, *rows_of(description)]
            for name, field in values.items():
                rows = field.shape[1] if field.ndim > 1 else 1
                field[slot % self.chunk] = padded(description[name], rows)
        checksums = [array.write((chunk,), values[name]) for name, array in self.fields.items()]
        marks[marks[:, 0] != 0, 0] = _seal(checksums)
        self.marks.write((chunk,), marks)

    def check_fits(self, description: Fields, name: str, item: str, *, per_frame: bool) -> None:
        """Raise unless `description` has the shape and type of the others."""
        found = {field: (v.shape, v.dtype.name) for field, v in description.items()}
        wanted = {field: (a.shape[1:], a.dtype) for field, a in self.fields.items()}
        if per_frame and found.keys() == wanted.keys():
            for field, (shape, dtype) in found.items():
                if shape[:1] < wanted[field][0][:1]:
                    found[field] = ((wanted[field][0][0], *shape[1:]), dtype)
        if found != wanted:
            raise InputError(
                f"The descriptor {name!r} gave {list(found.values())} for {item}, and "
                f"{list(wanted.values())} for another clip. Shapes and types must agree. If the "
                "first axis grows with a clip's length, set per_frame = True on the descriptor."
            )

    def block(self, slots: np.ndarray) -> Block:
        """Return the descriptions of `slots`, in that order."""
        slots = np.asarray(slots)
        fields = {n: np.empty((len(slots), *a.shape[1:]), a.dtype) for n, a in self.fields.items()}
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
                if is_whole and len(positions) == self.chunk:
                    array.decode(stored[name], out=fields[name][span])
                else:
                    fields[name][positions] = array.decode(stored[name])[inside]
        return Block(fields, rows).take(np.arange(len(slots)))

    def read(self, slots: np.ndarray) -> Any:
        """Return the descriptions of `slots` as an array or a dict of arrays, shape (n, ...)."""
        return self.block(slots).value

    def _fetch(self, chunk: int) -> tuple[np.ndarray, dict[str, bytes]]:
        marks = self.marks.read((chunk,))
        stored = {name: array.fetch((chunk,)) for name, array in self.fields.items()}
        if marks[:, 0].max() != _seal([data[-4:] for data in stored.values()]):
            raise self._unfinished(chunk)
        return marks, stored

    def _unfinished(self, chunk: int) -> LostChunkError:
        return LostChunkError(
            f"Chunk {chunk} of {self.path} in {self.marks.location} is unfinished. "
            "Run the same command again to make it anew."
        )


def _seal(checksums: list[bytes]) -> int:
    return google_crc32c.value(b"".join(checksums)) or 1
