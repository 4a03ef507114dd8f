"""Combining cells over square regions. Training, scanning, searching and watching all pool here."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ddlearn.cells.descriptors import DESCRIPTORS
from ddlearn.cells.grid import Cells


@dataclass(frozen=True)
class Regions:
    """Squares of several sizes all over a grid, each overlapping its neighbours by about half.

    Attributes
    ----------
    shape : (rows, columns)
    sizes : tuple of float
        Their sides, as shares of the grid's short side.
    """

    shape: tuple[int, int]
    sizes: tuple[float, ...]

    @functools.cached_property
    def layouts(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """For each size: its side, and the first rows and columns of its squares."""
        sides = [max(round(size * min(self.shape)), 1) for size in self.sizes]
        return [(side, *(_starts(length, side) for length in self.shape)) for side in sides]  # type: ignore[misc]

    @functools.cached_property
    def boxes(self) -> np.ndarray:
        """Each region's x, y, width and height in cells, shape (regions, 4)."""
        return np.array(
            [(x, y, side, side) for side, tops, lefts in self.layouts for y in tops for x in lefts]
        )

    @functools.cached_property
    def size_index(self) -> np.ndarray:
        """Each region's position in `sizes`, shape (regions,)."""
        counts = [len(tops) * len(lefts) for _, tops, lefts in self.layouts]
        return np.repeat(np.arange(len(counts)), counts)

    @functools.cached_property
    def members(self) -> np.ndarray:
        """Which cells each region holds: bool, shape (regions, rows, columns)."""
        members = np.zeros((len(self.boxes), *self.shape), bool)
        for held, (x, y, width, height) in zip(members, self.boxes, strict=True):
            held[y : y + height, x : x + width] = True
        return members

    def reduce(self, values: np.ndarray, combine: np.ufunc) -> np.ndarray:
        """Turn values (steps, rows, columns, bins) into (steps, regions, bins)."""
        parts = []
        for side, tops, lefts in self.layouts:
            bands = _combined(values, 1, tops, side, combine)
            squares = _combined(bands, 2, lefts, side, combine)
            parts.append(squares.reshape(len(values), len(tops) * len(lefts), values.shape[-1]))
        return np.concatenate(parts, axis=1)


def pool(cells: Cells, regions: Regions, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Reduce the named descriptors over each region, to arrays (steps, regions, bins)."""
    areas = np.square(regions.boxes[:, 2:3], dtype=np.float32)
    pooled = {}
    for name in names:
        reducer = DESCRIPTORS[name].reducer
        if reducer == "max":
            pooled[name] = regions.reduce(cells[name], np.maximum)
        else:
            values = cells[name].astype(np.float32)
            values = np.square(values, out=values) if reducer == "mean square" else values
            pooled[name] = regions.reduce(values, np.add) / areas
    return pooled


def overlaps(boxes: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Return the intersection over union of boxes (n, 4) with one box, shape (n,)."""
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:])
    shared = np.maximum(ends - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1)
    return shared / (boxes[:, 2:].prod(axis=1) + box[2:].prod() - shared)


def _starts(length: int, side: int) -> np.ndarray:
    """Step by half a side, and end flush with the edge."""
    return np.unique([*range(0, length - side, (side + 1) // 2), length - side])


def _combined(
    values: np.ndarray, axis: int, starts: np.ndarray, side: int, combine: np.ufunc
) -> np.ndarray:
    total = values.take(starts, axis)
    for offset in range(1, side):
        combine(total, values.take(starts + offset, axis), out=total)
    return total
