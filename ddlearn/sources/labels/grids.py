"""The grid of text cells that every kind of table becomes."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ddlearn.limits import check_table_size
from ddlearn.sources.folders import is_item
from ddlearn.sources.names import composed

Line = tuple[int, list[str]]  # its number, and its cells

HEAD_LINES = 200
_BATCH_LINES = 256
_RECENT_VALUES = 2**14
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]|\x1b\[[\d;]*m")


class TextGrid(NamedTuple):
    """The lines of a table that are not empty.

    Attributes
    ----------
    lines : int ndarray of shape (rows,)
        Their numbers in the file.
    widths : int ndarray of shape (rows,)
        How many cells each has. Short lines are padded with "".
    cells : ndarray of str objects, of shape (rows, columns)
    """

    lines: np.ndarray
    widths: np.ndarray
    cells: np.ndarray

    def take(self, rows: np.ndarray | slice) -> TextGrid:
        """Return some of the rows, by mask, position or slice."""
        return TextGrid(self.lines[rows], self.widths[rows], self.cells[rows])

    def filled(self) -> TextGrid:
        """Return the rows that hold some text."""
        is_filled = np.asarray(
            self.cells[:, :1].astype(bool).any(axis=1)
        )  # which settles most rows
        is_filled[~is_filled] = self.cells[~is_filled].astype(bool).any(axis=1)
        return self if is_filled.all() else self.take(is_filled)


@dataclass
class Sheet:
    """A workbook's sheet, or one way to split a text. Only the one that is chosen is read whole."""

    lines: Callable[[], Iterable[Line]]
    at_once: Callable[[], TextGrid | None] = lambda: None  # a quicker way, where it works
    answers: Collection[str] = ()  # the headings that an export says were filled in by annotating

    @cached_property
    def head(self) -> list[Line]:
        """The first lines that are not empty."""
        filled = (line for line in self.lines() if any(line[1]))
        lines, widths, cells = (part.tolist() for part in grid_of(islice(filled, HEAD_LINES)))
        return [(n, row[:width]) for n, width, row in zip(lines, widths, cells, strict=True)]

    @cached_property
    def grid(self) -> TextGrid:
        """All of the lines that are not empty."""
        return self.at_once() or grid_of(self.lines())


def names_a_file(cell: str) -> bool:
    """Tell whether a cell ends in the extension of a video, an image or an array."""
    stem, _, extension = cell.rpartition(".")
    return bool(stem) and _is_known(extension)


@lru_cache(1024)
def _is_known(extension: str) -> bool:
    return is_item(Path(f"name.{extension}"))


def grid_of(lines: Iterable[Line]) -> TextGrid:
    """Tidy the cells of some lines, and lay them out."""
    # One flat list: a list for each line would keep the garbage collector busy.
    flat: list[str] = []
    numbers, widths = [], []
    recent: dict[str, str] = {}  # so that a value which repeats is held once
    for number, cells in lines:
        if any(cells):
            numbers.append(number)
            widths.append(len(cells))
            flat += map(recent.setdefault, cells, cells)
            if len(cells) > _BATCH_LINES or not len(numbers) % _BATCH_LINES:
                check_table_size(cells=len(flat))
                recent = recent if len(recent) < _RECENT_VALUES else {}
    shape = len(widths), max(widths, default=0)
    check_table_size(cells=shape[0] * shape[1], size=sum(map(len, flat)))
    grid = TextGrid(np.array(numbers, int), np.array(widths, int), np.empty(shape, object))
    grid.cells.fill("")
    grid.cells[np.arange(shape[1]) < grid.widths[:, None]] = _tidied(flat)
    return grid.filled()


def mapped(cells: np.ndarray, change: Callable[[str], object]) -> np.ndarray:
    """Apply a function to a column of shape (rows,), once for each distinct cell."""
    changed = {cell: change(cell) for cell in set(cells.tolist())}
    return np.fromiter(map(changed.get, cells.tolist()), object, len(cells))


def is_tidy(text: str) -> bool:
    """Tell whether a text has no invisible marks, and its accents are spelled our way."""
    return not any(mark in text for mark in "\x00\u200b\ufeff\x1b\xa0") and composed(text) == text


def _tidied(cells: list[str]) -> np.ndarray:
    if not is_tidy("\n".join(cells)):
        cells = [composed(_INVISIBLE.sub("", cell).replace("\xa0", " ")) for cell in cells]
    return np.fromiter(map(str.strip, cells), object, len(cells))
