"""The front end that all cell descriptors share: what changed in a picture, and how it moved.

A cell has four quarters. Each quarter that changed is looked at in one point, where it changed
most. The cost therefore follows the amount of motion, and a still picture costs one subtraction.
"""

import functools
import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from ddlearn.cells.grid import CELL, TICKS_A_SECOND, USUAL_SIDE, Grid

Planes = Callable[[int, tuple[int, int]], np.ndarray]
"""Draws a picture's Y, Cb or Cr plane (0, 1 or 2) at a height and width, as uint8."""

MEMORY = 2.0
"""Seconds. Pictures further apart than this are not compared."""

PATCH, DEPTH, SCALES = 5, 3, 3

_QUARTER = CELL // 2
_NOISE, _FULL_VOTE = 3, 20  # grey levels
_VOTES = (np.clip(np.arange(256) - _NOISE, 0, _FULL_VOTE) * 255 // _FULL_VOTE).astype(np.uint8)
_LEAST_VOTE = 3  # a quarter's mean, of 255
_LONGEST_REPEAT = 0.25  # seconds
_CROWD = 160  # points
_LUCAS_KANADE = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.03)


class Points(NamedTuple):
    """The n points at which a picture changed.

    Attributes
    ----------
    cell : ndarray, shape (n,)
        The index of each one's cell, counted row by row.
    weight : ndarray, shape (n,)
        How much changed around it. A cell that changed fully has a total of 1.
    velocity : ndarray, shape (n, 2)
        Across and down, in 160ths of the frame's short side for each tick.
    changes : int16 ndarray, shape (n, 3 scales, 75)
        Its last three frame differences, in a patch of 5 × 5 pixels.
    colour : uint8 ndarray, shape (n, 3)
        Y, Cb and Cr.
    """

    cell: np.ndarray
    weight: np.ndarray
    velocity: np.ndarray
    changes: np.ndarray
    colour: np.ndarray


NO_POINTS = Points(
    np.zeros(0, np.intp),
    np.zeros(0),
    np.zeros((0, 2), np.float32),
    np.zeros((0, SCALES, DEPTH * PATCH**2), np.int16),
    np.zeros((0, 3), np.uint8),
)


class _Frame:
    def __init__(self, time: float, grey: np.ndarray) -> None:
        self.time, self.grey = time, grey

    @functools.cached_property
    def pyramid(self) -> np.ndarray:
        """The pixels of all scales in one row, so that one lookup reads every patch."""
        levels = [self.grey]
        for _ in range(1, SCALES):
            levels.append(cv2.pyrDown(levels[-1]))
        return np.concatenate([level.ravel() for level in levels])


class Tracker:
    """Compares each picture with those just before it."""

    def __init__(self, grid: Grid) -> None:
        self._size = grid.working_size
        self._columns = grid.shape[1]
        self._zoom = USUAL_SIDE / min(grid.shape)
        self._latest: _Frame | None = None
        self._changed: deque[_Frame] = deque(maxlen=DEPTH - 1)  # pictures before a change
        self._changed_at = -math.inf
        self._points = NO_POINTS

    @property
    def grey(self) -> np.ndarray:
        """The latest picture, at the working size."""
        assert self._latest is not None
        return self._latest.grey

    def show(self, time: float, planes: Planes, tick: int) -> None:
        """Take the next picture, which appeared at `time` and is first looked at in `tick`."""
        before, now = self._latest, _Frame(time, planes(0, self._size))
        self._latest = now
        points = NO_POINTS
        if before is not None and time - before.time <= MEMORY:
            points = self._compare(before, now, planes, tick)
        # Cameras fill a lack of frames with copies, and the motion goes on through those.
        if points is not NO_POINTS or time - self._changed_at > _LONGEST_REPEAT:
            self._points = points

    def points(self, time: float) -> Points:
        """Return the motion that is on show at `time`."""
        is_frozen = self._latest is None or time - self._latest.time > MEMORY
        return NO_POINTS if is_frozen else self._points

    def _compare(self, before: _Frame, now: _Frame, planes: Planes, tick: int) -> Points:
        change = cv2.absdiff(now.grey, before.grey)
        if cv2.norm(change, cv2.NORM_INF) <= _NOISE:
            return NO_POINTS
        votes = cv2.LUT(change, _VOTES)
        rows, columns, weight = _changed_quarters(votes, tick)
        if not len(weight):
            return NO_POINTS
        y, x = _liveliest(votes, rows, columns)
        # A jump after a stall took as long as the stall.
        since = self._changed_at if now.time - self._changed_at <= MEMORY else before.time
        ticks = max((now.time - since) * TICKS_A_SECOND, 0.1)
        velocity = _displacement(before.grey, now.grey, y, x) * np.float32(self._zoom / ticks)
        recent = [frame for frame in self._changed if now.time - frame.time <= MEMORY] + [before]
        changes = _patch_changes([recent[0]] * (DEPTH - len(recent)) + recent + [now], y, x)
        self._changed.append(before)
        self._changed_at = now.time
        half = (self._size[0] // 2, self._size[1] // 2)
        chroma = [planes(index, half)[y // 2, x // 2] for index in (1, 2)]
        colour = np.stack([now.grey[y, x], *chroma], axis=1)
        return Points(rows // 2 * self._columns + columns // 2, weight, velocity, changes, colour)


def _changed_quarters(votes: np.ndarray, tick: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, column and weight of the quarters to look at."""
    height, width = votes.shape
    means = cv2.resize(votes, (width // _QUARTER, height // _QUARTER), interpolation=cv2.INTER_AREA)
    rows, columns = np.nonzero(means > _LEAST_VOTE)
    weight = means[rows, columns] / (4 * 255)
    if len(weight) <= _CROWD:
        return rows, columns, weight
    # In rain or in a crowd a cell's quarters take turns, which bounds the cost.
    turns = 2 if len(weight) <= 2 * _CROWD else 4
    turn = (rows + columns) % 2 + 2 * (rows % 2)
    due = turn % turns == tick % turns
    return rows[due], columns[due], turns * weight[due]


def _liveliest(
    votes: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column of the pixel in each quarter around which most has changed."""
    height, width = votes.shape
    quarters = cv2.blur(votes, (PATCH, PATCH)).reshape(
        height // _QUARTER, _QUARTER, width // _QUARTER, _QUARTER
    )
    y, x = np.divmod(quarters[rows, :, columns].reshape(len(rows), -1).argmax(axis=1), _QUARTER)
    return _QUARTER * rows + y, _QUARTER * columns + x


def _displacement(before: np.ndarray, now: np.ndarray, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return how far each point has come, shape (n, 2); zero where it cannot be followed."""
    ends = np.stack([x, y], axis=1, dtype=np.float32)
    starts, found, _ = cv2.calcOpticalFlowPyrLK(
        now, before, ends, ends.copy(), winSize=(8, 8), maxLevel=2, criteria=_LUCAS_KANADE
    )
    return np.where(found > 0, ends - starts, np.float32(0))


def _patch_changes(frames: list[_Frame], y: np.ndarray, x: np.ndarray) -> np.ndarray:
    corners, offsets = _patch_tables(*frames[0].grey.shape)
    places = corners[y, x][:, :, None] + offsets
    patches = np.stack([frame.pyramid.take(places) for frame in frames], axis=2, dtype=np.int16)
    return (patches[:, :, 1:] - patches[:, :, :-1]).reshape(len(y), SCALES, -1)


@functools.lru_cache(maxsize=8)
def _patch_tables(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return where in a pyramid each pixel's patches begin, and where their pixels lie."""
    corners, offsets, start = [], [], 0
    for scale in range(SCALES):
        rows, columns = height >> scale, width >> scale
        top = np.clip((np.arange(height) >> scale) - PATCH // 2, 0, rows - PATCH)
        left = np.clip((np.arange(width) >> scale) - PATCH // 2, 0, columns - PATCH)
        corners.append(start + top[:, None] * columns + left)
        offsets.append((np.arange(PATCH)[:, None] * columns + np.arange(PATCH)).ravel())
        start += rows * columns
    return np.stack(corners, axis=-1), np.array(offsets)
