"""How a recording is cut in time and space. These values are part of the index's format."""

import math
from dataclasses import dataclass

import numpy as np

TICKS_A_SECOND = 10
"""How often the picture on show is looked at, whatever the frame rate."""

TICKS_A_STEP = 4
STEP_SECONDS = TICKS_A_STEP / TICKS_A_SECOND

CELL = 16
"""A cell's side, in pixels of the working size."""

USUAL_SIDE = 10
"""Cells along a frame's short side. Frames under 160 pixels get fewer."""

_LEAST_SIDE, _LONGEST_SIDE = 4, 40

Cells = dict[str, np.ndarray]
"""Each descriptor's statistics by its name: uint8, shape (step, row, column, bin)."""


@dataclass(frozen=True)
class Grid:
    """The cells of frames that are displayed at `height` × `width` pixels."""

    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows and columns."""
        short, long = sorted((self.height, self.width))
        side = max(min(max(short / USUAL_SIDE, CELL), short / _LEAST_SIDE), long / _LONGEST_SIDE)
        rows, columns = (max(round(n / side), _LEAST_SIDE) for n in (self.height, self.width))
        return rows, columns

    @property
    def working_size(self) -> tuple[int, int]:
        """The height and width at which frames are described."""
        rows, columns = self.shape
        return CELL * rows, CELL * columns

    def to_pixels(self, boxes: np.ndarray) -> np.ndarray:
        """Turn boxes (..., 4) of x, y, width and height from cells into displayed pixels."""
        return boxes * self._cell_size

    def to_cells(self, boxes: np.ndarray) -> np.ndarray:
        """Undo `to_pixels`."""
        return boxes / self._cell_size

    @property
    def _cell_size(self) -> np.ndarray:
        rows, columns = self.shape
        return np.array([self.width / columns, self.height / rows] * 2)


def steps_in(seconds: float) -> int:
    """Return how many steps it takes to cover this time."""
    return math.ceil(seconds / STEP_SECONDS - 1e-6)


def joined(parts: list[Cells]) -> Cells:
    """Put consecutive runs of steps together."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def sliced(cells: Cells, steps: slice | np.ndarray) -> Cells:
    """Return some of the steps."""
    return {name: values[steps] for name, values in cells.items()}


def length_of(cells: Cells) -> int:
    """Return the number of steps."""
    return len(next(iter(cells.values())))
