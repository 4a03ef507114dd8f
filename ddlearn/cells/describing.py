"""From pictures to cells, a few steps at a time. A piece, a file and a live feed all come here."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ddlearn.cells.descriptors import DESCRIPTORS, Steps
from ddlearn.cells.grid import TICKS_A_SECOND, TICKS_A_STEP, Cells, Grid
from ddlearn.cells.tracking import MEMORY, NO_POINTS, Look, Points, Tracker

Planes = Callable[[tuple[int, int]], Sequence[np.ndarray]]
"""Draws a picture's Y plane at a height and width, and its Cb and Cr at half of that, as uint8."""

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
    tracker, first = Tracker(grid), start * TICKS_A_STEP
    warm_up = min(math.ceil(WARM_UP * TICKS_A_SECOND), first)
    ticks = _on_show(pictures, grid, first - warm_up)
    tracker.track(list(itertools.islice(ticks, warm_up)), first - warm_up)
    while start < stop:
        count = int(min(batch - start % batch, stop - start))
        if not (looks := list(itertools.islice(ticks, count * TICKS_A_STEP))):
            return
        points = tracker.track(looks, start * TICKS_A_STEP)
        points += points[-1:] * (-len(points) % TICKS_A_STEP)  # the last picture fills its step
        yield _described(start, looks[::TICKS_A_STEP], points, grid)
        start += count


def is_looked_at(time: float, until: float) -> bool:
    """Tell whether a tick falls while a picture is on show, from `time` to `until`."""
    return _ticks_before(until) > _ticks_before(time)


def _ticks_before(time: float) -> int:
    return math.ceil((time - _TIME_TOLERANCE) * TICKS_A_SECOND)


def _on_show(pictures: Iterable[Shown], grid: Grid, tick: int) -> Iterator[Look]:
    """Yield the picture on show at each tick from `tick` on. The others are never drawn."""
    size = grid.working_size
    for picture, until in _with_ends(pictures):
        if (count := _ticks_before(until) - tick) > 0:
            yield from itertools.repeat(Look(picture.time, tick, *picture.planes(size)), count)
            tick += count


def _with_ends(pictures: Iterable[Shown]) -> Iterator[tuple[Shown, float]]:
    shown = None
    for picture in pictures:
        if shown is not None:
            yield shown, picture.time
        shown = picture
    if shown is not None:
        yield shown, shown.time + shown.duration


def _described(first: int, openings: list[Look], ticks: list[Points], grid: Grid) -> Described:
    rows, columns = grid.shape
    moving = [NO_POINTS, *(points for points in ticks if points is not NO_POINTS)]
    points = Points(*map(np.concatenate, zip(*moving, strict=True)))
    step = np.repeat(np.arange(len(ticks)) // TICKS_A_STEP, [len(one.cell) for one in ticks])
    steps = Steps(
        (len(openings), rows, columns),
        points._replace(cell=points.cell + step * rows * columns),
        np.array([look.grey for look in openings]),
        np.array([(look.blue, look.red) for look in openings]),
    )
    cells = {name: descriptor.describe(steps) for name, descriptor in DESCRIPTORS.items()}
    return Described(first, cells, np.array([zlib.crc32(grey) for grey in steps.grey], np.uint32))
