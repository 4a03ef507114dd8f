"""Squares of a matrix's tiles, in which work is planned without listing each tile."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

# The offsets of some rows and of some columns, each as the set bits of an integer.
BitRectangle = tuple[int, int]


@dataclass(slots=True)
class Patch:
    """A square of `span` by `span` tiles, and the rectangles in it that are wanted."""

    span: int
    row: int
    column: int
    rectangles: list[BitRectangle] = field(default_factory=list)

    @property
    def place(self) -> tuple[int, int, int]:
        """The span, and the row and column among the patches of that span."""
        return self.span, self.row, self.column


def to_bits(offsets: np.ndarray) -> int:
    """Return the integer that has these bits set."""
    flags = np.zeros(int(offsets.max()) + 1, bool)
    flags[offsets] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def from_bits(bits: int) -> np.ndarray:
    """Return the positions of an integer's set bits, in order."""
    packed = np.frombuffer(bits.to_bytes(-(-bits.bit_length() // 8), "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))


def area(rectangles: Sequence[BitRectangle]) -> int:
    """Count the entries that lie in at least one rectangle."""
    bands: list[BitRectangle] = []  # no two share a row
    for rows, columns in rectangles:
        split = []
        for band_rows, band_columns in bands:
            if shared := band_rows & rows:
                split.append((shared, band_columns | columns))
                rows ^= shared
            if shared != band_rows:
                split.append((band_rows ^ shared, band_columns))
        bands = [*split, (rows, columns)] if rows else split
    return sum(rows.bit_count() * columns.bit_count() for rows, columns in bands)
