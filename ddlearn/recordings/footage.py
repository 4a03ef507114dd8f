"""A recording whose cells are made from its file as they are read."""

import math
import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ddlearn.cells.describing import WARM_UP, Described, Planes, Shown, describe, is_looked_at
from ddlearn.cells.grid import CELL, STEP_SECONDS, TICKS_A_SECOND, USUAL_SIDE, Cells, Grid, steps_in
from ddlearn.cells.tracking import MEMORY
from ddlearn.errors import InputError
from ddlearn.recordings.recording import Log
from ddlearn.sources import Entry, Preparation
from ddlearn.sources.entry import naming
from ddlearn.sources.levels import choose_levels
from ddlearn.sources.reader import Picture, Reading

PREPARATION = Preparation(working_side=CELL * USUAL_SIDE)

# Steps described at once: enough to spread the cost of a call, and few enough for the cache.
_BATCH, _TINY_BATCH, _FEW_CELLS = 25, 75, 50
_turn = threading.Lock()

_UNTIMED = f"It has no frame rate, so {TICKS_A_SECOND} frames count as a second."
_SLOW = f"Its frames are over {MEMORY:g} s apart, so no motion can be seen in it."
_LEAST_RATE = 4.5
_JERKY = "It has under 5 frames a second, so it suits only a detector of footage at its own rate."


@dataclass(frozen=True)
class FootageFile:
    """A video, a stack or a folder of frames."""

    entry: Entry
    grid: Grid
    steps: int
    levels: tuple[float, float] | None

    @classmethod
    def open(cls, entry: Entry) -> Self:
        """Read the header and the first frame."""
        with naming(entry.id):
            if entry.is_image:
                raise InputError("is a still image; give a video")
            grid, steps = Grid(*entry.reader.size()), steps_in(entry.reader.duration() or 0)
            return cls(entry, grid, steps, choose_levels([entry.reader], None))

    @property
    def id(self) -> str:
        """Its name in tables."""
        return self.entry.id

    @property
    def path(self) -> str | None:
        """Where the file is."""
        return self.entry.path

    def blocks(self, start: int, stop: float, names: Sequence[str], log: Log) -> Iterator[Cells]:
        """Decode and describe the steps from `start` to `stop` or the end."""
        for described in self.describe(start, stop, log):
            yield {name: described.cells[name] for name in names}

    def describe(
        self, start: int, stop: float, log: Log, *, scale: float = 1
    ) -> Iterator[Described]:
        """Do as `blocks`, with all descriptors and the checksums, and the picture at a `scale`."""
        preparation = Preparation(working_side=PREPARATION.working_side, levels=self.levels)
        first = max(start * STEP_SECONDS - WARM_UP, 0)
        reading = Reading(preparation, start=first, is_needed=is_looked_at)
        is_tiny = math.prod(self.grid.shape) <= _FEW_CELLS
        with naming(self.id):
            pictures = timed(self.entry.reader.pictures(reading), log)
            if scale < 1:
                pictures = (p._replace(planes=partial(_shrunk, p.planes, scale)) for p in pictures)
            batch = _TINY_BATCH if is_tiny else _BATCH
            batches = describe(pictures, self.grid, start=start, stop=stop, batch=batch)
            yield from _in_turns(batches) if is_tiny else batches
        if reading.rate and reading.rate < _LEAST_RATE:
            reading.note(_SLOW if reading.rate < 1 / MEMORY else _JERKY)
        log.notes += reading.notes
        log.incidents += reading.incidents


def timed(pictures: Iterable[Picture], log: Log) -> Iterator[Shown]:
    """Give the front end a reader's pictures, and keep the time that they have reached."""
    for number, picture in enumerate(pictures):
        time, duration = picture.time, picture.duration
        if time is None:
            time, duration = number / TICKS_A_SECOND, 1 / TICKS_A_SECOND
            log.notes += [_UNTIMED] * (number == 0)
        log.seconds = time + duration
        yield Shown(time, duration, picture.planes)


def _in_turns(batches: Iterator[Described]) -> Iterator[Described]:
    """Let one thread at a time work on tiny frames: passing Python's lock would cost more."""
    while True:
        with _turn:
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _shrunk(planes: Planes, scale: float, size: tuple[int, int]) -> list[np.ndarray]:
    """Draw the planes small, each in the corner of a grey one."""
    height, width = (2 * max(round(scale * side / 2), 1) for side in size)
    canvases = [np.full((size[0] // n, size[1] // n), 128, np.uint8) for n in (1, 2, 2)]
    for canvas, plane in zip(canvases, planes((height, width)), strict=True):
        canvas[: len(plane), : plane.shape[1]] = plane
    return canvases
