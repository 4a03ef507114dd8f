"""The front end that all cell descriptors share: what changed in a picture, and how it moved.

A cell has four quarters. Each quarter that changed is looked at in one point, where it changed
most. The cost therefore follows the amount of motion, and a still picture costs one subtraction.
Pictures come in batches, since on small ones a call to NumPy or OpenCV costs more than its work.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ddlearn.cells.grid import CELL, TICKS_A_SECOND, USUAL_SIDE, Grid

MEMORY = 2.0
"""Seconds. Pictures further apart than this are not compared."""

PATCH, DEPTH, SCALES = 5, 3, 3

_QUARTER = CELL // 2
_NOISE, _FULL_VOTE = 3, 20  # grey levels
_VOTES = (np.clip(np.arange(256) - _NOISE, 0, _FULL_VOTE) * 255 // _FULL_VOTE).astype(np.uint8)
_LEAST_VOTE = 3  # a quarter's mean, of 255
_LONGEST_REPEAT = 0.25  # seconds
_CROWD = 160  # points
_MOST_FLICKER = 0.2  # of the brightness: a greater jump may be the very event
_LUCAS_KANADE = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 5, 0.03)


class Look(NamedTuple):
    """A picture that appeared at `time`, and is first looked at in `tick`.

    Its planes are uint8: Y at the working size, and Cb and Cr at half of that.
    """

    time: float
    tick: int
    grey: np.ndarray
    blue: np.ndarray
    red: np.ndarray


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
    residual : ndarray, shape (n,)
        The grey levels by which its surroundings still differ once that motion is undone.
        Infinite where it could not be followed.
    changes : int16 ndarray, shape (n, 3 scales, 75)
        Its last three frame differences, in a patch of 5 × 5 pixels.
    colour : uint8 ndarray, shape (n, 3)
        Y, Cb and Cr.
    """

    cell: np.ndarray
    weight: np.ndarray
    velocity: np.ndarray
    residual: np.ndarray
    changes: np.ndarray
    colour: np.ndarray


NO_POINTS = Points(
    np.zeros(0, np.intp),
    np.zeros(0),
    np.zeros((0, 2), np.float32),
    np.zeros(0, np.float32),
    np.zeros((0, SCALES, DEPTH * PATCH**2), np.int16),
    np.zeros((0, 3), np.uint8),
)


class Tracker:
    """Compares each picture with those just before it."""

    def __init__(self, grid: Grid) -> None:
        self._columns = grid.shape[1]
        self._zoom = USUAL_SIDE / min(grid.shape)
        self._latest: Look | None = None
        self._before_changes: list[Look] = []
        self._changed_at = -math.inf
        self._points = NO_POINTS

    def track(self, ticks: Sequence[Look], first: int) -> list[Points]:
        """Take the picture on show at each tick from `first` on, and return each tick's motion."""
        looks = [look for tick, look in enumerate(ticks, first) if look.tick == tick]
        changed_at, moved = self._changed_at, self._compare(looks) if looks else {}
        on_show = []
        for tick, look in enumerate(ticks, first):
            if tick in moved:
                self._points, changed_at = moved[tick], look.time
            # Cameras fill a lack of frames with copies, and the motion goes on through those.
            elif look.time - changed_at > _LONGEST_REPEAT:
                self._points = NO_POINTS
            is_frozen = tick / TICKS_A_SECOND - look.time > MEMORY
            on_show.append(NO_POINTS if is_frozen else self._points)
        return on_show

    def _compare(self, looks: Sequence[Look]) -> dict[int, Points]:
        """Return the points of the pictures that changed, by their ticks."""
        befores, self._latest = [self._latest or looks[0], *looks[:-1]], looks[-1]
        picture, y, x, weight = _changed_points(befores, looks)
        if not len(picture):
            return {}
        positions, firsts, picture = np.unique(picture, return_index=True, return_inverse=True)
        spans = list(map(slice, firsts.tolist(), [*firsts[1:].tolist(), None]))
        ends = np.stack([x, y], axis=1, dtype=np.float32)
        shifts, scales, runs = [], [], []
        for position, span in zip(positions.tolist(), spans, strict=True):
            before, now = befores[position], looks[position]
            shifts.append(_track_back(before.grey, now.grey, ends[span]))
            # A jump after a stall took as long as the stall.
            since = self._changed_at if now.time - self._changed_at <= MEMORY else before.time
            scales.append(self._zoom / max((now.time - since) * TICKS_A_SECOND, 0.1))
            recent = [one for one in self._before_changes if now.time - one.time <= MEMORY]
            recent.append(before)
            runs.append(recent[:1] * (DEPTH - len(recent)) + recent + [now])
            self._before_changes, self._changed_at = recent[1 - DEPTH :], now.time
        starts, found, errors = map(np.concatenate, zip(*shifts, strict=True))
        velocity = np.where(found, ends - starts, 0) * np.array(scales, np.float32)[picture, None]
        residual = np.where(found, errors, np.inf)[:, 0]
        changes = _patch_changes(runs, picture, y, x)
        chroma = np.array([(run[-1].blue, run[-1].red) for run in runs])[picture, :, y // 2, x // 2]
        colour = np.column_stack([np.array([run[-1].grey for run in runs])[picture, y, x], chroma])
        cell = y // CELL * self._columns + x // CELL
        fields = cell, weight, velocity, residual, changes, colour
        return {
            run[-1].tick: Points._make([field[span] for field in fields])
            for run, span in zip(runs, spans, strict=True)
        }


def _changed_points(befores: Sequence[Look], looks: Sequence[Look]) -> tuple[np.ndarray, ...]:
    """Return each point's position in `looks`, its row and column in pixels, and its weight."""
    height, width = looks[0].grey.shape
    greys = np.concatenate([befores[0].grey, *(look.grey for look in looks)])
    change = cv2.absdiff(greys[height:], greys[:-height]).reshape(-1, height, width)
    is_near = [now.time - before.time <= MEMORY for before, now in zip(befores, looks, strict=True)]
    positions = np.flatnonzero((change.max(axis=(1, 2)) > _NOISE) & is_near)
    if not len(positions):
        return (positions,) * 4
    greys = greys.reshape(-1, height, width)
    for position, gain in zip(positions.tolist(), _gains(greys, positions).tolist(), strict=True):
        if gain != 1:
            change[position] = _beyond_gain(greys[position], greys[position + 1], gain)
    votes = cv2.LUT(change[positions].reshape(-1, width), _VOTES)
    means = cv2.resize(votes, None, fx=1 / _QUARTER, fy=1 / _QUARTER, interpolation=cv2.INTER_AREA)
    means = means.reshape(len(positions), height // _QUARTER, width // _QUARTER)
    ticks = np.array([looks[position].tick for position in positions.tolist()])
    picture, rows, columns, weight = _due_quarters(means, ticks)
    y, x = _liveliest(votes.reshape(-1, height, width), picture, rows, columns)
    return positions[picture], y, x, weight


def _gains(greys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the factor by which most of the picture after each position grew brighter."""
    samples = greys[:, _QUARTER // 2 :: _QUARTER, _QUARTER // 2 :: _QUARTER].reshape(len(greys), -1)
    before, now = (
        np.maximum(samples[at], 1, dtype=np.float32) for at in (positions, positions + 1)
    )
    medians = np.sort(now / before)[:, samples.shape[1] // 2]
    return np.clip(medians, 1 - _MOST_FLICKER, 1 + _MOST_FLICKER)


def _beyond_gain(before: np.ndarray, now: np.ndarray, gain: float) -> np.ndarray:
    """Return the change that flicker or exposure cannot explain. A pixel may take part of it."""
    scaled = cv2.convertScaleAbs(before, alpha=gain)
    low, high = (before, scaled) if gain > 1 else (scaled, before)
    return cv2.absdiff(now, np.clip(now, low, high))


def _due_quarters(means: np.ndarray, ticks: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the picture, row, column and weight of the quarters to look at."""
    picture, rows, columns = np.nonzero(means > _LEAST_VOTE)
    # In rain or in a crowd a cell's quarters take turns, which bounds the cost.
    counts = np.bincount(picture)[picture]
    turns = 1 + (counts > _CROWD) + 2 * (counts > 2 * _CROWD)
    due = ((rows + columns) % 2 + 2 * (rows % 2) - ticks[picture]) % turns == 0
    weight = turns * means[picture, rows, columns] / (4 * 255)
    return picture[due], rows[due], columns[due], weight[due]


def _liveliest(
    votes: np.ndarray, picture: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and column of the pixel in each quarter around which most has changed."""
    count, height, width = votes.shape
    around = np.empty_like(votes)
    for one in np.unique(picture).tolist():
        cv2.blur(votes[one], (PATCH, PATCH), around[one])
    quarters = around.reshape(count, height // _QUARTER, _QUARTER, width // _QUARTER, _QUARTER)
    places = quarters[picture, rows, :, columns].reshape(-1, _QUARTER**2).argmax(axis=1)
    return _QUARTER * rows + places // _QUARTER, _QUARTER * columns + places % _QUARTER


def _track_back(before: np.ndarray, now: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each point's start (n, 2), whether that was found (n, 1), and its error (n, 1)."""
    return cv2.calcOpticalFlowPyrLK(
        now, before, ends, ends.copy(), winSize=(8, 8), maxLevel=2, criteria=_LUCAS_KANADE
    )


def _patch_changes(
    runs: list[list[Look]], run: np.ndarray, y: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """Return the differences along each point's `run` of pictures, shape (n, scales, 75)."""
    greys = {look.tick: look.grey for looks in runs for look in looks}
    numbers = dict(zip(greys, range(len(greys)), strict=True))
    pictures = np.array([[numbers[look.tick] for look in looks] for looks in runs])[run]
    level, changes = list(greys.values()), np.empty((len(y), SCALES, DEPTH * PATCH**2), np.int16)
    for scale in range(SCALES):
        level = [cv2.pyrDown(grey) for grey in level] if scale else level
        # NumPy copies a patch's row several times as fast if it is one item.
        rows = sliding_window_view(np.array(level), PATCH, axis=2).view(f"V{PATCH}")[..., 0]
        squares = sliding_window_view(rows, PATCH, axis=1)
        top = np.clip((y >> scale) - PATCH // 2, 0, squares.shape[1] - 1)
        left = np.clip((x >> scale) - PATCH // 2, 0, squares.shape[2] - 1)
        patches = squares[pictures, top[:, None], left[:, None]].view(np.uint8).reshape(len(y), -1)
        later, earlier = patches[:, PATCH**2 :], patches[:, : -(PATCH**2)]
        np.subtract(later, earlier, out=changes[:, scale], dtype=np.int16)
    return changes
