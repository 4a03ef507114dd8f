"""A stored matrix of distances."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from ddlearn.store.chunks import (
    ChunkedArray,
    LostChunkError,
    by_chunk,
    read_attributes,
    write_group,
)
from ddlearn.store.location import Location
from ddlearn.store.patches import Patch, area, from_bits, to_bits

T = TypeVar("T")
# The slots of some queries, and of some references.
Rectangle = tuple[np.ndarray, np.ndarray]
# A patch's span, row and column.
Place = tuple[int, int, int]


@dataclass(slots=True)
class Tile:
    """One chunk of a matrix, and the rectangles in it that are wanted, as offsets."""

    row: int
    column: int
    rectangles: list[Rectangle] = field(default_factory=list)


@dataclass(frozen=True)
class Matrix:
    """Distances by (query slot, reference slot), in square tiles. NaN marks a pair not computed.

    Attributes
    ----------
    mirrored : bool
        Whether the distance is symmetric and both axes are one store. Both triangles are then
        stored, and one task writes a tile and its mirror image.
    reference : dict or None
        For references in another store: how many slots it had, and a digest of their content.
    """

    array: ChunkedArray
    mirrored: bool
    reference: dict[str, Any] | None

    @classmethod
    def open(cls, location: Location, key: str) -> Self | None:
        """Return the matrix stored under `key`, or None if there is none."""
        about = read_attributes(location, f"distances/{key}")
        array = ChunkedArray.open(location, f"distances/{key}/distance")
        return cls(array, about["mirrored"], about["reference"]) if about and array else None

    @classmethod
    def create(cls, location: Location, key: str, *, tile: int, mirrored: bool) -> Self:
        """Lay out an empty matrix."""
        location.delete(f"distances/{key}")
        path, axes = f"distances/{key}/distance", ("query", "reference")
        return cls(
            ChunkedArray(location, path, (0, 0), (tile, tile), "float32", axes), mirrored, None
        )

    def expecting(self, shape: tuple[int, int], pairs: Mapping[Place, int]) -> Self:
        """Make room for `shape`, and put on record how many pairs these patches are to hold."""
        asked = self.asked()
        asked |= {place: max(count, asked.get(place, 0)) for place, count in pairs.items()}
        array = replace(self.array, shape=tuple(map(max, shape, self.array.shape)))
        array.save()
        about = {
            "mirrored": self.mirrored,
            "reference": self.reference,
            "asked": [[*place[1:], count] for place, count in asked.items() if place[0] == 1],
            "asked_patches": [[*place, count] for place, count in asked.items() if place[0] > 1],
        }
        write_group(array.location, array.path.rpartition("/")[0], about)
        return replace(self, array=array)

    def asked(self) -> dict[Place, int]:
        """Return how many pairs runs have set out to put in each patch."""
        about = read_attributes(self.array.location, self.array.path.rpartition("/")[0])
        rows = [*([1, *row] for row in about.get("asked", ())), *about.get("asked_patches", ())]
        return {(span, row, column): count for span, row, column, count in rows}

    @property
    def size(self) -> int:
        """The side of a tile."""
        return self.array.chunks[0]

    def patches(self, rectangles: Sequence[Rectangle], most: int) -> list[Patch]:
        """Cut rectangles of slots into the smallest patches of which there are about `most`."""
        rectangles = [(rows, columns) for rows, columns in rectangles if len(rows) and len(columns)]
        span = 1
        while _squares_reached(rectangles, span * self.size) > most * (1 + self.mirrored):
            span *= 2
        pieces = self._cut(rectangles, span * self.size, to_bits)
        return [Patch(span, *index, found) for index, found in pieces]

    def tiles(self, patch: Patch) -> list[Tile]:
        """Return those tiles of a patch that hold a wanted pair."""
        top, left = (index * patch.span * self.size for index in (patch.row, patch.column))
        slots = [(top + from_bits(rows), left + from_bits(cols)) for rows, cols in patch.rectangles]
        return [Tile(*index, found) for index, found in self._cut(slots, self.size, np.asarray)]

    def pairs_in(self, patch: Patch) -> int:
        """Count a patch's wanted pairs, as `count` would over its tiles."""
        rectangles = patch.rectangles
        if patch.row != patch.column or self.reference is not None:
            return area(rectangles)
        diagonal = 0
        for rows, columns in rectangles:
            diagonal |= rows & columns
        mirrors = [(columns, rows) for rows, columns in rectangles if self.mirrored]
        return (area([*rectangles, *mirrors]) - diagonal.bit_count()) // (1 + self.mirrored)

    def begun(self, patches: Sequence[Patch]) -> list[Patch]:
        """Return those patches of which something may be stored."""
        location, chunks = self.array.location, f"{self.array.path}/c"
        if any(patch.span > 1 for patch in patches):  # there may be too many keys to list
            return list(patches) if location.children(chunks) else []
        written = location.keys(chunks)
        return [
            patch
            for patch in patches
            if self.array.key((patch.row, patch.column)) in written
            or (self.mirrored and self.array.key((patch.column, patch.row)) in written)
        ]

    def wanted(self, tile: Tile) -> np.ndarray:
        """Return the mask of a tile's wanted pairs, shape (size, size)."""
        mask = np.zeros((self.size, self.size), bool)
        for rows, columns in tile.rectangles:
            across = np.zeros(self.size, bool)
            across[columns] = True
            mask[rows] |= across
        return mask | mask.T if self.mirrored and tile.row == tile.column else mask

    def count(self, tile: Tile, mask: np.ndarray) -> int:
        """Count the pairs in a tile's mask: a symmetric pair once, an item with itself never."""
        total = int(np.count_nonzero(mask))
        if tile.row != tile.column or self.reference is not None:
            return total
        return (total - int(mask.trace())) // (2 if self.mirrored else 1)

    def load(self, tile: Tile) -> tuple[np.ndarray, bool]:
        """Return what is known of a tile, and whether it and its mirror image are both sound."""
        values = self._read_or_blank(tile.row, tile.column)
        if not self.mirrored or tile.row == tile.column:
            return values, True
        mirror = self._read_or_blank(tile.column, tile.row).T
        return np.fmin(values, mirror), np.array_equal(np.isnan(values), np.isnan(mirror))

    def save(self, tile: Tile, values: np.ndarray) -> None:
        """Write a tile, and its mirror image if it has one."""
        self.array.write((tile.row, tile.column), values)
        if self.mirrored and tile.row != tile.column:
            self.array.write((tile.column, tile.row), values.T)

    def read(self, rectangles: Sequence[Rectangle]) -> list[np.ndarray]:
        """Return the distances in each rectangle, reading each tile once. All must be computed."""
        results = [np.empty((len(rows), len(cols)), np.float32) for rows, cols in rectangles]
        pieces = defaultdict(list)
        for result, (rows, columns) in zip(results, rectangles, strict=True):
            across = by_chunk(columns, self.size)
            for i, top in by_chunk(rows, self.size).items():
                for j, side in across.items():
                    pieces[i, j].append((result, rows, top, columns, side))
        for index, wanted in pieces.items():
            values = self.array.read(index)
            for result, rows, top, columns, side in wanted:
                piece = values[rows[top] % self.size][:, columns[side] % self.size]
                if np.isnan(piece).any():
                    raise LostChunkError(
                        f"{self.array.key(index)} in {self.array.location} is unfinished. "
                        "Run the same command again to finish it."
                    )
                result[np.ix_(top, side)] = piece
        return results

    def _cut(
        self, rectangles: Sequence[Rectangle], side: int, encode: Callable[[np.ndarray], T]
    ) -> list[tuple[tuple[int, int], list[tuple[T, T]]]]:
        """Sort rectangles into squares, as offsets. A mirrored matrix uses its upper triangle."""
        squares = defaultdict(list)
        for rows, columns in rectangles:
            down, across = (
                {index: encode(slots[at] % side) for index, at in by_chunk(slots, side).items()}
                for slots in (rows, columns)
            )
            folds_onto_itself = self.mirrored and np.array_equal(rows, columns)
            for i, top in down.items():
                for j, left in across.items():
                    if not self.mirrored or i <= j:
                        squares[i, j].append((top, left))
                    elif not folds_onto_itself:
                        squares[j, i].append((left, top))
        return sorted(squares.items(), key=lambda square: square[0])

    def _read_or_blank(self, row: int, column: int) -> np.ndarray:
        try:
            return self.array.read((row, column))
        except LostChunkError:
            return np.full(self.array.chunks, np.nan, np.float32)


def _squares_reached(rectangles: Sequence[Rectangle], side: int) -> int:
    """Return a bound on how many squares of this side the rectangles reach."""
    reached = [[set(np.unique(slots // side).tolist()) for slots in pair] for pair in rectangles]
    rows, columns = (set().union(*(pair[axis] for pair in reached)) for axis in (0, 1))
    return min(sum(len(down) * len(across) for down, across in reached), len(rows) * len(columns))
