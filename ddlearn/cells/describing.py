"""From pictures to cells, a few steps at a time. A piece, a file and a live feed all come here."""

import math
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import DESCRIPTORS, Steps
from ddlearn.cells.grid import TICKS_A_SECOND, TICKS_A_STEP, Cells, Grid
from ddlearn.cells.tracking import MEMORY, Planes, Points, Tracker

WARM_UP = 3 * MEMORY + 0.5
"""A step's cells depend on no picture that was gone this many seconds before it."""

_TIME_TOLERANCE = 1e-3  # many containers round times to milliseconds


class Shown(NamedTuple):
    """A picture, the second at which it appears, and how long it lasts if it is the last."""

    time: float
    duration: float
    planes: Planes


class Described(NamedTuple):
    """Consecutive steps from number `first` on, with a checksum (steps,) of each one's pixels."""

    first: int
    cells: Cells
    checksums: np.ndarray


class _Tick(NamedTuple):
    points: Points
    grey: np.ndarray
    chroma: list[np.ndarray]


def describe(
    pictures: Iterable[Shown],
    grid: Grid,
    *,
    start: int = 0,
    stop: float = math.inf,
    batch: int = 25,
) -> Iterator[Described]:
    """Yield the cells of the steps from `start` up to `stop`, or to the last picture's end.

    Parameters
    ----------
    pictures : iterable of Shown
        In order of time, beginning at least `WARM_UP` before `start`, or with the very first.
    grid : Grid
    start, stop : int
    batch : int
        Steps are gathered up to the next multiple of this. It changes no value.
    """
    waiting: list[_Tick] = []
    for tick in _ticks(pictures, grid, start * TICKS_A_STEP):
        waiting.append(tick)
        if len(waiting) == TICKS_A_STEP * min(batch - start % batch, stop - start):
            yield (described := _described(start, waiting, grid))
            start, waiting = start + len(described.checksums), []
            if start >= stop:
                return
    if waiting:  # the last picture stays to the end of its step
        waiting += waiting[-1:] * (-len(waiting) % TICKS_A_STEP)
        yield _described(start, waiting, grid)


def _ticks(pictures: Iterable[Shown], grid: Grid, first: int) -> Iterator[_Tick]:
    """Look at the picture on show at each tick. The others are never drawn."""
    tracker, quarters = Tracker(grid), (2 * grid.shape[0], 2 * grid.shape[1])
    tick = max(first - math.ceil(WARM_UP * TICKS_A_SECOND), 0)
    for picture, until in _with_ends(pictures):
        due = range(tick, math.ceil((until - _TIME_TOLERANCE) * TICKS_A_SECOND))
        if due:
            tracker.show(picture.time, picture.planes, tick)
            tick = due.stop
        for number in range(max(due.start, first), due.stop):
            opens_step = number % TICKS_A_STEP == 0
            chroma = [picture.planes(index, quarters) for index in (1, 2) if opens_step]
            yield _Tick(tracker.points(number / TICKS_A_SECOND), tracker.grey, chroma)


def _with_ends(pictures: Iterable[Shown]) -> Iterator[tuple[Shown, float]]:
    shown = None
    for picture in pictures:
        if shown is not None:
            yield shown, picture.time
        shown = picture
    if shown is not None:
        yield shown, shown.time + shown.duration


def _described(first: int, ticks: list[_Tick], grid: Grid) -> Described:
    rows, columns = grid.shape
    points = Points(*map(np.concatenate, zip(*(tick.points for tick in ticks), strict=True)))
    step = np.repeat(np.arange(len(ticks)) // TICKS_A_STEP, [len(t.points.cell) for t in ticks])
    openings = ticks[::TICKS_A_STEP]
    steps = Steps(
        (len(openings), rows, columns),
        points._replace(cell=points.cell + step * rows * columns),
        np.array([tick.grey for tick in openings]),
        np.array([tick.chroma for tick in openings]),
    )
    cells = {name: descriptor.describe(steps) for name, descriptor in DESCRIPTORS.items()}
    return Described(first, cells, np.array([zlib.crc32(grey) for grey in steps.grey], np.uint32))
